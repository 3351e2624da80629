package avroenv

import "maps"

// A Profile describes one carriage of an envelope.
type Profile struct {
	Name        string `json:"name"` // envelope, entry or headers
	Description string `json:"description"`
	// Fields says where each field of an Envelope_v1 travels, if it can.
	Fields map[string]string `json:"fields"`
}

// Profiles describes the three carriages.
func Profiles() []Profile {
	binary := map[string]string{"topic": "topic", "payload": "payload", "data_ref": "data_ref"}
	headers := map[string]string{"topic": "(path)", "payload": "(body)"}
	for _, h := range headerFields {
		binary[h.field], headers[h.field] = h.field, h.name
	}
	entry := maps.Clone(binary)
	entry["payload"] = "value"
	return []Profile{
		{"envelope", "An Envelope_v1 in Avro single-object encoding, with the fingerprint " + SchemaFingerprint().String() + ".", binary},
		{"entry", "A JSON object, with the payload decoded.", entry},
		{"headers", "HTTP headers beside a bare value.", headers},
	}
}
