package schemareg_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/testkit"
	"github.com/statestored/statestored/internal/teststore"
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
	line := with(record("plant.Line_v1", field("pump", "Pump_v2"), field("old", "Pump_v1")), `"x-references":{"plant.Pump_v1":"1.1"}`)
	documented := with(pump11, `"doc":"last"`)
	fsys := folder(map[string]string{
		"a-line.AVSC": line, "pump/v10.avsc": documented, "pump/v2.avsc": pump10, "pump/v2.1.avsc": pump11, "pump/v11.avsc": pump20,
		"README.md": "text", ".git/x.avsc": "junk", "pump/._v2.avsc": "junk",
	})
	atOnce, stepwise := newRegistry(t), newRegistry(t)
	for _, wantNew := range []bool{true, false} {
		results := testkit.Must(atOnce.RegisterFS(t.Context(), fsys))
		if len(results) != 5 {
			t.Fatalf("got %+v", results)
		}
		for i, schema := range []string{pump10, pump11, documented, pump20, line} {
			want := testkit.Must(stepwise.Register(t.Context(), schema))
			if got := results[i]; got.New != wantNew || got.Version != want.Version || got.Fingerprint != want.Fingerprint {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

func TestPinsAndLinksInAFolder(t *testing.T) {
	holding := func(name, other string) string {
		return with(record(name, field("o", `["null","`+other+`"]`, `"default":null`)), `"x-references":{"`+other+`":"1.0"}`)
	}
	fsys := folder(map[string]string{"a1.avsc": record("A_v1"), "a2.avsc": holding("A_v1", "B_v1"), ".data/b1.avsc": record("B_v1"), ".data/b2.avsc": holding("B_v1", "A_v1")})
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
		{map[string]string{"a.avsc": record("A_v1", field("b", "B")), "b.avsc": record("B")}, schemareg.ErrInvalidSchema, `call it "B_v1"`},
		{map[string]string{"a.json": pump10}, statestore.ErrInvalidRequest, "no .avsc file"},
	} {
		_, err := r.RegisterFS(t.Context(), folder(c.files))
		testkit.WantError(t, err, c.want, c.says)
	}
	if types := testkit.Must(r.Types(t.Context())); len(types) != 0 {
		t.Errorf("got %+v", types)
	}
}

// versioned reads a folder of another project's schemas, and appends _v1 to
// each one's own name.
func versioned(t *testing.T, dir string) fstest.MapFS {
	files := map[string]string{}
	testkit.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".avsc") {
			text := testkit.Read(t, dir+"/"+path)
			name := testkit.Must(codec.ReadDocument(text)).Get("name").Text()
			files[path] = regexp.MustCompile(`("name"\s*:\s*"`+string(name)+`)"`).ReplaceAllString(string(text), `${1}_v1"`)
		}
		return err
	}))
	return folder(files)
}

func TestRADARSchemasRegister(t *testing.T) {
	r := newRegistry(t)
	testkit.Must(r.RegisterFS(t.Context(), versioned(t, testkit.Public(t, "radar"))))
	if n := len(testkit.Must(r.Types(t.Context()))); n != 34 {
		t.Errorf("%d types", n)
	}
}

func TestVeniceChain(t *testing.T) {
	chain := versioned(t, testkit.Public(t, "venice", "KafkaMessageEnvelope"))
	revision := func(n int) string { return string(chain[fmt.Sprintf("v%d.avsc", n)].Data) }
	// Each of these adds a branch to a union, which the revision before cannot read.
	backwardOnly := []int{3, 6, 7, 11}

	for n := 2; n <= 14; n++ {
		r := newRegistry(t)
		teststore.Register(t, r, revision(n-1))
		if !slices.Contains(backwardOnly, n) {
			wantRegistered(t, r, revision(n), "new 1.1 full")
			continue
		}
		wantRefused(t, r, revision(n), schemareg.ErrIncompatibleSchema)
		wantRegistered(t, r, with(revision(n), `"x-compatibility":"backward"`), "new 1.1 backward")
	}

	// The whole chain, each revision against all before it.
	r := newRegistry(t)
	_, err := r.RegisterFS(t.Context(), chain)
	testkit.WantError(t, err, schemareg.ErrIncompatibleSchema, fmt.Sprintf("v%d.avsc", backwardOnly[0]))
	teststore.Register(t, r, with(revision(1), `"x-compatibility":"backward"`))
	for i, got := range testkit.Must(r.RegisterFS(t.Context(), chain)) {
		if got.Version.Minor != i || (got.Compatibility == schemareg.Backward) != (i+1 >= backwardOnly[0]) {
			t.Errorf("v%d: %+v", i+1, got)
		}
	}
}
