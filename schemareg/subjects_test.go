package schemareg_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func tryAdd(t *testing.T, r *schemareg.Registry, subject string, draft subjects.Draft) error {
	_, _, err := r.Subjects().Register(t.Context(), subject, draft)
	return err
}

func add(t *testing.T, r *schemareg.Registry, subject, text string, refs ...subjects.Reference) subjects.Version {
	t.Helper()
	v, _, err := r.Subjects().Register(t.Context(), subject, subjects.Draft{Text: text, References: refs})
	testkit.Check(t, err)
	return v
}

func refersTo(subject string, version int) subjects.Reference {
	return subjects.Reference{Name: subject, Subject: subject, Version: version}
}

func imported(subject string, version, id int, text string, refs ...subjects.Reference) subjects.ImportedVersion {
	draft := subjects.Draft{Text: text, References: refs, ID: id, Version: version}
	return subjects.ImportedVersion{Subject: subject, Draft: draft}
}

func importVersions(t *testing.T, r *schemareg.Registry, versions ...subjects.ImportedVersion) subjects.Report {
	t.Helper()
	report, err := r.Subjects().Import(t.Context(), subjects.Batch{Versions: versions}, false)
	testkit.Check(t, err)
	return report
}

func setLevel(t *testing.T, r *schemareg.Registry, subject string, level subjects.Level) {
	testkit.Must(r.Subjects().SetLevel(t.Context(), subject, level))
}

// dumpSubjects returns all that the registry says about its subjects.
func dumpSubjects(t *testing.T, r *schemareg.Registry) string {
	var dump strings.Builder
	for _, name := range testkit.Must(r.Subjects().Names(t.Context(), subjects.LiveAndDeleted)) {
		fmt.Fprintf(&dump, "%+v\n", testkit.Must(r.Subjects().Settings(t.Context(), name)))
		for _, v := range testkit.Must(r.Subjects().Versions(t.Context(), name, subjects.LiveAndDeleted)) {
			fmt.Fprintf(&dump, "%+v\n", v)
		}
	}
	return dump.String()
}

// wantTypeVersion checks the version that an id stands for, such as "a.Order 2.0".
func wantTypeVersion(t *testing.T, r *schemareg.Registry, id int, want string) {
	t.Helper()
	schema, err := r.SchemaByID(t.Context(), id)
	testkit.Check(t, err)
	if schema.String() != want {
		t.Errorf("the id %d stands for %s, want %s", id, schema, want)
	}
}

func wantNumbers(t *testing.T, r *schemareg.Registry, subject string, filter subjects.Filter, want ...int) {
	t.Helper()
	versions, _ := r.Subjects().Versions(t.Context(), subject, filter)
	var got []int
	for _, v := range versions {
		got = append(got, v.Number)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has the versions %v, want %v", subject, got, want)
	}
}

func latestEvent(t *testing.T, r *schemareg.Registry) int64 {
	return testkit.Must(r.Events(t.Context(), schemareg.EventOptions{})).Latest
}

func order(fields ...string) string { return record("a.Order", fields...) }

var (
	orderID     = field("id", "long")
	requiredSKU = field("sku", "string")
	optionalSKU = field("sku", "string", `"default":""`)
)

func TestRegisteringInASubject(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		r, ctx := engine.Open(statestore.Options{}).Registry(), t.Context()
		first := add(t, r, "orders", order(orderID))
		second := add(t, r, "orders", order(orderID, optionalSKU))
		wantTypeVersion(t, r, second.ID, "a.Order 1.1")
		if policy := testkit.Must(r.Type(ctx, "Order")).Compatibility; policy != schemareg.Backward {
			t.Errorf("the policy is %s", policy)
		}

		events := latestEvent(t, r)
		respelled := `{"namespace": "a", "name": "Order", "fields": [{"type": {"type": "long"}, "name": "id"}], "type": "record"}`
		if again := add(t, r, "orders", respelled); again.Number != 1 || again.ID != first.ID || latestEvent(t, r) != events {
			t.Errorf("registering again gave %+v, or stored something", again)
		}
		if elsewhere := add(t, r, "returns", order(orderID)); elsewhere.ID != first.ID {
			t.Errorf("another subject got the id %d, want %d", elsewhere.ID, first.ID)
		}
		if uses := testkit.Must(r.Subjects().Uses(ctx, first.ID, subjects.Live)); len(uses) != 2 {
			t.Errorf("got the uses %+v", uses)
		}

		_, err := r.Subjects().Lookup(ctx, "returns", subjects.Draft{Text: second.Text}, subjects.Live)
		testkit.WantError(t, err, subjects.SchemaNotFound)
		_, err = r.Subjects().Version(ctx, "nothing", 1, subjects.Live)
		testkit.WantError(t, err, subjects.SubjectNotFound)
		_, err = r.Subjects().Version(ctx, "orders", 3, subjects.Live)
		testkit.WantError(t, err, subjects.VersionNotFound)
		_, err = r.Subjects().Version(ctx, "orders", 0, subjects.Live)
		testkit.WantError(t, err, subjects.InvalidVersion)
		for _, text := range []string{"", "{", `"strng"`, order(field("id", "long", `"default":"x"`))} {
			testkit.WantError(t, tryAdd(t, r, "bad", subjects.Draft{Text: text}), subjects.InvalidSchema)
		}
		for _, name := range []string{"", "a\nb", "\xff", ":.staging:orders", strings.Repeat("x", 513)} {
			testkit.WantError(t, tryAdd(t, r, name, subjects.Draft{Text: `"int"`}), subjects.InvalidSubject)
		}
	})
}

func TestLevels(t *testing.T) {
	// Each history has versions that were accepted under NONE, and then the schema to judge.
	histories := []struct {
		name       string
		schemas    []string
		acceptedBy string
	}{
		{"a field with a default", []string{order(orderID), order(orderID, optionalSKU)},
			"NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		{"a field without a default", []string{order(orderID), order(orderID, requiredSKU)},
			"NONE FORWARD FORWARD_TRANSITIVE"},
		{"a removed field", []string{order(orderID, requiredSKU), order(orderID)}, "NONE BACKWARD BACKWARD_TRANSITIVE"},
		{"a dropped default", []string{order(orderID), order(orderID, optionalSKU), order(orderID, requiredSKU)},
			"NONE BACKWARD FORWARD FORWARD_TRANSITIVE FULL"},
		{"a field removed in two steps", []string{order(orderID, requiredSKU), order(orderID, optionalSKU), order(orderID)},
			"NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FULL"},
		{"a lossy promotion", []string{order(orderID), order(field("id", "double"))}, "NONE BACKWARD BACKWARD_TRANSITIVE"},
		{"another primitive", []string{`"string"`, `"int"`}, "NONE"},
	}
	r, ctx := newRegistry(t), t.Context()
	for _, history := range histories {
		for name := range strings.FieldsSeq(histories[0].acceptedBy) {
			subject := history.name + " under " + name
			last := len(history.schemas) - 1
			setLevel(t, r, subject, subjects.None)
			for _, text := range history.schemas[:last] {
				add(t, r, subject, text)
			}
			setLevel(t, r, subject, subjects.Level(name))

			draft := subjects.Draft{Text: history.schemas[last]}
			messages := testkit.Must(r.Subjects().Test(ctx, subject, subjects.AsRegistering, draft))
			err := tryAdd(t, r, subject, draft)
			want := slices.Contains(strings.Fields(history.acceptedBy), name)
			if (len(messages) == 0) != want || (err == nil) != want || !want && !errors.Is(err, subjects.Incompatible) {
				t.Errorf("%s: got %q and %v; want it accepted: %t", subject, messages, err, want)
			}
		}
	}
}

func TestLevelsAreInheritedAndIgnoreDeletedVersions(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	add(t, r, "keys", `"string"`)
	number := subjects.Draft{Text: `"int"`}
	testkit.WantError(t, tryAdd(t, r, "keys", number), subjects.Incompatible, "BACKWARD", "version 1")
	setLevel(t, r, subjects.Global, "none")
	testkit.Check(t, tryAdd(t, r, "keys", number))

	setLevel(t, r, "keys", subjects.BackwardTransitive)
	wider := subjects.Draft{Text: `"long"`}
	if messages := testkit.Must(r.Subjects().Test(ctx, "keys", subjects.Latest, wider)); len(messages) != 0 {
		t.Errorf("against the latest version, got %q", messages)
	}
	testkit.WantError(t, tryAdd(t, r, "keys", wider), subjects.Incompatible)
	testkit.Must(r.Subjects().DeleteVersion(ctx, "keys", 1, false))
	testkit.Check(t, tryAdd(t, r, "keys", wider))

	_, err := r.Subjects().SetLevel(ctx, "keys", "SIDEWAYS")
	testkit.WantError(t, err, subjects.InvalidLevel)
	_, err = r.Subjects().Test(ctx, "nothing", 1, wider)
	testkit.WantError(t, err, subjects.VersionNotFound)
}

func TestWhatThePolicyRefusesBecomesTheNextMajor(t *testing.T) {
	r := newRegistry(t)
	wantRegistered(t, r, order(orderID), "new 1.0 initial") // So the policy is full.
	add(t, r, "orders", order(orderID))
	wantTypeVersion(t, r, add(t, r, "orders", order()).ID, "a.Order 2.0")
	if policy := testkit.Must(r.Type(t.Context(), "Order")).Compatibility; policy != schemareg.Full {
		t.Errorf("the policy has become %s", policy)
	}

	// A namesake with other fields gets a major of its own, and each subject continues its major.
	note := field("note", "string", `"default":""`)
	wantTypeVersion(t, r, add(t, r, "skus", order(requiredSKU)).ID, "a.Order 3.0")
	wantTypeVersion(t, r, add(t, r, "orders", order(note)).ID, "a.Order 2.1")
	wantTypeVersion(t, r, add(t, r, "skus", order(requiredSKU, note)).ID, "a.Order 3.1")

	// A known fingerprint stays in its major.
	wantTypeVersion(t, r, add(t, r, "old", with(order(orderID), `"doc":"Back again."`)).ID, "a.Order 1.1")

	// A name with a major cannot move.
	setLevel(t, r, "pumps", subjects.None)
	add(t, r, "pumps", pump10)
	err := tryAdd(t, r, "pumps", subjects.Draft{Text: record("plant.Pump_v1", requiredSKU)})
	testkit.WantError(t, err, subjects.Incompatible, "plant.Pump_v2")
}

func TestSubjectReturnsToItsMajorAfterABreakIsDeleted(t *testing.T) {
	r := newRegistry(t)
	note := field("note", "string", `"default":""`)
	setLevel(t, r, "orders", subjects.None)
	add(t, r, "orders", order(orderID))
	wantTypeVersion(t, r, add(t, r, "orders", order(requiredSKU)).ID, "a.Order 2.0")
	testkit.Must(r.Subjects().DeleteVersion(t.Context(), "orders", 2, false))
	wantTypeVersion(t, r, add(t, r, "orders", order(orderID, note)).ID, "a.Order 1.1")

	// A schema that builds on the deleted version still continues that version's major.
	r = newRegistry(t)
	deleted := imported("orders", 2, 2, order(requiredSKU))
	deleted.Deleted = true
	importVersions(t, r, imported("orders", 1, 1, order(orderID)), deleted,
		imported("orders", 3, 3, order(requiredSKU, note)))
	wantTypeVersion(t, r, 3, "a.Order 2.1")
}

func TestAFetchedSchemaJoinsTheMajorThatItFits(t *testing.T) {
	r := newRegistry(t)
	note := field("note", "string", `"default":""`)
	for i, step := range []struct{ text, want string }{
		{order(orderID), "a.Order 1.0"},
		{order(requiredSKU), "a.Order 2.0"},
		{order(orderID, note), "a.Order 1.1"}, // A device with an older schema reports late.
		{order(requiredSKU, note), "a.Order 2.1"},
		{order(field("weight", "double")), "a.Order 3.0"},
	} {
		testkit.Must(r.Subjects().Adopt(t.Context(), subjects.Foreign{ID: i + 1, Text: step.text}))
		wantTypeVersion(t, r, i+1, step.want)
	}
}

func TestOneFingerprintKeepsOneMeaning(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	millis := field("at", testkit.Logical("long", "timestamp-millis"))
	micros := field("at", testkit.Logical("long", "timestamp-micros"))
	first := add(t, r, "orders", order(millis))

	draft := subjects.Draft{Text: order(micros)}
	testkit.WantError(t, tryAdd(t, r, "orders", draft), subjects.Incompatible, "a.Order 1.0", "field at", "rename")
	if messages := testkit.Must(r.Subjects().Test(ctx, "orders", subjects.Latest, draft)); len(messages) != 1 {
		t.Errorf("the test gave %q", messages)
	}
	wantTypeVersion(t, r, add(t, r, "orders", order(micros, optionalSKU)).ID, "a.Order 2.0")

	report := importVersions(t, r, imported("past", 1, 5, order(micros)))
	if len(report.IDOnly) != 1 || !strings.Contains(report.IDOnly[0].Reason, "another meaning") {
		t.Errorf("got %+v", report)
	}
	_, err := r.SchemaByID(ctx, 5)
	testkit.WantError(t, err, schemareg.ErrSchemaNotFound, "id 5", "another meaning")
	if id := testkit.Must(r.Subjects().FrameID(ctx, first.Fingerprint)); id != first.ID {
		t.Errorf("values in milliseconds are framed with the id %d", id)
	}
}

func TestVariantsAndNamelessSchemasGetOnlyAnID(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	original := add(t, r, "orders", order(requiredSKU))
	generated := add(t, r, "orders", order(field("sku", `{"type":"string","avro.java.string":"String"}`)))
	if generated.ID == original.ID || !strings.Contains(generated.Text, "avro.java.string") {
		t.Errorf("got %+v", generated)
	}
	wantTypeVersion(t, r, generated.ID, "a.Order 1.0")

	for i, text := range []string{`"string"`, `["null","int"]`, `[` + pump10 + `,` + pump20 + `]`} {
		_, err := r.SchemaByID(ctx, add(t, r, fmt.Sprint("keys", i), text).ID)
		testkit.WantError(t, err, schemareg.ErrSchemaNotFound, "only a record, enum or fixed")
	}
	if types := testkit.Must(r.Types(ctx)); len(types) != 1 || len(types[0].Versions) != 1 {
		t.Errorf("got the types %+v", types)
	}
}

func TestDeletingVersionsAndSubjects(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	s := r.Subjects()
	first := add(t, r, "orders", order(orderID))
	add(t, r, "orders", order(orderID, optionalSKU))
	setLevel(t, r, "orders", subjects.Full)

	_, err := s.DeleteVersion(ctx, "orders", 2, true)
	testkit.WantError(t, err, subjects.VersionNotSoftDeleted)
	testkit.Must(s.DeleteVersion(ctx, "orders", subjects.Latest, false))
	_, err = s.DeleteVersion(ctx, "orders", 2, false)
	testkit.WantError(t, err, subjects.VersionSoftDeleted)
	wantNumbers(t, r, "orders", subjects.DeletedOnly, 2)

	// The schema comes back under a new number, which replaces the deleted one.
	add(t, r, "orders", order(orderID, optionalSKU))
	wantNumbers(t, r, "orders", subjects.LiveAndDeleted, 1, 3)

	_, err = s.DeleteSubject(ctx, "orders", true)
	testkit.WantError(t, err, subjects.SubjectNotSoftDeleted)
	if deleted := testkit.Must(s.DeleteSubject(ctx, "orders", false)); !slices.Equal(deleted, []int{1, 3}) {
		t.Errorf("deleted %v", deleted)
	}
	_, err = s.DeleteSubject(ctx, "orders", false)
	testkit.WantError(t, err, subjects.SubjectSoftDeleted)
	if settings := testkit.Must(s.Settings(ctx, "orders")); settings.OwnLevel != "" {
		t.Errorf("a deleted subject has the settings %+v", settings)
	}

	testkit.Must(s.DeleteSubject(ctx, "orders", true))
	_, err = s.DeleteSubject(ctx, "orders", true)
	testkit.WantError(t, err, subjects.SubjectNotFound)
	wantTypeVersion(t, r, first.ID, "a.Order 1.0")
	if again := add(t, r, "orders", order(orderID)); again.Number != 1 || again.ID != first.ID {
		t.Errorf("got %+v", again)
	}
}

func TestReferencesBetweenSubjects(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	s := r.Subjects()
	add(t, r, "pumps", pump10)
	add(t, r, "pumps", pump11)
	siteText := record("Site", field("pump", "plant.Pump_v1"))
	site := add(t, r, "sites", siteText, refersTo("pumps", subjects.Latest))
	if !slices.Equal(site.References, []subjects.Reference{refersTo("pumps", 2)}) || !strings.Contains(site.Resolved, "here") {
		t.Errorf("got %+v", site)
	}
	testkit.WantJSON(t, testkit.Must(s.SchemaByID(ctx, site.ID)).Text, siteText)
	if inlined := add(t, r, "sites", site.Resolved); inlined.Number != 1 {
		t.Errorf("with its references written out, the schema is version %d", inlined.Number)
	}
	// A type can be used through the schema that refers to it.
	add(t, r, "plants", record("Plant", field("spare", "plant.Pump_v1"), field("site", "Site")), refersTo("sites", 1))
	testkit.Must(s.DeleteSubject(ctx, "plants", false))

	testkit.WantError(t, tryAdd(t, r, "x", subjects.Draft{Text: siteText}), subjects.InvalidSchema, "plant.Pump_v1")
	missing := subjects.Draft{Text: siteText, References: []subjects.Reference{refersTo("pumps", 3)}}
	testkit.WantError(t, tryAdd(t, r, "x", missing), subjects.InvalidSchema, "no version 3")

	if ids := testkit.Must(s.ReferencedBy(ctx, "pumps", 2)); !slices.Equal(ids, []int{site.ID}) {
		t.Errorf("referenced by %v", ids)
	}
	_, err := s.DeleteSubject(ctx, "pumps", false)
	testkit.WantError(t, err, subjects.ReferenceExists, `"sites"`)
	wantNumbers(t, r, "pumps", subjects.Live, 1, 2)

	// Once the references cannot be fetched, answers do without them.
	testkit.Must(s.DeleteSubject(ctx, "sites", false))
	testkit.Must(s.DeleteSubject(ctx, "pumps", false))
	testkit.Must(s.DeleteSubject(ctx, "pumps", true))
	deleted := testkit.Must(s.Version(ctx, "sites", 1, subjects.LiveAndDeleted))
	for _, schema := range []subjects.Schema{deleted.Schema, testkit.Must(s.SchemaByID(ctx, site.ID))} {
		if schema.Text != site.Resolved || schema.References != nil {
			t.Errorf("got %+v", schema)
		}
	}
}

func TestModes(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	s := r.Subjects()
	add(t, r, "keys", `"string"`)
	given := subjects.Draft{Text: `"int"`, ID: 12, Version: 5}
	testkit.WantError(t, tryAdd(t, r, "keys", given), subjects.NotPermitted, "not in the mode IMPORT")
	_, err := s.SetMode(ctx, subjects.Global, subjects.Import, false)
	testkit.WantError(t, err, subjects.NotPermitted, "force")

	testkit.Must(s.SetMode(ctx, "keys", subjects.Import, true))
	testkit.Check(t, tryAdd(t, r, "keys", given))
	testkit.Check(t, tryAdd(t, r, "keys", given))
	wantNumbers(t, r, "keys", subjects.Live, 1, 5)
	wantTextOfID(t, r, 12, `"int"`)
	for _, draft := range []subjects.Draft{{Text: `"long"`}, {Text: `"long"`, ID: 12}, {Text: `"long"`, ID: 13, Version: 5}} {
		testkit.WantError(t, tryAdd(t, r, "keys", draft), subjects.NotPermitted)
	}

	testkit.Must(s.SetMode(ctx, "keys", subjects.ReadWrite, false))
	testkit.Must(s.SetMode(ctx, subjects.Global, subjects.ReadOnly, false))
	add(t, r, "keys", `"long"`)
	testkit.Must(s.SetMode(ctx, subjects.Global, subjects.ReadOnlyOverride, false))
	add(t, r, "keys", `"long"`) // It is known, so nothing changes.
	_, deleteErr := s.DeleteSubject(ctx, "keys", false)
	_, levelErr := s.SetLevel(ctx, "keys", subjects.None)
	_, importErr := s.Import(ctx, subjects.Batch{Versions: []subjects.ImportedVersion{imported("new", 1, 1, `"null"`)}}, false)
	for _, err := range []error{tryAdd(t, r, "keys", subjects.Draft{Text: `"double"`}), deleteErr, levelErr, importErr} {
		testkit.WantError(t, err, subjects.NotPermitted, "READONLY_OVERRIDE")
	}
}

func TestImportingAHistory(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	withPump := field("pump", "plant.Pump_v1")
	batch := subjects.Batch{Levels: map[string]subjects.Level{"orders": subjects.None}, Versions: []subjects.ImportedVersion{
		imported("orders", 3, 14, record("db.orders.Value", withPump), refersTo("pumps", 1)),
		imported("orders", 1, 11, record("db.orders.Value", orderID)),
		imported("users", 1, 12, record("db.users.Value", requiredSKU)),
		imported("users", 2, 15, record("db.users.Value", field("sku", "string", `"default":null`))),
		imported("pumps", 1, 13, pump10),
	}}
	checked := testkit.Must(r.Subjects().Import(ctx, batch, true))
	if latestEvent(t, r) != 0 {
		t.Error("a check stored something")
	}
	report := testkit.Must(r.Subjects().Import(ctx, batch, false))
	if fmt.Sprint(report) != fmt.Sprint(checked) || report.Added != 5 || len(report.IDOnly) != 1 || report.IDOnly[0].ID != 15 {
		t.Errorf("the check gave %+v, and the import %+v", checked, report)
	}
	wantTypeVersion(t, r, 11, "db.orders.Value 1.0")
	wantTypeVersion(t, r, 12, "db.users.Value 1.0")
	wantTypeVersion(t, r, 14, "db.orders.Value 2.0")

	setLevel(t, r, "orders", subjects.Full)
	events := latestEvent(t, r)
	if again := testkit.Must(r.Subjects().Import(ctx, batch, false)); again.Known != 5 || again.Added != 0 {
		t.Errorf("repeating gave %+v", again)
	}
	for _, conflict := range []subjects.ImportedVersion{imported("x", 1, 11, `"int"`), imported("orders", 1, 30, `"int"`)} {
		batch.Versions = []subjects.ImportedVersion{imported("keys", 1, 20, `"string"`), conflict}
		_, err := r.Subjects().Import(ctx, batch, false)
		testkit.WantError(t, err, subjects.NotPermitted, `"`+conflict.Subject+`"`)
	}
	batch.Versions = []subjects.ImportedVersion{
		imported("a", 1, 40, `"int"`, refersTo("b", 1)), imported("b", 1, 41, `"long"`, refersTo("a", 1)),
	}
	_, err := r.Subjects().Import(ctx, batch, false)
	testkit.WantError(t, err, subjects.InvalidSchema, "cannot be resolved")
	if latestEvent(t, r) != events {
		t.Error("a repeated or refused import stored something")
	}
}
