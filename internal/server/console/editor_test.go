package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

const (
	noteTopic  = "Site.~3Cb~3E.Note"
	noteSchema = `{"type": "record", "name": "Note_v1", "fields": [
		{"name": "text", "type": "string"},
		{"name": "big", "type": "long"},
		{"name": "ratio", "type": "double"},
		{"name": "labels", "type": {"type": "map", "values": "int"}}]}`
	note = `{"text":"<img src=x>\r\nb\nc\r\n","big":9007199254740993,"ratio":"NaN","labels":{"a":1,"b":2}}`

	machineSchema = `{"type": "record", "name": "Machine_v1", "namespace": "plant", "doc": "One machine.", "fields": [
		{"name": "serial", "type": "long", "default": 9223372036854775807, "doc": "As on the nameplate."},
		{"name": "mode", "type": {"type": "enum", "name": "Mode", "symbols": ["IDLE", "RUNNING"]}},
		{"name": "guarded", "type": "boolean", "default": true},
		{"name": "price", "default": "\u00fb\u0032",
			"type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
		{"name": "serviced", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
		{"name": "count", "type": ["int", "long"]},
		{"name": "reading", "type": ["string", "double"]},
		{"name": "parts", "type": {"type": "array", "items": {"type": "record", "name": "Part", "fields": [
			{"name": "load", "type": "int", "doc": "In newtons."},
			{"name": "spare", "type": ["null", "Part"]}]}}},
		{"name": "limits", "type": {"type": "map", "values": "float"}, "default": {"rpm": 1500}}]}`
)

// named returns the selector of the input for a path in the value.
func named(path string) string { return fmt.Sprintf(`.editor [name=%q]`, path) }

// labelled returns the selector of the element with an aria-label.
func labelled(label string) string { return fmt.Sprintf(`[aria-label=%q]`, label) }

// hasMistake waits until the input for a path is marked invalid, and is described by a text.
func (p tab) hasMistake(path, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%q has the mistake %q", path, text), `(selector, text) => {
		const id = document.querySelector(selector + '[aria-invalid=true]').getAttribute('aria-describedby');
		return document.getElementById(id).textContent.includes(text);
	}`, named(path), text)
}

// saveEdits presses Save, and waits until the editor has closed.
func (p tab) saveEdits() {
	p.t.Helper()
	p.press("Save")
	p.editorCloses()
}

func (p tab) editorCloses() {
	p.t.Helper()
	p.until("the editor closes", `() => !document.querySelector('.editor')`)
}

func TestANewValueStartsFromItsSchema(t *testing.T) {
	const topic = "Plant.1.Machine"
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), machineSchema)
	p := openConsole(t, store)
	p.open("values/" + topic)
	p.press("Create")
	p.shows("One machine.", "As on the nameplate.", "decimal(9, 2)", "null or timestamp-millis", "array of Part")

	p.MustElement(named("mode")).MustSelect("RUNNING")
	p.MustElement(labelled("Type of serviced")).MustSelect("timestamp-millis")
	p.fill(named("serviced"), "2024-05-17 11:30:00+02:00")
	p.MustElement(labelled("Type of count")).MustSelect("long")
	p.MustElement(labelled("Type of reading")).MustSelect("double")
	p.fill(named("reading"), "NaN")
	p.MustElement(labelled("Add to parts")).MustType(input.Enter)
	p.MustElement(labelled("Add to parts")).MustType(input.Enter)
	p.MustElement(labelled("Type of parts[1].spare")).MustSelect("Part")
	p.fill(named("parts[1].spare.load"), "2147483648")
	p.MustElement(labelled("Remove parts[0]")).MustType(input.Enter)
	p.press("Save")
	p.hasMistake("parts[0].spare.load", "2147483648")
	p.audit("editor")

	// The value is the same after a way through JSON.
	p.fill(named("parts[0].spare.load"), "7")
	p.press("JSON")
	p.press("Form")
	p.MustElement(named("serial"))
	p.saveEdits()
	wantStored(t, store, topic, `{"serial":9223372036854775807,"mode":"RUNNING","guarded":true,"price":-12.30,
		"serviced":"2024-05-17T09:30:00Z","count":{"long":0},"reading":{"double":"NaN"},
		"parts":[{"load":0,"spare":{"load":7,"spare":null}}],"limits":{"rpm":1500}}`)
}

func TestEditingAValue(t *testing.T) {
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), noteSchema)
	p, puts := openSlowConsole(t, store, http.MethodPut)
	p.open("values/" + noteTopic)

	// Each case starts with the note in an open editor, and ends with it stored after some replacements.
	edit := func(name string, steps func(p tab), replacements ...string) {
		t.Run(name, func(t *testing.T) {
			p := tab{p.Page, t, p.url}
			putJSON(t, store, noteTopic, note)
			p.shows(fmt.Sprint("Revision", storedEntry(t, store, noteTopic).Revision))
			p.press("Edit")
			steps(p)
			p.editorCloses()
			wantStored(t, store, noteTopic, strings.NewReplacer(replacements...).Replace(note))
		})
	}

	edit("NaN, a long and CRLF outlast an edit", func(p tab) {
		p.MustElement(named("text")).MustEval(`() => { this.focus(); this.setSelectionRange(13, 13) }`)
		p.MustInsertText("1\n2")
		p.fill(named(`labels["a"]`), "5")
		p.press("Save")
	}, `b\nc`, `b1\r\n2\nc`, `"a":1`, `"a":5`)

	edit("a wrong type is named at its field", func(p tab) {
		p.fill(named("ratio"), "much")
		p.enter(named("big"), "many")
		p.hasMistake("big", "a whole number")
		p.hasMistake("ratio", "a number")
		p.fill(named("ratio"), "-Infinity")
		p.enter(named("big"), "9223372036854775808")
		p.hasMistake("big", "range")

		p.press("JSON")
		p.fill("textarea.json", strings.Replace(note, "9007199254740993", "true", 1))
		p.press("Save")
		p.hasMistake("", "field big: expected")
		p.press("Form")
		p.hasMistake("", "big: expected long, found true")
		p.fill("textarea.json", strings.Replace(note, "NaN", "-Infinity", 1))
		p.press("Save")
	}, "NaN", "-Infinity")

	edit("a repeated key is refused", func(p tab) {
		p.fill(named("Key 2 of labels"), "a")
		p.press("Save")
		p.hasMistake("Key 2 of labels", `"a" is repeated`)
		p.open("events")
		p.press("Leave")
		p.lacks("Envelope")
		p.open("values/" + noteTopic)
		p.shows("your unsaved edits")
		p.press("Form")
		p.hasMistake("", `"a" is repeated`)
		p.press("Cancel")
		p.press("Discard")
	})

	edit("saving over a change keeps the fields that were not edited", func(p tab) {
		p.fill(named(`labels["a"]`), "5")
		putJSON(p.t, store, noteTopic, strings.NewReplacer(`"NaN"`, "0.5", `"a":1,"b":2`, `"a":3,"b":4`).Replace(note))
		p.shows("has changed since you began")
		p.MustElement("#producer").MustType(input.Tab)
		p.until("Save is next", `() => document.activeElement.textContent === 'Save'`)
		p.press("Save")
		p.shows("someone else wrote first")
		p.audit("conflict")
		p.press("Save mine over it")
	}, `"NaN"`, "0.5", `"a":1,"b":2`, `"a":5,"b":4`)

	edit("edits outlast navigation", func(p tab) {
		p.fill(named("big"), "12")
		p.open("events")
		p.press("Leave")
		p.lacks("Envelope")
		p.open("values/" + noteTopic)
		p.shows("your unsaved edits")
		p.press("Save")
	}, "9007199254740993", "12")

	edit("saving shows progress", func(p tab) {
		puts.Lock()
		defer puts.Unlock()
		p.enter(named("big"), "13")
		p.shows("Saving…")
		p.MustElementR("button[aria-busy=true]", "^Save$")
	}, "9007199254740993", "13")

	t.Run("a save keeps the attributes and the time of expiry", func(t *testing.T) {
		p := tab{p.Page, t, p.url}
		op := teststore.JSON(noteTopic, note)
		op.Envelope.Attributes = map[string]string{"origin": "import"}
		op.Envelope.TTL = time.Hour
		testkit.Must(store.Apply(t.Context(), op))
		before := storedEntry(t, store, noteTopic)
		p.shows("origin")
		p.press("Edit")
		p.fill(named("text"), "short")
		p.KeyActions().Press(input.ControlLeft).Type(input.Enter).MustDo()
		p.editorCloses()
		after := storedEntry(t, store, noteTopic)
		if !after.ExpiresAt.Equal(before.ExpiresAt) || after.Envelope.Attributes["origin"] != "import" {
			t.Errorf("the entry was %+v, and is %+v", before, after)
		}
	})
}
