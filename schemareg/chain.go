package schemareg

import (
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/rules"
)

func (snap snapshot) Converter(writer, reader *Schema) (expression.Conversion, error) {
	if writer.typ != reader.typ || writer.version.Major != reader.version.Major {
		_, err := reader.Resolve(writer, nil)
		return nil, err
	}
	return resolution{writer: writer, reader: reader}, nil
}

func (snap snapshot) ConversionsChangedAt(func(typ string, major int) bool) int64 { return 0 }

func (snap snapshot) WithConversion(rules.Conversion) (rules.Snapshot[*Schema], error) { return snap, nil }

func (snap snapshot) Superseded() <-chan struct{} { return snap.state.superseded }

// A resolution rewrites a payload as another minor of the same major.
type resolution struct{ writer, reader *Schema }

func (r resolution) Convert(payload []byte) ([]byte, error) {
	return r.reader.Resolve(r.writer, payload)
}
