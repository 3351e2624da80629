package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

// The editor has its own copy of the rules for a union's JSON. This test holds it to the server's, for each pair of
// branches: what the editor writes for a branch must be stored as that branch, and come back unchanged.
func TestTheEditorWritesUnionsAsTheServerDoes(t *testing.T) {
	branches := []string{ // NAME stands for a name of its own.
		`"null"`, `"boolean"`, `"string"`, `"double"`, `"float"`, `"long"`, `"bytes"`,
		testkit.Logical("int", "date"),
		`{"type": "array", "items": "int"}`,
		`{"type": "map", "values": "string"}`,
		`{"type": "enum", "name": "NAME", "symbols": ["NaN"]}`,
		`{"type": "record", "name": "NAME", "fields": [{"name": "string", "type": "string"}]}`,
		`{"type": "fixed", "name": "NAME", "size": 4, "logicalType": "decimal", "precision": 4}`,
		`{"type": "fixed", "name": "NAME", "size": 12, "logicalType": "duration"}`,
		`{"type": "fixed", "name": "NAME", "size": 16, "logicalType": "uuid"}`,
	}
	var fields []string
	for i, first := range branches {
		for j, second := range branches[:i] {
			name := fmt.Sprintf("u%d_%d", i, j)
			union := fmt.Sprintf("[%s, %s]",
				strings.Replace(first, "NAME", name+"a", 1), strings.Replace(second, "NAME", name+"b", 1))
			fields = append(fields, fmt.Sprintf(`{"name": %q, "type": %s}`, name, union))
		}
	}
	store := emptyStore(t)
	fingerprint := teststore.Register(t, store.Registry(), testkit.Record("Unions_v1", fields...))
	p := openConsole(t, store)
	p.MustNavigate(p.url).MustWaitLoad()

	faults := p.MustEval(`async fingerprint => {
		const files = ['shell/api', 'shell/json', 'value/controls', 'value/shape', 'value/template', 'value/writer'];
		const {getExact, send, format, controlFor, inUnion, template, writerOf} =
			Object.assign({}, ...await Promise.all(files.map(file => import('/console/' + file + '.js'))));
		const {type} = await writerOf(fingerprint);
		const topic = ['state', 'Test.1.Unions'];
		const faults = [];
		for (const [side, withNaN] of [[0, false], [1, false], [0, true], [1, true]]) {
			const sample = branch => withNaN && ['float', 'double'].includes(branch.kind) ? 'NaN' : template(branch);
			const written = new Map(type.fields.map(({name, type: union}) =>
				[name, inUnion(union, union.branches[side], sample(union.branches[side]))]));
			await send('PUT', topic, {body: format(written)});
			const plain = await getExact(topic);
			const tagged = await getExact(topic, {format: 'avro-json'});
			const edited = controlFor(type, plain).read(faults);
			for (const {name, type: union} of type.fields) {
				const texts = [written, plain, edited].map(value => format(value.get(name)));
				const [tag] = tagged.get(name)?.keys() ?? ['null'];
				const branch = union.branches[side];
				if (new Set(texts).size > 1 || tag !== (branch.name ?? branch.kind)) faults.push([name, tag, texts]);
			}
		}
		return JSON.stringify(faults);
	}`, fingerprint.String()).Str()
	if faults != "[]" {
		t.Error(faults)
	}
}
