// Package wire is what the server and the client must agree on beyond the
// envelope: media types, problems, headers and binary forms.
package wire

import "github.com/statestored/statestored/schemareg"

// A Format is one way to carry a value.
type Format struct {
	Name      string // as in ?format=
	MediaType string
}

// The formats of one value.
var (
	JSON         = Format{"json", "application/json"}
	AvroJSON     = Format{"avro-json", "application/avro+json"}
	Avro         = Format{"avro", "application/avro"}
	SingleObject = Format{"single-object", "application/vnd.statestored.single-object"}
	Envelope     = Format{"envelope", "application/vnd.statestored.envelope+avro"}
	Entry        = Format{"entry", "application/vnd.statestored.entry+json"}
)

// Binary is the binary form of a route that carries many values: one of the
// project's own schemas, in single-object encoding.
var Binary = Format{"avro", "application/vnd.statestored.message+avro"}

// EventStream is a watch as Server-Sent Events.
var EventStream = Format{"sse", "text/event-stream"}

// ProblemMediaType is that of every error.
const ProblemMediaType = "application/problem+json"

// Types is the answer to GET /v1/types.
type Types struct {
	Types []schemareg.Type `json:"types"`
}

// Deleted is the answer to DELETE /v1/state.
type Deleted struct {
	Deleted int `json:"deleted"`
}

// Definitions is the answer to GET /v1/topics.
type Definitions struct {
	Topics []schemareg.Definition `json:"topics"`
}

// Profiles is the answer to GET /v1/envelope-profiles.
type Profiles struct {
	Profiles []schemareg.EnvelopeProfile `json:"profiles"`
}

// Diff is the answer to GET /v1/types/{type}/diff.
type Diff struct {
	From        schemareg.Version      `json:"from"`
	To          schemareg.Version      `json:"to"`
	Differences []schemareg.Difference `json:"differences"`
}
