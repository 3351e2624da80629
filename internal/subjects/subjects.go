// Package subjects is the contract between the registry and the code that speaks Confluent's protocol: schema ids,
// and subjects with their versions, compatibility levels and modes. Package schemareg implements it.
//
// An id names the text of one schema for good. A subject is a numbered list of ids, so deleting a subject takes
// nothing from the schemas, their ids or their types.
package subjects

import (
	"context"

	"github.com/statestored/statestored/fingerprint"
)

// A Registry is one tenant's ids and subjects. Each change is stored whole or not at all.
// [CodeOf] gives Confluent's code for its errors.
type Registry interface {
	// SchemaByID returns the schema with an id. Once a process has seen the id, the answer comes from memory.
	SchemaByID(ctx context.Context, id int) (Schema, error)
	// FrameID returns the id with which to frame a value of that fingerprint. It prefers an imported id.
	// Once a process has seen the fingerprint, the answer comes from memory.
	FrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error)
	// ForeignFrameID is FrameID for an id that is known to be another registry's. It returns 0 if there is none.
	ForeignFrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error)
	// Adopt registers another registry's schema under that registry's id, in no subject. It is safe to repeat.
	// A schema that the registry's rules refuse gets the id and no more.
	Adopt(ctx context.Context, foreign Foreign) (Schema, error)

	// Names returns the subjects that have a version which the filter selects, in order.
	Names(ctx context.Context, filter Filter) ([]string, error)
	// Versions returns the versions of a subject that the filter selects, lowest first. If there are none, the
	// error is SubjectNotFound.
	Versions(ctx context.Context, subject string, filter Filter) ([]Version, error)
	// Version returns one version of a subject. number may be Latest.
	Version(ctx context.Context, subject string, number int, filter Filter) (Version, error)
	// Uses returns the versions, of all subjects, that have the schema with an id.
	Uses(ctx context.Context, id int, filter Filter) ([]Version, error)
	// ReferencedBy returns the ids of the live versions that refer to a version. number may be Latest.
	ReferencedBy(ctx context.Context, subject string, number int) ([]int, error)
	// Lookup returns the version of a subject that has a schema. White space, the order of keys, and whether
	// types are referred to or written out make no difference. If the draft has an ID, that must be the schema's.
	Lookup(ctx context.Context, subject string, draft Draft, filter Filter) (Version, error)

	// Register adds a schema to a subject, unless a live version has it. It returns that version either way.
	Register(ctx context.Context, subject string, draft Draft) (version Version, added bool, err error)
	// Test returns the reasons why a schema is not compatible with a version under the subject's level, or none.
	// number may be Latest, or AsRegistering.
	Test(ctx context.Context, subject string, number int, draft Draft) (messages []string, err error)
	// DeleteSubject deletes all versions of a subject, and returns their numbers.
	// A permanent deletion must follow a soft one.
	DeleteSubject(ctx context.Context, subject string, permanent bool) ([]int, error)
	// DeleteVersion is DeleteSubject for one version. number may be Latest.
	DeleteVersion(ctx context.Context, subject string, number int, permanent bool) (int, error)

	// Settings returns the level and the mode of a subject, which need not exist, or of Global.
	Settings(ctx context.Context, subject string) (Settings, error)
	// SetLevel sets the level of a subject or of Global, and returns the settings from before.
	// An empty level removes the setting.
	SetLevel(ctx context.Context, subject string, level Level) (before Settings, err error)
	// SetMode is SetLevel for the mode. Without force, the mode Import is only for subjects without live versions.
	SetMode(ctx context.Context, subject string, mode Mode, force bool) (before Settings, err error)

	// Import copies another registry's versions with their numbers and ids, whatever the levels say. It is safe
	// to repeat. An id or a version that means something else here stops it. With check, it stores nothing.
	Import(ctx context.Context, batch Batch, check bool) (Report, error)
}

// Global stands in for a subject in the calls about settings. Its settings hold for subjects without their own.
const Global = ""

// These stand in for the number of a version.
const (
	Latest        = -1 // the highest version
	AsRegistering = -2 // for Test: the versions against which Register would check
)

// A Filter selects versions by whether they are soft-deleted.
type Filter int

// The filters. The zero value leaves soft-deleted versions out.
const (
	Live Filter = iota
	LiveAndDeleted
	DeletedOnly
)

// A Reference says that a schema uses the types that a version of another subject defines.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"` // may be Latest in a Draft
}

// A Draft is a schema as a client sends it.
type Draft struct {
	Text       string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
	// ID and Version are 0 unless the client chooses them, as it does in the mode Import.
	ID      int `json:"id,omitempty"`
	Version int `json:"version,omitempty"`
}

// A Schema is what an id stands for.
type Schema struct {
	ID int
	// Text needs the types of References, if there are any. A schema keeps its references for as long as a
	// version has them and they can be fetched. After that, Text is Resolved.
	Text       string
	References []Reference
	// Resolved is the text with all references written out.
	Resolved string
	// Fingerprint is the one under which the schema's values are stored. It is zero if the schema is no version
	// of a type, and then WhyNoType says why.
	Fingerprint fingerprint.Fingerprint
	WhyNoType   string
}

// A Version is one numbered schema of a subject.
type Version struct {
	Subject string
	Number  int
	Deleted bool // soft-deleted
	Schema
}

// A Foreign is a schema that another registry has given an id.
type Foreign struct {
	ID   int
	Text string
	// Referenced has the texts of the schemas that Text refers to, directly or not, in any order.
	Referenced []string
}

// A Batch is what an import copies.
type Batch struct {
	// Versions may be in any order. Their references are to each other, or to versions that the registry has.
	Versions []ImportedVersion `json:"versions"`
	// Levels are by subject, or Global. A level is set only where none is set yet.
	Levels map[string]Level `json:"levels,omitempty"`
}

// An ImportedVersion is a version in a Batch. Its Draft must have an ID and a Version.
type ImportedVersion struct {
	Subject string `json:"subject"`
	Draft
	Deleted bool `json:"deleted,omitempty"`
}

// A Report says what an import did, or would do.
type Report struct {
	Subjects int `json:"subjects"` // how many the batch has
	Added    int `json:"added"`    // versions that were new
	Known    int `json:"known"`    // versions that the registry already had
	// IDOnly lists the batch's versions that are no version of a type, so that no value can be stored with them.
	IDOnly []IDOnly `json:"id_only,omitempty"`
}

// An IDOnly is an imported version that got an id and no more.
type IDOnly struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	Reason  string `json:"reason"`
}
