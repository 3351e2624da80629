package schemareg

import (
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// DraftConversion returns a conversion to start from, from the major of s to that of another schema. It returns nil
// unless the two are records of different majors of one type.
//
// The draft renames a field if an alias says so, or if the names differ only in case and underscores. It drops the
// fields that have no place in the other schema. It has TODO wherever only its author can know the expression, and
// [Registry.SetConversion] refuses it until each TODO is replaced.
//
// notes has one line for each path in the draft's Fields and Drops, which says why the path is there.
func (s *Schema) DraftConversion(to *Schema) (draft *Conversion, notes map[string]string) {
	areRecords := s.codec.Root.Kind == codec.Record && to.codec.Root.Kind == codec.Record
	if !areRecords || s.typ != to.typ || s.version.Major == to.version.Major {
		return nil, nil
	}
	draft = &Conversion{Type: s.typ, From: s.version.Major, To: to.version.Major, Fields: map[string]string{}}
	notes = map[string]string{}
	suggested := fieldmap.NewDraft(s.codec, to.codec)
	for _, drop := range suggested.Drops {
		draft.Drops = append(draft.Drops, drop.Path)
		notes[drop.Path] = drop.Note
	}
	for _, field := range suggested.Fields {
		draft.Fields[field.Path] = field.Expression
		notes[field.Path] = field.Note
	}
	return draft, notes
}
