package wire

import (
	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// This file has the JSON bodies that only wrap public types.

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
	// Conversion and ConversionNotes are what schemareg.Schema.DraftConversion returns.
	Conversion      *schemareg.Conversion `json:"conversion,omitempty"`
	ConversionNotes map[string]string     `json:"conversion_notes,omitempty"`
}

// Subscriptions is the answer to GET /v1/subscriptions.
type Subscriptions struct {
	Subscriptions []statestore.SubscriptionState `json:"subscriptions"`
}

// Replayed is the answer to POST /v1/subscriptions/{name}/dead-letters/replay.
type Replayed struct {
	Replayed int `json:"replayed"`
}

// Dropped is the answer to DELETE /v1/subscriptions/{name}/dead-letters.
type Dropped struct {
	Dropped int `json:"dropped"`
}

// Republication is the body of POST /v1/subscriptions/{name}/republish.
type Republication struct {
	Receipt  string           `json:"receipt"`
	Topic    topicpath.Topic  `json:"topic"`
	Producer avroenv.Producer `json:"producer,omitzero"`
}
