// Package avroexport writes the values of one major as an Avro object container file.
package avroexport

import (
	"compress/flate"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// A Registry finds the versions of a type. The registries of a store and of a client both satisfy it.
type Registry interface {
	Type(ctx context.Context, name string) (schemareg.Type, error)
	Version(ctx context.Context, typ, selector string) (*schemareg.Schema, error)
}

// rowSchemaFormat is the schema of the file's rows, with %s for the schema of the values.
// It has no namespace, because a value's type that has none would inherit it.
const rowSchemaFormat = `{"type":"record","name":"StatestoredRow","fields":[
{"name":"topic","type":"string"},
{"name":"revision","type":"long"},
{"name":"produced_at","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"producer","type":["null","string"]},
{"name":"data_url","type":["null","string"],"doc":"In place of the value, if that is kept elsewhere."},
{"name":"value","type":["null",%s]}]}`

// The indexes of the branches of each union in the row's schema.
const (
	nullBranch  = 0
	valueBranch = 1
)

// Write writes a row to w for each value of a major, and returns how many it wrote. name is a
// major such as Reading_v1, or a type that has only one major. Every value is resolved into the
// major's newest minor. Of the options, Write uses Progress, which must be set, and Damaged.
func Write(
	ctx context.Context, w io.Writer, source statestore.Reader, registry Registry, name string,
	export statestore.ExportOptions,
) (values int64, err error) {
	newest, err := newestMinor(ctx, registry, name)
	if err != nil {
		return 0, err
	}
	// The header gets rowSchema as it is, and the rows are encoded here. So the "bytes" schema is never used.
	rowSchema := fmt.Sprintf(rowSchemaFormat, newest.Text())
	file, err := ocf.NewWriter(w, avro.MustParse(`"bytes"`),
		ocf.WithSchema(rowSchema), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	if err != nil {
		return 0, err
	}
	opts := statestore.ListOptions{
		Type:  avroname.WithMajor(newest.Type(), newest.Version().Major),
		Limit: statestore.MaxPageEntries,
	}
	for {
		page, err := source.List(ctx, opts)
		if err != nil {
			return values, err
		}
		for _, topic := range page.Damaged {
			damage := fmt.Errorf("%w: the stored value of %s cannot be read", statestore.ErrDamaged, topic)
			if export.Damaged == nil { // The file would lack a value without saying so.
				return values, fmt.Errorf("%w; put or delete it, or export the rest with --skip-damaged", damage)
			}
			export.Damaged(damage)
		}
		for i := range page.Entries {
			row, err := encodeRow(ctx, source, newest, &page.Entries[i])
			if err != nil {
				return values, err
			}
			if _, err := file.Write(row); err != nil {
				return values, err
			}
			values++
		}
		export.Progress(values)
		if page.Next == "" {
			return values, file.Close()
		}
		opts.Cursor = page.Next
	}
}

// newestMinor returns the newest minor of a major, such as Reading_v1, or of a type that has only one major.
func newestMinor(ctx context.Context, registry Registry, name string) (*schemareg.Schema, error) {
	typeName, major := avroname.CutMajor(name)
	if major == 0 {
		typ, err := registry.Type(ctx, typeName)
		if err != nil {
			return nil, err
		}
		if len(typ.Majors) != 1 {
			return nil, fmt.Errorf("a container file holds one major, such as Reading_v1, and %s has %d; name one",
				typeName, len(typ.Majors))
		}
		major = typ.Majors[0].Major
	}
	return registry.Version(ctx, typeName, strconv.Itoa(major))
}

// encodeRow returns an entry in Avro binary, by rowSchemaFormat, with its value resolved into the reader schema.
func encodeRow(
	ctx context.Context, source statestore.Reader, reader *schemareg.Schema, entry *statestore.Entry,
) ([]byte, error) {
	envelope := &entry.Envelope
	row := codec.AppendBytes(nil, envelope.Topic.String())
	row = codec.AppendLong(row, entry.Revision)
	row = codec.AppendLong(row, envelope.ProducedAt.UnixMilli())
	row = appendOptionalString(row, envelope.Producer.ID)
	row = appendOptionalString(row, envelope.DataRef.URL)
	if !envelope.DataRef.IsZero() {
		return codec.AppendLong(row, nullBranch), nil
	}
	writer, err := source.Schema(ctx, envelope.Fingerprint)
	if err != nil {
		return nil, err
	}
	value, err := reader.Resolve(writer, envelope.Payload)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envelope.Topic, err)
	}
	row = codec.AppendLong(row, valueBranch)
	return append(row, value...), nil
}

// appendOptionalString appends a union of null and string. The empty string is null.
func appendOptionalString(row []byte, text string) []byte {
	if text == "" {
		return codec.AppendLong(row, nullBranch)
	}
	row = codec.AppendLong(row, valueBranch)
	return codec.AppendBytes(row, text)
}
