package typed

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// A majorState is what is known about the major of a local schema. [Bind] states the rules.
type majorState struct {
	// certain comes from the schema's name or from its registration. It is 0 until either tells.
	certain atomic.Int64
	// stated comes from the attribute x-version, and is 0 without it.
	stated int
	// inferred has the major that was worked out when a writer was first seen.
	inferred sync.Map // the writer's fingerprint.Fingerprint → int
	// lastInferred is the latest addition to inferred, or 0.
	lastInferred atomic.Int64
	// askedAt is when the registry was last asked whether the local schema is registered.
	askedAt atomic.Pointer[time.Time]
}

// askAgainAfter is how long an inferred major is used without asking the registry again.
const askAgainAfter = time.Second

// isTimeToAsk reports whether the caller should ask the registry again. It tells only one of several callers.
func (m *majorState) isTimeToAsk() bool {
	last := m.askedAt.Load()
	return time.Since(*last) >= askAgainAfter && m.askedAt.CompareAndSwap(last, new(time.Now()))
}

func (m *majorState) init(local *codec.Schema) {
	_, suffix := avroname.CutMajor(local.Root.Name)
	m.setCertain(suffix)
	m.askedAt.Store(new(time.Time))
	version := string(local.Source().JSON.Get("x-version").Text())
	major, _, _ := strings.Cut(version, ".")
	m.stated, _ = strconv.Atoi(major) // Anything but a number states no major.
}

func (m *majorState) setCertain(major int) { m.certain.Store(int64(major)) }

// findMajor returns the major that the binding reads, and whether that is certain or
// only inferred. While the local schema is not registered, it asks the registry again for each
// new writer and after askAgainAfter, because a reader may start before its major is registered.
func (b *binding) findMajor(ctx context.Context, writer fingerprint.Fingerprint) (major int, certain bool, err error) {
	if known := b.major.certain.Load(); known > 0 {
		return int(known), true, nil
	}
	stored, _ := b.major.inferred.Load(writer)
	cached, isCached := stored.(int)
	if mayAsk := b.major.isTimeToAsk(); isCached && !mayAsk {
		return cached, false, nil
	}

	registered, err := b.backend.Schema(ctx, b.fingerprint())
	switch {
	case err == nil:
		major = registered.Version().Major
		b.major.setCertain(major)
		return major, true, nil
	case isCached:
		return cached, false, nil
	case !errors.Is(err, schemareg.ErrSchemaNotFound):
		return 0, false, err
	}

	major, err = b.inferMajor(ctx)
	if err != nil {
		return 0, false, err
	}
	b.major.inferred.Store(writer, major)
	b.major.lastInferred.Store(int64(major))
	return major, false, nil
}

// inferMajor returns the major of a local schema that has no _vN and is not registered.
func (b *binding) inferMajor(ctx context.Context) (int, error) {
	if b.major.stated > 0 {
		return b.major.stated, nil
	}
	registry := registryOf(b.backend)
	if registry == nil {
		return 1, nil
	}
	typ, err := registry.Type(ctx, b.typeName)
	if errors.Is(err, errcode.Forbidden) {
		return 1, nil
	}
	if err != nil {
		return 0, err
	}
	return b.onlyReadableMajor(ctx, typ)
}

// onlyReadableMajor returns the one major of a type whose values the local schema can
// read, and fails if there are several. If there is none it returns the highest major,
// so that reading a value of that major reports what does not match.
func (b *binding) onlyReadableMajor(ctx context.Context, typ schemareg.Type) (int, error) {
	highest := 1
	readable := 0
	for _, v := range typ.Versions { // in ascending order
		major := v.Version.Major
		if v.Name != b.local.Root.Name || major == readable {
			continue
		}
		highest = major
		writer, err := b.backend.Schema(ctx, v.Fingerprint)
		if err != nil {
			return 0, err
		}
		if _, err := b.resolverFrom(writer); err != nil {
			continue
		}
		if readable > 0 {
			return 0, errcode.MajorMismatch.Errorf(
				`the local schema %s is not registered, and could be of major %d or %d; `+
					`register it, or give it "x-version": "%d"`, b.typeName, readable, major, major)
		}
		readable = major
	}
	return cmp.Or(readable, highest), nil
}

// A typeFinder is a store's registry or a client's.
type typeFinder interface {
	Type(ctx context.Context, name string) (schemareg.Type, error)
}

// registryOf returns nil for a backend that has no registry. Backend cannot have the
// method Registry, because a store and a client return different types from it.
func registryOf(backend Backend) typeFinder {
	switch b := backend.(type) {
	case interface{ Registry() *schemareg.Registry }:
		return b.Registry()
	case interface{ Registry() *client.Registry }:
		return b.Registry()
	}
	return nil
}

// sameMajor reports whether two bindings are sure to read the same major. It does not ask the registry.
func (b *binding) sameMajor(other *binding) bool {
	if b.fingerprint() == other.fingerprint() {
		return true
	}
	major := b.major.certain.Load()
	return major > 0 && major == other.major.certain.Load()
}
