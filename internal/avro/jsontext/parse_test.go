package jsontext_test

import (
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// The parser tests eight bytes at once, so each special character is tried at each offset.
func TestSpecialCharactersAtEveryOffset(t *testing.T) {
	const length = 20
	for offset := range length {
		before, after := strings.Repeat("a", offset), strings.Repeat("b", length-offset)
		for written, meant := range map[string]string{`\"`: `"`, `\\`: `\`, "é": "é", "\x7f": "\x7f"} {
			v := testkit.Must(jsontext.Parse([]byte(`"` + before + written + after + `"`)))
			if got, want := string(v.Text()), before+meant+after; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			v.Release()
		}
		for _, invalid := range []string{`"`, `\x`, "\x1f", "\x80", "\xff"} {
			text := `"` + before + invalid + after + `"`
			if _, err := jsontext.Parse([]byte(text)); err == nil {
				t.Errorf("%q was accepted", text)
			}
		}
	}
}
