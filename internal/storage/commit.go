package storage

import (
	"strings"
	"time"

	"github.com/statestored/statestored/topicpath"
)

const (
	// MaxSequences is how many producers' sequences a topic remembers. Beyond that,
	// the sequence that was raised least recently is forgotten.
	MaxSequences = 32
	// MaxDedupKeys is how many dedup keys a topic remembers. Beyond that, the oldest
	// key is forgotten even if its window has not passed.
	MaxDedupKeys = 64
	// MaxCommitOps is the most operations that one Commit takes.
	MaxCommitOps = 256
)

// A Txn is one or more operations on distinct topics of one partition. It is
// applied only if every operation passes its guards.
type Txn []Op

// An Action is what an Op does if its transaction is applied.
type Action byte

const (
	// Put stores a value under a new revision.
	Put Action = 'p'
	// Delete removes the topic's value, if there is one. Like an expiry, it also
	// forgets the topic's sequences, but not its dedup keys.
	Delete Action = 'd'
	// Check only runs the guards.
	Check Action = 'c'
	// Restore stores a value from a backup under its old revision. The change log is
	// in order of revision, so it cannot hold that change. The commit's log entry
	// gets a Prev that names no entry instead, so that readers of the log see a gap.
	Restore Action = 'b'
)

// An Op is one operation on one topic.
type Op struct {
	Action Action
	Topic  topicpath.Topic

	// SchemaName and Fingerprint say which schema wrote Body. A Put and a Restore
	// need both, and neither may contain a space or a colon. A Check may have a
	// SchemaName, to learn whether a Put would pass.
	//
	// SchemaName does not start with a digit. It is also a guard: a stored value must have the same TypePrefix.
	SchemaName  string
	Fingerprint string
	Body        []byte
	// WrittenBy is any text that names who made the write, or "" if that was the value's producer.
	// For a Delete with History, it is the actor of the tombstone.
	WrittenBy string
	// TTL is how long the value of a Put lives, in whole milliseconds. Zero means for ever.
	TTL time.Duration
	// KeepExpiry gives the value of a Put the time of expiry of the value that it replaces, which may
	// be never. TTL then counts only if the topic holds no value.
	KeepExpiry bool

	// Queues are the IDs of the queues that get the topic's changes. Every operation
	// must name all of them, even a Check, because any operation may find the stored
	// value expired.
	Queues []string
	// History says how much of the topic's history to keep. Like Queues, every operation must have it.
	History HistoryLimits
	// SessionKey is the session of the value that is stored, or "" for none. See [Queues].
	SessionKey string

	// Backup is required for a Restore, and must be nil otherwise.
	Backup *Backup

	// The remaining fields are guards, and the zero value of each always passes. They
	// are checked in this order, and the first that fails gives the verdict.

	// RegistryHash must be the hash of the partition's copy of the registry.
	RegistryHash RegistryHash
	// Dedup must have a key that the topic does not remember.
	Dedup *Dedup
	// IfRevision must hold for the stored value's revision.
	IfRevision Condition
	// SameSchemaName requires a stored value to have exactly this SchemaName, and
	// not only the same TypePrefix.
	SameSchemaName bool
	// Sequence must be above the last one that its producer put to the topic.
	Sequence *Sequence
}

// A Backup is what a Restore brings back besides the value itself. The Restore
// gets the verdict RevisionMismatch if ExpiresAt has passed, or if the stored
// value's revision is at least Revision.
type Backup struct {
	Revision  int64
	ExpiresAt int64 // 0 for never
	StoredAt  int64
	// Sequences replace the topic's own. The least recently raised comes first, and
	// only the last MaxSequences are kept.
	Sequences []Sequence
}

// TypePrefix returns the part of a schema name that all the major versions of a
// type share, which is the name up to and including its last underscore. For
// "plant.Pump_v2" that is "plant.Pump_". A name without an underscore gives "".
func TypePrefix(schemaName string) string {
	return schemaName[:strings.LastIndexByte(schemaName, '_')+1]
}

// A Condition is a requirement on a topic's revision. A positive Condition
// requires exactly that revision.
type Condition int64

// The conditions that name no revision.
const (
	Always    Condition = 0
	IfAbsent  Condition = -1
	IfPresent Condition = -2
)

// A Dedup makes a Put safe to repeat. Once the Put is applied, the topic remembers
// Key for Window, even if the value is replaced or deleted meanwhile. An operation
// with a remembered key is not applied.
type Dedup struct {
	Key [16]byte
	// Digests are two hashes of the content. A repeat gets the verdict Duplicate if
	// either digest equals its counterpart in the first write, and DedupKeyReused if
	// both differ.
	Digests [2][8]byte
	// Fingerprint is remembered with the key. A Duplicate gets it back as
	// Result.FirstFingerprint.
	Fingerprint [8]byte
	Window      time.Duration
}

// A Verdict says whether an Op passed its guards, or else which guard it failed.
type Verdict int

// The verdicts.
const (
	// Passed means that the operation passed all its guards. It was applied only if
	// the rest of its transaction passed too.
	Passed Verdict = iota
	// Duplicate means that the topic remembers the dedup key, with the same content.
	Duplicate
	// DedupKeyReused means that the topic remembers the dedup key, with other content.
	DedupKeyReused
	// RevisionMismatch means that IfRevision does not hold, or that a Backup is out of date.
	RevisionMismatch
	// SchemaNameMismatch means that the stored value has another type, or, with
	// SameSchemaName, another major version.
	SchemaNameMismatch
	// StaleSequence means that the producer has already put a sequence at least as high.
	StaleSequence
	// RegistryChanged means that the partition's registry has another hash.
	RegistryChanged
	// RecordDamaged means that the stored record is damaged, and does not seem to meet IfRevision.
	// A damaged record counts as a value of no type, so it passes every other guard.
	RecordDamaged
)

// A Result is the outcome of one Op.
type Result struct {
	Verdict Verdict
	// Existed reports whether the topic held a value before the operation.
	Existed bool
	// Revision depends on what happened:
	//   - for a Put or a Delete that changed the topic, it is the change's revision
	//   - for a Delete that was applied but found no value, the partition's latest revision
	//   - for Duplicate and DedupKeyReused, the revision of the first write
	//   - otherwise, the revision that the topic had before the operation, or 0
	Revision int64
	// SchemaName is the stored value's. It is set only for SchemaNameMismatch.
	SchemaName string
	// FirstFingerprint is the first write's Dedup.Fingerprint. It is set only for Duplicate.
	FirstFingerprint [8]byte
	// HighWater is the producer's last sequence before this operation. It is 0 if the
	// topic remembers none, or if an earlier guard failed.
	HighWater int64
	// MetDamage is true if the engine noticed damage in the topic's record, sequences or dedup keys.
	// The Redis engine can replace a damaged record without noticing.
	MetDamage bool
}
