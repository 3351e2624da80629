package typed

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/hamba/avro/v2"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// A binding converts between one Go type and one schema. hamba/avro only moves the
// data. It never sees bytes that have not been validated and resolved, nor a Go value
// that has not been checked:
//
//	encode: checkValue → hamba/avro's Marshal → validate the bytes
//	decode: resolve into the local schema → checkRanges → hamba/avro's Unmarshal
//
// A binding from [BindStatic] has a coder, which takes the place of hamba/avro and of those two checks.
type binding struct {
	backend  Backend
	local    *codec.Schema
	typeName string // the local schema's full name without _vN
	major    majorState
	hint     string // a likely cause, to append to the error about a mismatch with the registry

	static *coder // If it is set, the next four fields are not.

	hambaAPI    avro.API // Its caches are keyed by name and fingerprint, so no other schema may share it.
	hambaSchema avro.Schema
	mapper      *mapper
	mapping     *mapping // of the bound type

	// Whether the checks in agreement.go have passed.
	mayRead  atomic.Bool
	mayWrite atomic.Bool

	comparisons sync.Map // the writer's fingerprint.Fingerprint → *comparison
}

// bindingOfSchema returns a binding that has no Go type yet.
func bindingOfSchema(backend Backend, schema string, references []string) (*binding, error) {
	local, err := parseSchema(schema, references)
	if err != nil {
		return nil, err
	}
	b := &binding{backend: backend, local: local}
	b.typeName, _ = avroname.CutMajor(local.Root.Name)
	b.major.init(local)
	return b, nil
}

func newBinding(backend Backend, goType reflect.Type, schema string, references []string) (*binding, error) {
	b, err := bindingOfSchema(backend, schema, references)
	if err != nil {
		return nil, err
	}
	b.hambaSchema, err = parseForHamba(b.local)
	if err != nil {
		return nil, errcode.InvalidSchema.Errorf("hamba/avro cannot take the schema: %w", err)
	}
	b.hambaAPI = avro.Config{
		DisableBlockSizeHeader:     true,
		PartialUnionTypeResolution: true,
		MaxByteSliceSize:           -1, // No limit is needed for bytes that have been validated.
	}.Freeze()

	b.mapper = &mapper{hambaAPI: b.hambaAPI, known: map[mappingKey]*mapping{}}
	b.mapping, err = b.mapper.mappingOf(b.local.Root, goType)
	if err != nil {
		return nil, b.structMismatch(goType, err)
	}
	return b, nil
}

func (b *binding) structMismatch(goType reflect.Type, cause error) error {
	return errcode.Tag(ErrStructMismatch, fmt.Errorf("%s does not fit %s: %w", goType, b.local.Root.Name, cause))
}

func (b *binding) fingerprint() fingerprint.Fingerprint { return fingerprint.FromUint64(b.local.CRC64) }

// encode returns the Avro binary of *ptr, where ptr is a pointer to the bound type.
func (b *binding) encode(ctx context.Context, ptr any) ([]byte, error) {
	if err := b.checkRegistryToWrite(ctx); err != nil {
		return nil, err
	}
	payload, err := b.marshal(ptr)
	if err != nil {
		return nil, invalidValue(err)
	}
	return payload, b.local.Validate(payload)
}

func (b *binding) marshal(ptr any) (payload []byte, err error) {
	defer catchPanic(&err)
	v := reflect.ValueOf(ptr).Elem()
	if b.static != nil {
		return b.static.write([]byte{}, v, 0)
	}
	if err := b.mapper.checkValue(b.mapping, v, 0); err != nil {
		return nil, err
	}
	// hamba/avro follows a pointer only to a struct that is a record. That saves a copy.
	if v.Kind() == reflect.Struct && b.local.Root.Kind == codec.Record {
		return b.hambaAPI.Marshal(b.hambaSchema, ptr)
	}
	return b.hambaAPI.Marshal(b.hambaSchema, v.Interface())
}

// decode reads a writer's payload into *ptr, where ptr points to a zero value of the
// bound type. After an error that value is zero again.
func (b *binding) decode(ctx context.Context, writer *schemareg.Schema, payload []byte, ptr any) error {
	if err := b.checkRegistryToRead(ctx); err != nil {
		return err
	}
	resolved, err := b.resolve(writer, payload)
	if err != nil {
		return err
	}
	if err := b.unmarshal(resolved, ptr); err != nil {
		reflect.ValueOf(ptr).Elem().SetZero()
		return invalidValue(err)
	}
	return nil
}

// resolve validates a writer's payload, and returns it in the local schema.
func (b *binding) resolve(writer *schemareg.Schema, payload []byte) ([]byte, error) {
	resolver, err := b.resolverFrom(writer)
	if err != nil {
		return nil, err
	}
	return resolver.Resolve(payload)
}

func (b *binding) unmarshal(payload []byte, ptr any) (err error) {
	defer catchPanic(&err)
	if b.static != nil {
		cursor := codec.Cursor(payload)
		return b.static.read(&cursor, reflect.ValueOf(ptr).Elem())
	}
	if b.mapper.hasNarrowTypes.Load() {
		cursor := codec.Cursor(payload)
		if err := checkRanges(b.mapping, &cursor); err != nil {
			return err
		}
	}
	return b.hambaAPI.Unmarshal(b.hambaSchema, payload, ptr)
}

func invalidValue(err error) error { return errcode.InvalidPayload.Errorf("invalid value: %w", err) }

// catchPanic, when deferred, turns a panic into an error. Both hamba/avro and the
// methods of a user's type can panic on a bad value.
func catchPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%v", p)
	}
}
