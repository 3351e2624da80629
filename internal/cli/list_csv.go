package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// The columns that say which schema a row's fields belong to. A listing has them only if it mixes types or majors.
var (
	typeColumn    = csvColumn{group: schemaGroup, name: "type"}
	versionColumn = csvColumn{group: schemaGroup, name: "version"}
)

// A csvListing turns entries into the rows of a table.
type csvListing struct {
	call   *call
	table  *csvTable
	roots  map[fingerprint.Fingerprint]*codec.Node // the outermost type of each schema seen so far
	majors map[string]bool                         // such as fleet.Reading_v1
}

// printCSV is 'list --csv'. It prints nothing unless the whole listing could be read.
func (f *listFlags) printCSV(c *call) error {
	table, err := newCSVTable()
	if err != nil {
		return err
	}
	defer table.discard()
	listing := csvListing{
		call:   c,
		table:  table,
		roots:  map[fingerprint.Fingerprint]*codec.Node{},
		majors: map[string]bool{},
	}
	if err := f.forEachEntry(c, listing.add); err != nil {
		return err
	}
	if len(listing.majors) <= 1 {
		return table.print(c.out.w, typeColumn, versionColumn)
	}
	return table.print(c.out.w)
}

func (l *csvListing) add(entry *statestore.Entry) error {
	text, err := l.call.entryJSON(entry)
	if err != nil {
		return err
	}
	doc, err := jsontext.Parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", entry.Envelope.Topic, err)
	}
	root, err := l.rootOf(entry.Envelope.Fingerprint)
	if err != nil {
		return err
	}

	l.majors[fmt.Sprintf("%s_v%d", entry.Type, entry.Version.Major)] = true
	l.table.set(topicColumn, entry.Envelope.Topic.String())
	l.table.set(typeColumn, entry.Type)
	l.table.set(versionColumn, entry.Version.String())
	l.setIDs(entry.Envelope.Topic)
	switch ref := doc.Get("data_ref"); {
	case ref.Kind() != jsontext.Absent:
		l.table.set(csvColumn{group: dataRefGroup, name: "data_ref"}, cellText(ref))
	case root.Kind == codec.Record:
		l.setFields("", root, doc.Get("value"))
	default:
		l.table.set(csvColumn{group: fieldGroup, name: "value"}, cellText(doc.Get("value")))
	}
	return l.table.endRow()
}

func (l *csvListing) rootOf(fp fingerprint.Fingerprint) (*codec.Node, error) {
	if root := l.roots[fp]; root != nil {
		return root, nil
	}
	writer, err := l.call.client.Schema(l.call.ctx, fp)
	if err != nil {
		return nil, err
	}
	schema, err := codec.Parse([]byte(writer.Text()))
	if err != nil {
		return nil, err
	}
	l.roots[fp] = schema.Root
	return schema.Root, nil
}

// setIDs puts each id under its kind. If a topic has the kind Node twice, the second column is Node.2.
func (l *csvListing) setIDs(topic topicpath.Topic) {
	segments := topic.Segments()
	seen := map[string]int{}
	for pair := range slices.Chunk(segments[:len(segments)-1], 2) {
		kind, id := pair[0], pair[1]
		seen[kind]++
		name := kind
		if seen[kind] > 1 {
			name = fmt.Sprintf("%s.%d", kind, seen[kind])
		}
		l.table.set(csvColumn{group: idGroup, name: name}, defuseFormula(id))
	}
}

// setFields puts each field of a record in a column. A nested record's fields get names such as place.city.
func (l *csvListing) setFields(prefix string, record *codec.Node, value jsontext.Value) {
	i := 0
	for _, member := range value.Members() { // The JSON has every field, in the schema's order.
		field := record.Fields[i]
		i++
		if field.Type.Kind == codec.Record {
			l.setFields(prefix+field.Name+".", field.Type, member)
		} else {
			l.table.set(csvColumn{group: fieldGroup, name: prefix + field.Name}, cellText(member))
		}
	}
}

// cellText returns nothing for null, a string without its quotes, and any other value as JSON.
func cellText(value jsontext.Value) string {
	switch value.Kind() {
	case jsontext.Null:
		return ""
	case jsontext.String:
		return defuseFormula(string(value.Text()))
	default:
		return string(value.Source())
	}
}

// defuseFormula puts an apostrophe before text that a spreadsheet could run as a formula.
// Some spreadsheets skip leading white space, and some accept the signs in their full-width forms.
func defuseFormula(text string) string {
	const formulaSigns = "=+-@＝＋－＠"
	if strings.IndexAny(strings.TrimLeftFunc(text, unicode.IsSpace), formulaSigns) == 0 {
		return "'" + text
	}
	return text
}
