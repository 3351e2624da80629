package gogen_test

import (
	"strings"
	"testing"
	"testing/fstest"
)

// If one of them kept the name, a program could get another type, or write to other topics, and still compile.
func TestNamesakesGiveUpTheNameThatTheyShare(t *testing.T) {
	folder := fstest.MapFS{
		"lower.avsc": {Data: []byte(`{"type": "enum", "name": "a.mode", "symbols": ["ON"]}`)},
		"upper.avsc": {Data: []byte(`{"type": "enum", "name": "a.Mode", "symbols": ["ON"]}`)},
		"topics.yaml": {Data: []byte(`topics:
  - {name: set_point, pattern: A.*.Mode, type: a.Mode, producer: p}
  - {name: set-point, pattern: B.*.Mode, type: a.Mode, producer: p}
  - {name: set.point, pattern: C.*.Mode, type: a.Mode, producer: p}
`)},
	}
	source := string(generate(t, registryOf(t, folder), "p"))
	for _, shared := range []string{"type ModeV1 ", "func SetPointTopic(", "func SetPointPattern("} {
		if strings.Contains(source, shared) {
			t.Errorf("the code has %q", shared)
		}
	}
	for _, want := range []string{
		"X_a_dot_modeV1 is major 1 of a.mode.",
		"X_a_dot_ModeV1 is major 1 of a.Mode.",
		"func X_set__pointTopic(a string)",
		"func X_set_dash_pointTopic(b string)",
		"func X_set_dot_pointTopic(c string)",
	} {
		if !strings.Contains(source, want) {
			t.Errorf("the code lacks %q", want)
		}
	}
}
