package storage

// This file is the one place that says what the guards of an Op mean. An engine looks up a topic,
// and calls Op.Judge with what it found.
//
// The Redis engine cannot call Go in the middle of a commit. So it sends the operation's Expectation
// along. Its script only compares: it writes if the topic is as expected, and otherwise returns what
// it found, for Judge to name the verdict.

// An Expectation is the part of an Op's guards that concerns the stored value and the clock, as plain
// comparisons. The zero value of each field always passes.
type Expectation struct {
	// The topic's revision, which is 0 without a value, must be at least MinRevision and
	// less than BelowRevision.
	MinRevision, BelowRevision int64
	// The clock, in Unix milliseconds, must be less than Before.
	Before int64
	// A stored value must have the schema name SchemaName, or else one with this TypePrefix.
	SchemaName, TypePrefix string
}

// Expectation returns what op expects of the stored value and the clock.
func (op *Op) Expectation() Expectation {
	e := Expectation{SchemaName: op.SchemaName}
	if !op.SameSchemaName {
		e.TypePrefix = TypePrefix(op.SchemaName)
	}
	switch op.IfRevision {
	case Always:
	case IfAbsent:
		e.BelowRevision = 1
	case IfPresent:
		e.MinRevision = 1
	default:
		e.MinRevision = int64(op.IfRevision)
		e.BelowRevision = e.MinRevision + 1
	}
	if op.Backup != nil {
		// A backup replaces only an older value, and only until it expires.
		if e.BelowRevision == 0 || op.Backup.Revision < e.BelowRevision {
			e.BelowRevision = op.Backup.Revision
		}
		e.Before = op.Backup.ExpiresAt
	}
	return e
}

// Found is what an engine found when an operation's turn came.
type Found struct {
	Now          int64 // in Unix milliseconds
	RegistryHash RegistryHash
	// Revision and SchemaName are those of the stored value, or zero if there is none.
	Revision   int64
	SchemaName string
	// Damaged is true if the stored record is damaged. Revision is then as [GuessHeader] gives it.
	Damaged bool
	// FirstWrite is nil unless the topic remembers the operation's dedup key.
	FirstWrite *FirstWrite
	// LastSequence is that of the operation's producer, or 0 if the topic remembers none.
	LastSequence int64
}

// A FirstWrite is what a topic remembers of the write that brought a dedup key.
type FirstWrite struct {
	Revision    int64
	Digests     [2][8]byte
	Fingerprint [8]byte
}

// AcceptsRegistry reports whether op may run on a partition whose registry has a hash.
func (op *Op) AcceptsRegistry(hash RegistryHash) bool {
	return op.RegistryHash == "" || op.RegistryHash == hash
}

// Judge checks op's guards in order, and returns the result that op has unless it is then applied.
func (op *Op) Judge(found Found) Result {
	result := Result{Existed: found.Revision != 0, Revision: found.Revision, MetDamage: found.Damaged}
	expected := op.Expectation()
	if found.Damaged && op.Action == Restore { // Any backup is better than a damaged record.
		expected.MinRevision = 0
		expected.BelowRevision = 0
	}
	switch {
	case !op.AcceptsRegistry(found.RegistryHash):
		result.Verdict = RegistryChanged
	case found.FirstWrite != nil:
		result.Revision = found.FirstWrite.Revision
		result.Verdict = DedupKeyReused
		if op.Dedup.hasSameContent(found.FirstWrite) {
			result.Verdict = Duplicate
			result.FirstFingerprint = found.FirstWrite.Fingerprint
		}
	case found.Damaged && !expected.allowsRevision(found.Revision):
		result.Verdict = RecordDamaged
	case !expected.allowsRevision(found.Revision) || !expected.allowsTime(found.Now):
		result.Verdict = RevisionMismatch
	case !expected.allowsSchemaName(found.SchemaName):
		result.Verdict = SchemaNameMismatch
		result.SchemaName = found.SchemaName
	case op.Sequence != nil:
		result.HighWater = found.LastSequence
		if op.Sequence.Value <= found.LastSequence {
			result.Verdict = StaleSequence
		}
	}
	return result
}

func (d *Dedup) hasSameContent(first *FirstWrite) bool {
	return d.Digests[0] == first.Digests[0] || d.Digests[1] == first.Digests[1]
}

func (e Expectation) allowsRevision(revision int64) bool {
	return revision >= e.MinRevision && (e.BelowRevision == 0 || revision < e.BelowRevision)
}

func (e Expectation) allowsTime(now int64) bool { return e.Before == 0 || now < e.Before }

func (e Expectation) allowsSchemaName(stored string) bool {
	if stored == "" || e.SchemaName == "" || stored == e.SchemaName {
		return true
	}
	return e.TypePrefix != "" && TypePrefix(stored) == e.TypePrefix
}
