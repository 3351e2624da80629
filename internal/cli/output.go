package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// columnGap is the number of spaces between the columns of a table.
const columnGap = 2

// An output prints a command's results, with control characters escaped.
//
// Its methods return no errors. It keeps the first error and prints nothing after that,
// so a command calls flush at its end, and whenever it needs to know whether to go on.
type output struct {
	w      io.Writer
	asJSON bool         // the --json flag
	table  bytes.Buffer // holds rows, with tabs between their cells, until the widths of their columns are known
	err    error
}

// linef prints one line. A line break in an argument is escaped like any other control character.
func (o *output) linef(format string, args ...any) {
	o.writeLine(escape(fmt.Sprintf(format, args...)))
}

// writeLine ends any table, and prints a text that is already escaped.
func (o *output) writeLine(escaped string) {
	if o.flush() == nil {
		_, o.err = io.WriteString(o.w, escaped+"\n")
	}
}

// row adds a row to the current table, or starts a table. A line break in a cell becomes a space.
func (o *output) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if t, ok := cell.(time.Time); ok {
			cell = formatTime(t)
		}
		texts[i] = escape(strings.ReplaceAll(fmt.Sprint(cell), "\n", " "))
	}
	o.table.WriteString(strings.Join(texts, "\t") + "\n")
}

// flush prints the current table, if there is one. It returns the first error of any write so far.
func (o *output) flush() error {
	if o.table.Len() > 0 && o.err == nil {
		_, o.err = io.WriteString(o.w, alignColumns(o.table.Bytes()))
	}
	o.table.Reset()
	return o.err
}

// alignColumns replaces the tabs between cells with spaces. Empty cells at the end of a row are padded and only then
// cut off, because a row with fewer cells would make the rows below it align by themselves.
func alignColumns(rows []byte) string {
	var padded, aligned strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, columnGap, ' ', 0)
	_, _ = columns.Write(rows) // A strings.Builder takes every write.
	_ = columns.Flush()
	for line := range strings.Lines(padded.String()) {
		aligned.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return aligned.String()
}

// json prints compact JSON text. It indents the text for a terminal, unless --json was given.
func (o *output) json(text []byte) {
	var indented bytes.Buffer
	if isTerminal(o.w) && !o.asJSON && json.Indent(&indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	o.writeLine(escapeExcept(string(text), "\n")) // Valid JSON has no line break inside a string.
}

// result prints v as one line of JSON if --json was given. Otherwise it calls printPlain.
func (o *output) result(v any, printPlain func()) {
	if !o.asJSON {
		printPlain()
		return
	}
	text, err := jsontext.Marshal(v)
	if err != nil {
		o.err = err
		return
	}
	o.json(text)
}

// abbreviate cuts a value that would flood a terminal. For a file or a pipe it leaves the value whole.
func (o *output) abbreviate(value []byte) string {
	const maxRunes = 100
	runes := bytes.Runes(value)
	if len(runes) > maxRunes && isTerminal(o.w) {
		return string(runes[:maxRunes]) + "…"
	}
	return string(value)
}

// printTable prints a row for each item under a row of headings, or with --json a line of
// JSON for each item. It prints nothing if there are no items.
func printTable[T any](o *output, items []T, headings []any, cells func(T) []any) {
	if len(items) > 0 && !o.asJSON {
		o.row(headings...)
	}
	for _, item := range items {
		o.result(item, func() { o.row(cells(item)...) })
	}
}

// notef prints one line to standard error, for people and not for scripts. It escapes as linef does.
func notef(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(escape(fmt.Sprintf(format, args...)))
}

// formatTime returns t in UTC, to the second, or "" for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// plural returns a count with its noun, as in "1 value" or "2 values".
func plural[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
