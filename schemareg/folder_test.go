package schemareg_test

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func folder(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func TestFolderOrder(t *testing.T) {
	line := with(record("plant.Line_v1", field("pump", "Pump_v2"), field("old", "Pump_v1")),
		`"x-references":{"plant.Pump_v1":"1.1"}`)
	documented := with(pump11, `"doc":"last"`)
	fsys := folder(map[string]string{
		"a-line.AVSC":    line,
		"pump/v10.avsc":  documented,
		"pump/v2.avsc":   pump10,
		"pump/v2.1.avsc": pump11,
		"pump/v11.avsc":  pump20,
		"README.md":      "text",
		".git/x.avsc":    "junk",
		"pump/._v2.avsc": "junk",
	})
	atOnce, stepwise := newRegistry(t), newRegistry(t)
	for _, wantNew := range []bool{true, false} {
		results := testkit.Must(atOnce.RegisterFS(t.Context(), fsys))
		if len(results) != 5 {
			t.Fatalf("got %+v", results)
		}
		for i, schema := range []string{pump10, pump11, documented, pump20, line} {
			want := testkit.Must(stepwise.Register(t.Context(), schema))
			if got := results[i]; got.New != wantNew || got.Version != want.Version ||
				got.Fingerprint != want.Fingerprint {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

func TestPinsAndLinksInAFolder(t *testing.T) {
	holding := func(name, other string) string {
		return with(record(name, field("o", `["null","`+other+`"]`, `"default":null`)),
			`"x-references":{"`+other+`":"1.0"}`)
	}
	fsys := folder(map[string]string{
		"a1.avsc":       record("A_v1"),
		"a2.avsc":       holding("A_v1", "B_v1"),
		".data/b1.avsc": record("B_v1"),
		".data/b2.avsc": holding("B_v1", "A_v1"),
	})
	fsys["b"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(".data")}
	if results, err := newRegistry(t).RegisterFS(t.Context(), fsys); len(results) != 4 {
		t.Errorf("got %v, %v", results, err)
	}
	fsys[".data/loop"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../.data")}
	_, err := newRegistry(t).RegisterFS(t.Context(), fsys)
	testkit.WantError(t, err, statestore.ErrInvalidRequest, "circle")
}

func TestABadFolderChangesNothing(t *testing.T) {
	r := newRegistry(t)
	for _, c := range []struct {
		files map[string]string
		want  error
		says  string
	}{
		{map[string]string{"a.avsc": pump10, "b.avsc": record("plant.Pump_v1")}, schemareg.ErrIncompatibleSchema, "b.avsc: the schema is not compatible"},
		{map[string]string{"a.avsc": pump10, "sub/b\x1b.avsc": "{\n,"}, schemareg.ErrInvalidSchema, `sub/b\x1b.avsc: invalid schema: line 2, column 1`},
		{map[string]string{"a.avsc": record("A_v1", field("b", "B_v1")), "b.avsc": record("B_v1", field("x", "Nope"))}, schemareg.ErrInvalidSchema, "b.avsc: invalid schema: field x"},
		{map[string]string{"a.avsc": record("A_v1", field("b", "B_v1")), "b.avsc": record("B_v1", field("a", "A_v1"))}, schemareg.ErrInvalidSchema, "in a circle"},
		{map[string]string{"a.avdl": "protocol P {}"}, statestore.ErrInvalidRequest, "avro-tools.jar idl"},
		{map[string]string{"a.json": pump10}, statestore.ErrInvalidRequest, "no .avsc file"},
	} {
		_, err := r.RegisterFS(t.Context(), folder(c.files))
		testkit.WantError(t, err, c.want, c.says)
	}
	if types := testkit.Must(r.Types(t.Context())); len(types) != 0 {
		t.Errorf("got %+v", types)
	}
}

// outcomes writes registrations as in "+a.Pump 1.0", where + marks a new one.
func outcomes(results []schemareg.Registration) string {
	var texts []string
	for _, r := range results {
		texts = append(texts, fmt.Sprint(map[bool]string{true: "+"}[r.New], r.Type, " ", r.Version))
	}
	return strings.Join(texts, ", ")
}

func wantFolder(t *testing.T, r *schemareg.Registry, files map[string]string, want string) []schemareg.Registration {
	t.Helper()
	results, err := r.RegisterFS(t.Context(), folder(files))
	testkit.Check(t, err)
	if got := outcomes(results); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	return results
}

func TestANameMeansWhatTheFolderDefines(t *testing.T) {
	r := newRegistry(t)
	spot, fuel := record("Spot", field("x", "int")), `{"type":"enum","name":"Fuel","symbols":["GAS"]}`
	files := map[string]string{
		"a.avsc": record("Truck", field("at", "Spot"), field("fuel", "Fuel")),
		"b.avsc": spot,
		"c.avpr": `{"protocol":"P","types":[` + record("Tank", field("fuel", fuel)) + `]}`,
	}
	wantFolder(t, r, files, "+Spot 1.0, +Tank 1.0, +Truck 1.0")

	// A file that is edited in place changes the types that use it, as in the team's own build.
	spot = record("Spot", field("x", "int"), field("y", "int", `"default":0`))
	files["b.avsc"] = spot
	results := wantFolder(t, r, files, "+Spot 1.1, Tank 1.0, +Truck 1.1")
	want := testkit.Must(fingerprint.Of(record("Truck", field("at", spot), field("fuel", fuel))))
	if results[2].Fingerprint != want {
		t.Errorf("got %s, want %s", results[2].Fingerprint, want)
	}
	wantFolder(t, r, files, "Spot 1.1, Tank 1.0, Truck 1.1")

	wantFolder(t, r, map[string]string{
		"a.avsc": record("Ping", field("reply", `["null","Pong"]`)), "b.avsc": record("Pong", field("to", "Ping")),
	}, "+Pong 1.0, +Ping 1.0")
}

func TestYAMLSetsPoliciesVersionsAndPins(t *testing.T) {
	r := newRegistry(t)
	files := map[string]string{
		"gate/current.avsc": record("farm.Gate", field("angle", "long")),
		"gate/first.avsc":   record("farm.Gate", field("open", "boolean")),
		"gate/second.avsc":  record("farm.Gate", field("angle", "int")),
		"barn.avsc":         record("farm.Barn", field("gate", "Gate")),
		"gate/settings.yaml": `
types:
  - {name: Gate, compatibility: backward, default_major: 2}
files:
  - {path: first.avsc, version: 1}
  - {path: second.avsc, version: 2.9}
  - {path: current.avsc, version: 2.10}
  - {path: ../barn.avsc, references: {farm.Gate: 2.9}}
topics:
  - {name: gates, pattern: Barn.*.Gate, producer: plc}`,
	}
	results := wantFolder(t, r, files, "+farm.Gate 1.0, +farm.Gate 2.9, +farm.Barn 1.0, +farm.Gate 2.10")
	want := testkit.Must(fingerprint.Of(record("farm.Barn", field("gate", files["gate/second.avsc"]))))
	if results[2].Fingerprint != want {
		t.Errorf("the barn holds another gate")
	}
	got := testkit.Must(r.Type(t.Context(), "Gate")).Config
	if got != (schemareg.Config{Compatibility: schemareg.Backward, DefaultMajor: 2}) {
		t.Errorf("got %+v", got)
	}
	wantSync(t, r, folder(files), false, "+topic_registered")
	testkit.Must(r.Configure(t.Context(), "Gate", schemareg.Config{Compatibility: schemareg.Full}))
	wantSync(t, r, folder(files), true, "+type_configured")

	settings := files["gate/settings.yaml"]
	for _, c := range [][3]string{
		{"first.avsc", "frist.avsc", `line 5: the folder has no schema file "gate/frist.avsc"`},
		{"second.avsc", "first.avsc", "line 6: the file \"gate/first.avsc\" is listed twice"},
		{"version: 1}", "version: one}", "line 5: invalid version"},
		{"backward", "none", "line 3: compatibility must be"},
		{"name: Gate", "name: Door", "line 3: no type is called"},
		{"farm.Gate: 2.9", "Gate: 2.9", "barn.avsc: invalid schema"},
		{"files:", "flies:", `unknown key "flies"`},
	} {
		files["gate/settings.yaml"] = strings.Replace(settings, c[0], c[1], 1)
		if _, err := r.Sync(t.Context(), folder(files), schemareg.SyncOptions{}); err == nil ||
			!strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAVariantOfAnotherFile(t *testing.T) {
	a, b := field("a", "int"), field("b", "int", `"default":0`)
	files := map[string]string{
		"h1.avsc": with(record("H_v1", a), `"doc":"x"`),
		"h2.avsc": record("H_v1", a),
		"h3.avsc": record("H_v1", a, b),
	}
	wantWarnings(t, wantFolder(t, newRegistry(t), files, "+H 1.0, H 1.0, +H 1.1")[1], "same_version ")

	// A pin counts every file.
	r := newRegistry(t)
	files["u.avsc"] = with(record("U_v1", field("h", "H_v1")), `"x-references":{"H_v1":"1.2"}`)
	wantFolder(t, r, files, "+H 1.0, +H 1.1, +H 1.2, +U 1.0")
	wantFolder(t, r, files, "H 1.0, H 1.1, H 1.2, U 1.0")
}

func TestOtherToolsFilesArePassedOver(t *testing.T) {
	foreign := map[string]string{
		"api.avdl":     "protocol P {}",
		"api.raml.yml": "title: x\ntypes:\n  Pet: {type: object}",
		"ci.yml":       "on: push\njobs: {}",
		"helm.yaml":    "{{- if .Values.on }}\nkind: Job\n{{- end }}",
		"kafka.yaml":   "cluster: a\ntopics:\n  - {name: orders, partitions: 3}",
		"chart.yaml":   "{{ x }}: [\n  files:\n# types: see below",
		"commits.yaml": "types: [{name: feat}]\nfiles: [{path: out.txt, version: 3}]",
		"brokers.yaml": "topics: [{name: orders, partitions: 3}]",
		"list.yaml":    "- hosts: all",
		"rpc.avpr":     `{"protocol":"P","messages":{}}`,
	}
	want := slices.Sorted(maps.Keys(foreign))
	foreign["pump.avsc"] = pump10
	check := func(t *testing.T, warnings []schemareg.Warning) {
		var got []string
		for _, w := range warnings {
			if w.Code == "file_passed_over" {
				got = append(got, w.File)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %+v", warnings)
		}
	}
	eachWay(t, func(t *testing.T, w teststore.Way) {
		check(t, testkit.Must(w.Registry.Sync(t.Context(), folder(foreign), schemareg.SyncOptions{})).Warnings)
	})
	check(t, wantFolder(t, newRegistry(t), foreign, "+plant.Pump 1.0")[0].Warnings)

	// RegisterFS leaves definitions to Sync, with their faults.
	wantFolder(t, newRegistry(t),
		map[string]string{"pump.avsc": pump10, "a.yaml": "topics:\n\t- x", "b.yaml": "topics: [{nme: x}]"},
		"+plant.Pump 1.0")
}

func TestEveryFaultyFileIsReported(t *testing.T) {
	files := map[string]string{
		"bad-json.avsc":  "{",
		"bad-type.avsc":  record("A", field("x", "Nope")),
		"idl.avsc":       "protocol P { record R { int x; } }",
		"pump1.avsc":     pump10,
		"pump2.avsc":     record("plant.Pump_v1"),
		"sound.avsc":     record("B"),
		"uses-bad.avsc":  record("C", field("a", "A")),
		"bad-key.yaml":   "topics: [{nme: x}]",
		"bad-ttl.yaml":   "topics: [{name: b, pattern: B.*.B, producer: p, ttl: 999999d}]",
		"holds-bad.yaml": "topics: [{name: a, pattern: A.*.A, producer: p}]",
	}
	named := func(err error) string {
		return strings.Join(regexp.MustCompile(`(?m)^  ([\w.-]+):`).FindAllString(err.Error(), -1), "")
	}
	eachWay(t, func(t *testing.T, w teststore.Way) {
		_, err := w.Registry.Sync(t.Context(), folder(files), schemareg.SyncOptions{})
		testkit.WantError(t, err, schemareg.ErrInvalidSchema, "6 faults", "Avro IDL")
		got := named(err)
		if got != "  bad-json.avsc:  bad-key.yaml:  bad-ttl.yaml:  bad-type.avsc:  idl.avsc:  pump2.avsc:" ||
			history(t, w.Registry, 0) != "" {
			t.Errorf("got %v", err)
		}
	})
	_, err := newRegistry(t).RegisterFS(t.Context(), folder(files))
	if got := named(err); got != "  bad-json.avsc:  bad-type.avsc:  idl.avsc:  pump2.avsc:" {
		t.Errorf("got %v", err)
	}
}

// A folder is refused with an error that blames the input, or a second sync changes nothing.
func FuzzCatalogue(f *testing.F) {
	f.Add(catalogue)
	f.Add("conversions: [{type: Pump, from: 1, to: 2, fields: {hertz: double(old.rpm)}, on_write: true,\n" +
		"  examples: [{from: {rpm: 1}, to: {hertz: 1.0}}]}]")
	f.Add("types: [{name: Pump, compatibility: backward, default_major: 2}]")
	f.Add("files: [{path: ../v1.avsc, version: 1.0, references: {a: 1.0}}]")
	f.Add("<<: {topics: [{name: a, pattern: A.*.Pump, producer: '{1}', state: deprecated}]}\n---\non: push")
	f.Fuzz(func(t *testing.T, text string) {
		r := newRegistry(t)
		if _, err := r.Sync(t.Context(), plant(text), schemareg.SyncOptions{}); err != nil {
			if errcode.Of(err) == errcode.Internal {
				t.Fatal(err)
			}
			return
		}
		again, err := r.Sync(t.Context(), plant(text), schemareg.SyncOptions{Check: true})
		if err != nil || len(again.Changes) > 0 || len(again.Undeclared) > 0 {
			t.Fatalf("the second sync reports %+v, %v", again, err)
		}
	})
}
