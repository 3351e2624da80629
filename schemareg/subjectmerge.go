package schemareg

import (
	"cmp"
	"errors"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// This file brings in the ids and subjects of another log: a backup's, or that of a partition after a failover.

// mergeIDs makes each id of the other state stand for the same text here. The other state's versions must have been
// published already. onClash gets the error for an id that is taken, and returns nil to go on without that id.
func (tx *transaction) mergeIDs(other *state, onClash func(error) error) error {
	for _, e := range other.events {
		if e.Kind != SchemaPublished && e.Kind != SchemaIdentified {
			continue
		}
		entry, _ := other.ids.byID(e.ID)
		if entry.version != nil {
			entry.version = tx.byFingerprint[entry.version.Fingerprint()]
			if entry.version == nil || !codec.SameMeaning(entry.codec, entry.version.codec) {
				entry.version = nil
				entry.whyNoType = "it comes from another copy of the registry, where its fingerprint had another meaning"
			}
		}
		for _, id := range []int{e.ID, entry.ownID} {
			err := tx.identify(entry, id)
			if errors.Is(err, subjects.NotPermitted) {
				err = onClash(err)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// mergeSubjects adds the ids and the versions of subjects that a backup has and the store lacks, and the backup's
// settings where the store has none.
func (tx *transaction) mergeSubjects(backup *state) error {
	conflict := func(err error) error {
		return errcode.VersionConflict.Errorf("the export does not fit the store: %v; import into a new store", err)
	}
	if err := tx.mergeIDs(backup, conflict); err != nil {
		return err
	}
	for _, name := range sortedKeys(backup.subjects) {
		imported := backup.subjects[name]
		for _, v := range imported.versions {
			if tx.hasSubjectVersion(v) {
				continue
			}
			if err := tx.addSubjectVersion(v); err != nil {
				return conflict(err)
			}
		}
		own := tx.subjects[name]
		if err := tx.setLevel(name, cmp.Or(own.level, imported.level)); err != nil {
			return err
		}
		if err := tx.setMode(name, cmp.Or(own.mode, imported.mode)); err != nil {
			return err
		}
	}
	return nil
}
