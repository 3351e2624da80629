package schemareg_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func defineTanks(t *testing.T, r teststore.Registry, rules ...string) error {
	_, _, err := r.Define(t.Context(), schemareg.Definition{
		Name: "tanks", Pattern: topicpath.MustParsePattern("Site.*.Tank"), Producer: "plc", Rules: rules,
	})
	return err
}

func tankOp(version, value string) statestore.Op {
	op := teststore.JSON("Site.1.Tank", value)
	op.Envelope.Producer.ID = "plc"
	op.Version = version
	return op
}

func putTank(t *testing.T, w statestore.Writer, version, value string) error {
	_, err := w.Apply(t.Context(), tankOp(version, value))
	return err
}

func TestRulesRefusePuts(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, tank1)
		testkit.Check(t, defineTanks(t, w.Registry,
			"value.litres >= 0",
			`value.label in ["", ids.Site]`,
			`producer == "plc" && topic.endsWith("Tank") && produced_at < stored_at + duration("1h")`,
			"100 / (value.spare + 1) > 0"))
		testkit.Check(t, putTank(t, w, "", `{"litres":1,"label":"1"}`))
		for value, want := range map[string]string{
			`{"litres":-1}`:            `Site.1.Tank breaks the rule "value.litres >= 0" of the definition tanks`,
			`{"litres":2,"label":"2"}`: "ids.Site",
			`{"litres":2,"spare":-1}`:  "division by zero",
		} {
			testkit.WantError(t, putTank(t, w, "", value), statestore.ErrRuleViolated, want)
		}
		broken := tankOp("", `{"litres":-1}`)
		_, err := w.Validate(ctx, broken)
		testkit.WantError(t, err, statestore.ErrRuleViolated)
		_, err = w.Txn(ctx, []statestore.Op{broken})
		testkit.WantError(t, err, statestore.ErrRuleViolated)
		testkit.WantJSON(t, testkit.Must(readTank(t, w.Store, "")), `{"litres":1,"label":"1","spare":0}`)

		testkit.Check(t, w.Delete(ctx, broken.Envelope.Topic))
		testkit.Check(t, defineTanks(t, w.Registry))
		testkit.Must(w.Apply(ctx, broken))
	})
}

func TestRulesAreCheckedWhenGiven(t *testing.T) {
	store := newTankStore(t, tank1)
	r := store.Registry()
	for rule, want := range map[string]string{
		"value.liters > 0":  `the rule "value.liters > 0" of the definition tanks: invalid expression at column`,
		"value.litres":      "true or false",
		"produced_at < now": "now",
		" ":                 "empty",
	} {
		testkit.WantError(t, defineTanks(t, r, rule), statestore.ErrInvalidExpression, want)
	}
	testkit.WantError(t, defineTanks(t, r, slices.Repeat([]string{"true"}, 33)...), statestore.ErrTooLarge)

	testkit.Check(t, defineTanks(t, r, "value.litres > 0"))
	check := func(rule string) (schemareg.SyncReport, error) {
		text := "topics:\n- name: tanks\n  pattern: Site.*.Tank\n  producer: plc\n  rules:\n  - >\n    " + rule + "\n"
		return r.Sync(t.Context(), folder(map[string]string{"a.yaml": text}), schemareg.SyncOptions{Check: true})
	}
	if changes := testkit.Must(check("value.litres > 0")).Changes; len(changes) != 0 {
		t.Errorf("got %+v", changes)
	}
	if changes := testkit.Must(check("value.litres > 1")).Changes; len(changes) != 1 || changes[0].Changed[0] != "rules" {
		t.Errorf("got %+v", changes)
	}
	_, err := check("value.liters > 1")
	testkit.WantError(t, err, statestore.ErrInvalidExpression, "a.yaml: line 2")
}

func TestRulesAndLaterVersions(t *testing.T) {
	store := newTankStore(t, tank1, tank(1, litres, label, spare, colour))
	r, ctx := store.Registry(), t.Context()

	// A value of 1.0 is read as 1.1, and so has the default colour.
	testkit.Check(t, defineTanks(t, r, `value.colour == "grey"`, `value.label != "x"`))
	testkit.Check(t, putTank(t, store, "1.0", `{"litres":1}`))
	wantRefused(t, r, tank(1, litres, label, spare, field("other", "int", `"default":0`)),
		statestore.ErrInvalidExpression, "plant.Tank 1.2 would break the rule", "colour")

	warnings := testkit.Must(r.Register(ctx, tank2)).Warnings
	if len(warnings) != 1 || warnings[0].Code != "rule_does_not_fit" {
		t.Errorf("got %+v", warnings)
	}
	testkit.WantError(t, putTank(t, store, "2", `{"millilitres":1}`), statestore.ErrRuleViolated, "colour", "2.0 lacks")
	wantRefused(t, r, tank(2, millilitres), statestore.ErrInvalidExpression, "plant.Tank 2.1 would break", "label")

	testkit.Check(t, defineTanks(t, r, "has(value.litres) ? value.litres < 5 : value.millilitres < 5000"))
	testkit.Check(t, putTank(t, store, "1", `{"litres":4}`))
	testkit.Check(t, putTank(t, store, "2", `{"millilitres":4999}`))
	for major, value := range map[string]string{"1": `{"litres":5}`, "2": `{"millilitres":5000}`} {
		err := putTank(t, store, major, value)
		testkit.WantError(t, err, statestore.ErrRuleViolated)
		if strings.Contains(err.Error(), "lacks") {
			t.Errorf("the value is at fault, but the error blames its schema: %v", err)
		}
	}
}

func TestRulesCannotSeeBehindADataRef(t *testing.T) {
	store := newTankStore(t, tank1)
	env := tankOp("", "").Envelope
	env.Fingerprint = testkit.Must(store.Registry().Version(t.Context(), "Tank", "1")).Fingerprint()
	env.DataRef = testkit.DataRef()
	testkit.Check(t, defineTanks(t, store.Registry(), `ids.Site == "1"`))
	testkit.Must(store.Put(t.Context(), env))
	for _, rule := range []string{"value.litres >= 0", "!has(value.litres) || value.litres >= 0"} {
		testkit.Check(t, defineTanks(t, store.Registry(), rule))
		_, err := store.Put(t.Context(), env)
		testkit.WantError(t, err, statestore.ErrRuleViolated, "data_ref")
	}
}

func TestImportChecksNewMinorsOnlyAgainstTheStoresOwnRules(t *testing.T) {
	// 1.1 has no spare, and the rule is for major 2.
	source := newTankStore(t, tank(1, litres, spare), tank(1, litres), tank(2, millilitres, spare))
	testkit.Check(t, defineTanks(t, source.Registry(), "!has(value.spare) || value.spare >= 0"))

	store := newTankStore(t, order(orderID))
	testkit.Check(t, copyStore(t, source, store))
	testkit.WantError(t, putTank(t, store, "2", `{"millilitres":1,"spare":-1}`), statestore.ErrRuleViolated)

	store = newTankStore(t, tank(1, litres, spare))
	testkit.Check(t, defineTanks(t, store.Registry(), "value.spare >= 0"))
	testkit.WantError(t, copyStore(t, source, store), statestore.ErrInvalidExpression, "1.1 would break the rule")
}
