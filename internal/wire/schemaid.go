package wire

import "github.com/statestored/statestored/fingerprint"

// A SchemaID is the answer of GET /v1/schemas/{hash}/id.
type SchemaID struct {
	ID          int                     `json:"id"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
}
