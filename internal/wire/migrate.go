package wire

import (
	"encoding/json"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A MigrateBody is the body of POST /v1/types/{type}/migrate. Only a dry run may have one.
type MigrateBody struct {
	Conversion *schemareg.Conversion `json:"conversion,omitempty"`
}

// A MigrateStep is a statestore.MigrateStep in JSON.
type MigrateStep struct {
	Migrated int             `json:"migrated"`
	Failed   []Unreadable    `json:"failed"`
	Samples  []MigrateSample `json:"samples,omitempty"`
	Next     string          `json:"next,omitempty"`
}

// A MigrateSample is a statestore.MigrateSample in JSON.
type MigrateSample struct {
	Topic  topicpath.Topic   `json:"topic"`
	From   schemareg.Version `json:"from"`
	To     schemareg.Version `json:"to"`
	Before json.RawMessage   `json:"before"`
	After  json.RawMessage   `json:"after"`
}

// MigrateStepOf returns the JSON form of a step.
func MigrateStepOf(step statestore.MigrateStep) MigrateStep {
	inJSON := MigrateStep{Migrated: step.Migrated, Failed: UnreadablesOf(step.Failed), Next: step.Next}
	for _, s := range step.Samples {
		sample := MigrateSample{Topic: s.Topic, From: s.From, To: s.To, Before: s.Before, After: s.After}
		inJSON.Samples = append(inJSON.Samples, sample)
	}
	return inJSON
}

// Step is the reverse of [MigrateStepOf].
func (m MigrateStep) Step() statestore.MigrateStep {
	step := statestore.MigrateStep{Migrated: m.Migrated, Next: m.Next}
	for _, f := range m.Failed {
		failed := statestore.Unreadable{Topic: f.Topic, Revision: f.Revision, Cause: f.Problem.Err()}
		step.Failed = append(step.Failed, failed)
	}
	for _, s := range m.Samples {
		sample := statestore.MigrateSample{Topic: s.Topic, From: s.From, To: s.To, Before: s.Before, After: s.After}
		step.Samples = append(step.Samples, sample)
	}
	return step
}
