package gogen_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/cli/gogen"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

var hardSchemas = testkit.Root("internal", "cli", "gogen", "testdata", "hard")

func registryOf(t *testing.T, folder fs.FS) *schemareg.Registry {
	registry := teststore.Bolt(t).Open(statestore.Options{}).Registry()
	_, err := registry.Sync(t.Context(), folder, schemareg.SyncOptions{})
	testkit.Check(t, err)
	return registry
}

func generate(t *testing.T, registry gogen.Registry, name string) []byte {
	source, err := gogen.Generate(t.Context(), registry, name)
	testkit.Check(t, err)
	return source
}

func TestOutputIsStableAndFormatted(t *testing.T) {
	source := generate(t, registryOf(t, os.DirFS(hardSchemas)), "hard")
	if again := generate(t, registryOf(t, os.DirFS(hardSchemas)), "hard"); !bytes.Equal(source, again) {
		t.Error("a second run gave other code")
	}
	if !bytes.Equal(source, testkit.Must(format.Source(source))) {
		t.Error("gofmt would change the code")
	}
	if line := regexp.MustCompile(`(?m)^\s*(//go:|// \+build|func init).*`).Find(source); line != nil {
		t.Errorf("a doc has become the line %s", line)
	}
}

func TestTheSchemaConstantIsTheRegisteredSchema(t *testing.T) {
	registry := registryOf(t, os.DirFS(hardSchemas))
	file := testkit.Must(parser.ParseFile(token.NewFileSet(), "", generate(t, registry, "hard"), 0))
	var got bytes.Buffer
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == "DocsV1Schema" {
			value := testkit.Must(types.Eval(token.NewFileSet(), nil, token.NoPos, types.ExprString(spec.Values[0])))
			testkit.Check(t, json.Compact(&got, []byte(constant.StringVal(value.Value))))
		}
	}
	if want := testkit.Must(registry.Version(t.Context(), "Docs", "1")).Text(); got.String() != want {
		t.Errorf("got  %s\nwant %s", &got, want)
	}
}

func TestADocMayHaveAnyNumberOfBackquotes(t *testing.T) {
	doc := strings.Repeat("`", 60_000)
	folder := fstest.MapFS{"a.avsc": {Data: []byte(`{"type": "record", "name": "A", "fields": [], "doc": "` + doc + `"}`)}}
	if source := generate(t, registryOf(t, folder), "p"); !bytes.Contains(source, []byte(`\"doc\": \"`+doc+`\"`)) {
		t.Error("the schema's constant lacks the doc")
	}
}

// yamlMajors has two majors of one name, which only its YAML tells apart.
var yamlMajors = fstest.MapFS{
	"a.avsc":     {Data: []byte(`{"type": "record", "name": "Tank", "fields": [{"name": "level", "type": "int"}]}`)},
	"b.avsc":     {Data: []byte(`{"type": "record", "name": "Tank", "fields": [{"name": "level", "type": "long"}]}`)},
	"files.yaml": {Data: []byte(`files: [{path: a.avsc, version: 1}, {path: b.avsc, version: 2}]`)},
}

func TestABindingKnowsAMajorThatItsSchemaDoesNotState(t *testing.T) {
	source := string(generate(t, registryOf(t, yamlMajors), "p"))
	for _, want := range []string{"(backend, TankV1Schema)", "(backend, `{\"x-version\":\"2\",`+TankV2Schema[1:])"} {
		if !strings.Contains(source, want) {
			t.Errorf("the code lacks %s", want)
		}
	}
}

// foldersToCompile returns folders of schemas, by the name of the package to generate.
func foldersToCompile(t *testing.T) map[string]fs.FS {
	folders := map[string]fs.FS{
		"hard":     os.DirFS(hardSchemas),
		"majors":   yamlMajors,
		"examples": os.DirFS(testkit.Root("schemas", "examples")),
	}
	for seed := range uint64(4) {
		schema := randomavro.Schema(seed, 0, randomavro.WithLogicalTypes)
		folders[fmt.Sprint("random", seed)] = fstest.MapFS{"random.avsc": {Data: []byte(schema)}}
	}
	t.Run("corpus", func(t *testing.T) { // It skips if there is no corpus.
		for _, entry := range testkit.Must(os.ReadDir(testkit.Public(t))) {
			if entry.IsDir() {
				folders[strings.ReplaceAll(entry.Name(), "-", "")] = os.DirFS(testkit.Public(t, entry.Name()))
			}
		}
	})
	if venice := folders["venice"]; venice != nil { // Its revisions add branches to a union.
		dir := t.TempDir()
		testkit.Check(t, os.CopyFS(dir, venice))
		write(t, dir, "types.yaml", []byte("types: [{name: KafkaMessageEnvelope, compatibility: backward}]"))
		folders["venice"] = os.DirFS(dir)
	}
	return folders
}

func write(t *testing.T, dir, name string, content []byte) {
	testkit.Check(t, os.MkdirAll(dir, 0o700))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
}

var bindFunction = regexp.MustCompile(`(?m)^func (\S+)\(backend .*\n(?:\s*//.*\n)*.*\(backend, (?:\S+\+)?([^\s\[]+)(?:\[1:\])?\)$`)

// The test builds a module of generated packages, and runs the tests in testdata there.
func TestGeneratedCodeCompilesAndCarriesValues(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	const module = "github.com/statestored/statestored/generated" // This path may import internal packages.
	dir := t.TempDir()
	var imports, calls strings.Builder
	vet := []string{"vet"}
	for name, folder := range foldersToCompile(t) {
		source := generate(t, registryOf(t, folder), name)
		write(t, filepath.Join(dir, name), gogen.FileName, source)
		vet = append(vet, "./"+name)
		fmt.Fprintf(&imports, "import %q\n", module+"/"+name)
		for _, match := range bindFunction.FindAllStringSubmatch(string(source), -1) {
			bind, schema := name+"."+match[1], name+"."+match[2]
			if bind != "hard.BindEndlessV1" { // It has no values.
				fmt.Fprintf(&calls, "roundTrip(t, %q, %s, %s)\n", bind, bind, schema)
			}
		}
	}
	write(t, dir, "all_test.go", fmt.Appendf(nil,
		"package generated\nimport \"testing\"\n%sfunc TestRoundTrip(t *testing.T) {\n%s}\n", &imports, &calls))
	for _, name := range []string{"roundtrip_test.go", "hard_test.go"} {
		write(t, dir, name, testkit.Read(t, filepath.Join("testdata", name+".txt")))
	}
	write(t, dir, "go.mod", []byte("module "+module+"\ngo 1.26.0\n"))
	write(t, dir, "go.work", fmt.Appendf(nil, "go 1.26.0\nuse .\nuse %q\n", testkit.Root()))

	const unoptimized = "-gcflags=" + module + "/...=-N -l" // Most of the time goes into compiling generic code.
	for _, args := range [][]string{{"test", "-vet=off", unoptimized, "."}, vet} {
		cmd := exec.CommandContext(t.Context(), testkit.Program(t, "go"), args...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "GOWORK="+filepath.Join(dir, "go.work"), "HARD_SCHEMAS="+hardSchemas)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
		t.Logf("go %s: %v of CPU", args[0], cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	t.Logf("%d types went round", strings.Count(calls.String(), "\n"))
}
