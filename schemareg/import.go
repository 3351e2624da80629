package schemareg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
)

// Import brings in the log of a backup. There are three cases:
//
//   - The store's log starts with the backup's, or equals it. Nothing changes.
//   - The backup's log starts with the store's. The rest is appended as it is, so the
//     store gets the backup's history. An empty store is always this case.
//   - Each log has records of its own. The store keeps what it has, and gains the
//     versions, ids, subjects, conversions, definitions and subscriptions that it lacks.
func (src rulesSource) Import(
	ctx context.Context, records [][]byte, beforeAdding func(queueIDs []string) error,
) ([]rules.ImportedSubscription, error) {
	backup, err := readBackupLog(records)
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf("%v", err)
	}
	after, err := src.registry.updateDefinitions(ctx, commit, func(tx *transaction) error {
		own := maps.Clone(tx.subscriptions)
		if err := tx.importLog(backup); err != nil {
			return err
		}
		if added := queuesAdded(own, tx.subscriptions); len(added) > 0 {
			return beforeAdding(added)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var imported []rules.ImportedSubscription
	for name, sub := range after.subscriptions {
		original, inBackup := backup.subscriptions[name]
		// The backup has only part of the backlog of a subscription that was still starting.
		if !inBackup || original.Starting {
			continue
		}
		getsOwnValues := sub.ID != original.ID && Start(sub.Start) == FromCurrent
		imported = append(imported, rules.ImportedSubscription{Subscription: sub, GetsOwnValues: getsOwnValues})
	}
	return imported, nil
}

// queuesAdded returns the queue IDs that are in after and not in before. Both have subscriptions by name.
func queuesAdded(before, after map[string]rules.Subscription) []string {
	var added []string
	for name, sub := range after {
		if before[name].ID != sub.ID {
			added = append(added, sub.ID)
		}
	}
	return added
}

// readBackupLog builds the state of a backup's log. A backup is a file from outside, so
// its records are checked in ways that the registry's own records need not be.
func readBackupLog(records [][]byte) (*state, error) {
	s := newState()
	for i, text := range records {
		if err := s.checkBackupRecord(text); err != nil {
			return nil, fmt.Errorf("record %d of the registry cannot be read: %w", i+1, err)
		}
		if err := s.apply(text); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// validQueueID matches what the engines can use in the names of their keys.
var validQueueID = regexp.MustCompile(`^[A-Za-z0-9]+$`)

// checkBackupRecord refuses a record that no registry in state s would have written, and
// that would leave a state on which later reads and writes cannot rely.
func (s *state) checkBackupRecord(text []byte) error {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	switch r.Kind {
	case SchemaPublished:
		return s.checkBackupSchema(r)
	case TypeConfigured:
		if r.DefaultMajor != 0 {
			return s.checkPublished(r.Type, r.DefaultMajor)
		}
		return s.checkTypePublished(r.Type)
	case Acknowledged, AcknowledgementWithdrawn, MajorActivated, MajorPending, MajorRetired:
		return s.checkPublished(r.Type, r.Major)
	case TopicRegistered, TopicChanged, TopicActivated, TopicDeprecated, TopicRetired:
		if _, err := r.Definition.normalize(); err != nil {
			return err
		}
		return s.checkTypePublished(r.Definition.Type)
	case ConversionRegistered, ConversionChanged, ConversionRemoved:
		return s.checkBackupConversion(r)
	case SubscriptionCreated, SubscriptionStarted, SubscriptionChanged, SubscriptionRemoved:
		if !validQueueID.MatchString(r.Queue) {
			return fmt.Errorf("the queue ID %s must be ASCII letters and digits", errcode.Quote(r.Queue))
		}
		_, err := r.Subscription.normalize()
		return err
	}
	return nil
}

func (s *state) checkBackupSchema(r record) error {
	var schema Schema
	if err := schema.init(r.Schema, r.Version); err != nil {
		return err
	}
	if r.Type == "" || r.Type != schema.typ {
		return fmt.Errorf("it is about the type %s, but its schema is called %s",
			errcode.Quote(r.Type), errcode.Quote(schema.Name()))
	}
	_, taken := s.types[r.Type].search(r.Version)
	if taken || r.Version.Major == 0 {
		return fmt.Errorf("it gives no new version of %s", r.Type)
	}
	return nil
}

func (s *state) checkBackupConversion(r record) error {
	c, err := r.Conversion.normalize()
	if err != nil {
		return err
	}
	if r.Type != c.Type {
		return fmt.Errorf("it is about the type %s, but its conversion is of %s",
			errcode.Quote(r.Type), errcode.Quote(c.Type))
	}
	set := s.types[c.Type].conversions
	if set.between(c.From, c.To) == nil && len(set.all()) >= maxConversionsPerType {
		return fmt.Errorf("a type can have only %d conversions", maxConversionsPerType)
	}
	return cmp.Or(s.checkPublished(c.Type, c.From), s.checkPublished(c.Type, c.To))
}

func (s *state) checkTypePublished(typ string) error {
	if _, published := s.types[typ]; !published {
		return fmt.Errorf("no earlier record publishes the type %s", errcode.Quote(typ))
	}
	return nil
}

func (s *state) checkPublished(typ string, major int) error {
	if !s.types[typ].hasMajor(major) {
		return fmt.Errorf("no earlier record publishes major %d of the type %s", major, errcode.Quote(typ))
	}
	return nil
}

// importLog picks one of the three cases that Import describes.
func (tx *transaction) importLog(backup *state) error {
	backupHash := backup.registryHash()
	if backupHash == tx.registryHash() || tx.recordsAfter(backupHash) != nil {
		return nil
	}
	missing := backup.recordsAfter(tx.registryHash())
	if missing == nil {
		return tx.merge(backup)
	}
	extended, err := tx.withRecords(missing)
	if err != nil {
		return err
	}
	tx.state = extended
	return nil
}

// merge emits new events for everything that the backup has and the store lacks.
func (tx *transaction) merge(backup *state) error {
	ownTypes := maps.Clone(tx.types)
	if err := tx.mergeVersions(backup); err != nil {
		return err
	}
	// The new minors must not break the store's own conversions and rules. They are checked before the backup's
	// rules arrive, because such a rule may have been written after a minor took away the field that it names.
	if err := tx.checkNewMinors(); err != nil {
		return err
	}
	tx.replacedMinors = nil

	for _, name := range sortedKeys(backup.types) {
		if err := tx.mergeTypeSettings(backup.types[name], ownTypes[name]); err != nil {
			return err
		}
		if err := tx.mergeConversions(backup.types[name]); err != nil {
			return err
		}
	}
	if err := tx.mergeSubjects(backup); err != nil {
		return err
	}
	if err := tx.mergeDefinitions(backup); err != nil {
		return err
	}
	return tx.mergeSubscriptions(backup)
}

// mergeVersions publishes the backup's schemas under the versions that they have there.
func (tx *transaction) mergeVersions(backup *state) error {
	for v := range backup.publications {
		t := tx.types[v.typ]
		if t.hasSameVersion(v) {
			continue
		}
		if _, err := t.nextVersion(exactVersion(v.version)); err != nil {
			return errcode.VersionConflict.Errorf(
				"the store's own versions of %s leave no place for the export's %s; import into a new store",
				v.typ, v.version)
		}
		imported := &candidate{
			schema:     v.codec,
			text:       v.text,
			typ:        v.typ,
			policy:     Backward, // The weaker policy, since the backup's type may have had it at the time.
			stray:      v.original != nil,
			backupType: backup.types[v.typ],
		}
		if err := tx.publish(imported, v.version); err != nil {
			return err
		}
	}
	return nil
}

// mergeTypeSettings gives a type the backup's settings and the statuses of its majors,
// wherever the store had none. own is the store's type as it was before the merge.
func (tx *transaction) mergeTypeSettings(imported, own typeState) error {
	holder := tx.typeByAttribute[imported.attribute]
	if imported.attribute != "" && holder != imported.name {
		return errcode.TypeMismatch.Errorf(
			"topics that end in %s hold a %s in the export, and a %s in the store; import into a new store",
			imported.attribute, imported.name, holder)
	}
	for _, major := range sortedKeys(imported.majors) {
		status := imported.status(major)
		if own.hasMajor(major) || status == Active { // A newly published major is already active.
			continue
		}
		kind := MajorPending
		if status == Retired {
			kind = MajorRetired
		}
		if err := tx.emit(Event{Kind: kind, Type: imported.name, Major: major}); err != nil {
			return err
		}
	}
	return tx.configure(imported.name, imported.config.overriddenBy(own.config))
}

// mergeConversions adds the backup's conversions between majors that have none. They must fit the store's own minors.
func (tx *transaction) mergeConversions(imported typeState) error {
	for _, c := range imported.conversions.all() {
		t := tx.types[imported.name]
		if t.conversions.between(c.From, c.To) != nil {
			continue
		}
		if err := tx.setConversion(t, *c); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) mergeDefinitions(backup *state) error {
	for _, name := range sortedKeys(backup.definitions) {
		if tx.definitions[name] != nil {
			continue
		}
		def := backup.definitions[name].Definition
		if err := tx.checkRules(def); err != nil {
			return err
		}
		if err := tx.emitDefinition(TopicRegistered, def); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) mergeSubscriptions(backup *state) error {
	for _, name := range sortedKeys(backup.subscriptions) {
		if _, exists := tx.subscriptions[name]; exists {
			continue
		}
		if len(tx.subscriptions) >= maxSubscriptions {
			return errcode.SubscriptionConflict.Errorf(
				"a tenant can have %d subscriptions, which leaves no place for the export's %s; "+
					"remove some, or import into a new store", maxSubscriptions, name)
		}
		// The store may once have had and removed the backup's queue ID, and it keeps
		// clearing removed queues. So the subscription gets a new ID.
		sub := backup.subscriptions[name]
		sub.ID = newQueueID()
		if err := tx.emitSubscription(SubscriptionCreated, sub); err != nil {
			return err
		}
	}
	return nil
}

// publications yields the versions of all types, in the order in which they were published.
func (s *state) publications(yield func(publishedVersion) bool) {
	for _, e := range s.events {
		if e.Kind != SchemaPublished {
			continue
		}
		t := s.types[e.Type]
		i, _ := t.search(e.Version)
		if !yield(t.versions[i]) {
			return
		}
	}
}

// hasSameVersion reports whether t has a version with the number and the text of v, which
// comes from another registry.
func (t typeState) hasSameVersion(v publishedVersion) bool {
	i, found := t.search(v.version)
	return found && t.versions[i].text == v.text
}
