package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"slices"
)

// maxCSVColumns is as many columns as spreadsheets take.
const maxCSVColumns = 16384

// A columnGroup is a kind of column. The groups are printed in this order.
type columnGroup int

const (
	topicGroup columnGroup = iota
	schemaGroup
	dataRefGroup
	idGroup
	fieldGroup
)

// headingPrefixes go before a column's name if an earlier column has the same name.
var headingPrefixes = map[columnGroup]string{idGroup: "ids.", fieldGroup: "value."}

type csvColumn struct {
	group columnGroup
	name  string
}

var topicColumn = csvColumn{group: topicGroup, name: "topic"}

// A csvCell has exported fields for package gob.
type csvCell struct {
	Column int // an index into csvTable.columns
	Text   string
}

// A csvTable collects rows, and prints them as CSV. Any row may bring new columns, so the headings
// are known only after the last row. Until then the rows wait in a temporary file, and not in memory.
type csvTable struct {
	columns []csvColumn // in order of first use
	indexOf map[csvColumn]int
	row     []csvCell // the row that is being built

	file     *os.File
	buffer   *bufio.Writer
	encoder  *gob.Encoder
	rowCount int
}

// newCSVTable returns a table that has only the topic's column. The caller must discard it.
func newCSVTable() (*csvTable, error) {
	file, err := os.CreateTemp("", "statestored-csv-")
	if err != nil {
		return nil, fmt.Errorf("--csv needs a temporary file: %w", err)
	}
	// Without a name, the file goes even if the process is killed. Windows refuses this, and leaves it to discard.
	_ = os.Remove(file.Name())
	buffer := bufio.NewWriter(file)
	return &csvTable{
		columns: []csvColumn{topicColumn},
		indexOf: map[csvColumn]int{topicColumn: 0},
		file:    file,
		buffer:  buffer,
		encoder: gob.NewEncoder(buffer),
	}, nil
}

// discard removes the temporary file.
func (t *csvTable) discard() {
	_ = t.file.Close()
	_ = os.Remove(t.file.Name())
}

// set fills a cell of the current row.
func (t *csvTable) set(column csvColumn, text string) {
	index, known := t.indexOf[column]
	if !known {
		index = len(t.columns)
		t.indexOf[column] = index
		t.columns = append(t.columns, column)
	}
	t.row = append(t.row, csvCell{Column: index, Text: text})
}

// endRow saves the current row, and starts the next.
func (t *csvTable) endRow() error {
	if len(t.columns) > maxCSVColumns {
		return fmt.Errorf("the listing has more than %d columns; narrow it with a pattern or --type, or use --json",
			maxCSVColumns)
	}
	err := t.encoder.Encode(t.row)
	t.row = t.row[:0]
	t.rowCount++
	return err
}

// print writes the headings and then every row, without the hidden columns.
func (t *csvTable) print(w io.Writer, hidden ...csvColumn) error {
	if err := t.buffer.Flush(); err != nil {
		return err
	}
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	shown := slices.DeleteFunc(slices.Clone(t.columns), func(c csvColumn) bool { return slices.Contains(hidden, c) })
	slices.SortStableFunc(shown, func(a, b csvColumn) int { return cmp.Compare(a.group, b.group) })
	out := csv.NewWriter(w)
	if err := out.Write(csvHeadings(shown)); err != nil {
		return err
	}

	keptControls := "\t\r\n"
	if isTerminal(w) {
		keptControls = ""
	}
	decoder := gob.NewDecoder(t.file)
	texts := make([]string, len(t.columns))
	record := make([]string, len(shown))
	for range t.rowCount {
		var row []csvCell
		if err := decoder.Decode(&row); err != nil {
			return err
		}
		clear(texts)
		for _, cell := range row {
			texts[cell.Column] = escapeExcept(cell.Text, keptControls)
		}
		for i, column := range shown {
			record[i] = texts[t.indexOf[column]]
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// csvHeadings returns a different heading for each column.
func csvHeadings(columns []csvColumn) []string {
	var headings []string
	taken := map[string]bool{}
	for _, column := range columns {
		heading := column.name
		for taken[heading] {
			heading = headingPrefixes[column.group] + heading
		}
		taken[heading] = true
		headings = append(headings, heading)
	}
	return headings
}
