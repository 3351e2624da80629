package schemareg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
)

func changed(t *testing.T, base *state, change changeFunc) *state {
	t.Helper()
	tx := newTransaction(base)
	if err := tx.run(systemActor, change); err != nil {
		t.Fatal(err)
	}
	return tx.state
}

// withIDs returns base after it has adopted the texts, in order of id.
func withIDs(t *testing.T, base *state, texts map[int]string) *state {
	return changed(t, base, func(tx *transaction) error {
		for id := range 10 {
			if texts[id] == "" {
				continue
			}
			d, err := tx.parseDraft(subjects.Draft{ID: id, Text: texts[id]}, subjects.Live)
			if err == nil {
				_, err = tx.admit(d, "", giveIDOnly)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func timeIn(name, unit, doc string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"doc":%q,"fields":`+
		`[{"name":"at","type":{"type":"long","logicalType":"timestamp-%s"}}]}`, name, doc, unit)
}

func TestIDsOfBothRegistriesSurviveAFailover(t *testing.T) {
	leader := withIDs(t, newState(), map[int]string{1: timeIn("A", "millis", "a"), 2: timeIn("B", "millis", "b")})
	follower := withIDs(t, newState(), map[int]string{
		1: timeIn("C", "millis", "the leader has given this id to A"),
		3: timeIn("A", "millis", "a variant"),
		4: timeIn("B", "micros", "another meaning"),
		5: `"string"`,
		6: timeIn("D", "millis", "d"),
	})
	merge := func(tx *transaction) error { return tx.addMissingSchemas(follower) }
	merged := changed(t, leader, merge)

	for id, want := range map[int]string{1: "A 1.0", 2: "B 1.0", 3: "A 1.0", 4: "", 5: "", 6: "D 1.0"} {
		entry, found := merged.ids.byID(id)
		got := ""
		if entry.version != nil {
			got = entry.version.String()
		}
		if !found || got != want {
			t.Errorf("the id %d (known: %t) stands for %q, want %q", id, found, got, want)
		}
	}
	for id, want := range follower.ids.byOwnID {
		if got, _ := merged.ids.byID(id); got.text != want.text {
			t.Errorf("the own id %d stands for %s, want %s", id, got.text, want.text)
		}
	}
	// The repair goes on only when a merge adds nothing.
	if again := changed(t, merged, merge); len(again.events) != len(merged.events) {
		t.Errorf("a second merge has added %d events", len(again.events)-len(merged.events))
	}
}

func TestAnImportStopsWhenItsCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	leave()
	load := subjectImport{tx: newTransaction(newState()), waiting: map[string][]subjects.ImportedVersion{}}
	draft := subjects.Draft{Text: `"int"`, ID: 1, Version: 1}
	err := load.addAll(ctx, []subjects.ImportedVersion{{Subject: "numbers", Draft: draft}})
	if !errors.Is(err, context.Canceled) || load.report.Added != 0 {
		t.Errorf("got %v, and %+v", err, load.report)
	}
}

// Builds of storage format 1 took minors that differ only in a logical type.
func TestAnIDIsRefusedIfItsFingerprintHasAnotherMeaning(t *testing.T) {
	millis, micros := timeIn("Tick", "millis", "t"), timeIn("Tick", "micros", "t")
	stored := changed(t, newState(), func(tx *transaction) error {
		for minor, text := range []string{millis, micros} {
			d, err := readSchemaText(text, nil)
			if err == nil {
				published := Event{Kind: SchemaPublished, Type: "Tick", Version: Version{Major: 1, Minor: minor}}
				err = tx.emitRecord(record{Event: published, Schema: d.text})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	s := withIDs(t, stored, map[int]string{7: micros, 8: millis})

	for _, id := range []int{7, s.events[1].ID} {
		_, err := s.schemaByID(id)
		if !errors.Is(err, ErrSchemaNotFound) || !strings.Contains(err.Error(), "Tick 1.0 but another meaning") {
			t.Errorf("the id %d: got %v", id, err)
		}
	}
	schema, err := s.schemaByID(8)
	if err != nil {
		t.Fatal(err)
	}
	if id := s.ids.forFrames[schema.Fingerprint()]; id != 8 {
		t.Errorf("frames carry the id %d", id)
	}
}
