// Package wire holds what the server and the client must agree on, beyond the
// envelope: media types, headers, JSON bodies, binary messages, problems, and
// the frames of the persistent connection.
//
// Start with op.go, which defines an operation and names the three forms in
// which it travels. The binary messages are the schemas in the folder schemas.
// Released clients refuse a fingerprint that they do not know, so those schemas
// never change.
package wire

// A Format is one encoding of a request's or an answer's body.
type Format struct {
	Name      string // as in ?format=
	MediaType string // as in Content-Type and Accept
}

// The formats of a body that holds one value. docs/http.md describes each.
var (
	JSON         = Format{"json", "application/json"}
	AvroJSON     = Format{"avro-json", "application/avro+json"}
	Avro         = Format{"avro", "application/avro"}
	SingleObject = Format{"single-object", "application/vnd.statestored.single-object"}
	Confluent    = Format{"confluent", "application/vnd.statestored.confluent"}
	Envelope     = Format{"envelope", "application/vnd.statestored.envelope+avro"}
	Entry        = Format{"entry", "application/vnd.statestored.entry+json"}
)

// MergePatch is the format of a patch: a JSON Merge Patch, as in RFC 7396.
var MergePatch = Format{"merge-patch", "application/merge-patch+json"}

// Binary is the binary format of a route that carries many values. The body has
// one of the project's own schemas, in Avro's single-object encoding.
var Binary = Format{"avro", "application/vnd.statestored.message+avro"}

// EventStream is the format of a watch as Server-Sent Events.
var EventStream = Format{"sse", "text/event-stream"}

// ProblemMediaType is the media type of every error answer, whose body is a [Problem].
const ProblemMediaType = "application/problem+json"
