// Package typed puts and gets Go structs, over a client or a store.
//
// "statestored gen go" writes the structs, and a function that binds each of them. You can
// also tag your own structs as for hamba/avro, or generate them with its avrogen. [Bind]
// checks a struct against its schema once. After that, any minor of the schema's
// major is read into the struct, and whatever does not fit is an error, never a
// wrong value. A value of another major is read too, if the registry has a
// conversion from that major.
//
// A [Type] writes and reads. Its embedded [Reader] only reads: it gets, lists,
// watches and mirrors values, and works through a subscription. This package calls
// the schema given to Bind the local schema, and the schema that wrote a stored
// value the writer's schema.
package typed

import (
	"context"
	"errors"
	"iter"
	"reflect"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A Backend is a *client.Client or a *statestore.Store. It is not meant to be
// implemented elsewhere, and may gain methods. To replace one of its methods in a
// test, embed a real backend in a struct.
type Backend interface {
	Get(ctx context.Context, topic topicpath.Topic) (statestore.Entry, error)
	List(ctx context.Context, opts statestore.ListOptions) (statestore.Page, error)
	Apply(ctx context.Context, op statestore.Op) (statestore.Result, error)
	Watch(ctx context.Context, opts statestore.WatchOptions) iter.Seq2[statestore.Event, error]
	Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error)
	Receive(ctx context.Context, subscription string, opts statestore.ReceiveOptions) ([]statestore.Message, error)
	Settle(
		ctx context.Context, subscription string, settlements []statestore.Settlement,
	) ([]statestore.BatchItem[statestore.Settled], error)
}

var (
	_ Backend = (*client.Client)(nil)
	_ Backend = (*statestore.Store)(nil)
)

// ErrStructMismatch is the error of [Bind] for a Go type that cannot hold exactly
// the values of its schema.
var ErrStructMismatch = errors.New("the Go type does not fit its schema")

// A Type is a Go type bound to its schema and to a backend. Make one with [Bind] and
// keep it. It is safe for concurrent use.
type Type[T any] struct {
	*Reader[T]
	binding *binding
}

// Bind checks that T fits a schema, and returns a Type that writes and reads T through
// backend. Every field of T must be in the schema, and the reverse, with a fitting Go
// type. Otherwise the error is [ErrStructMismatch]. Bind does not contact the backend.
//
// references are the texts of any schemas that schema uses by name. If schema is an
// array of types or a protocol, its last type is bound.
//
// To write, the schema must be registered. To read, it only has to resolve the writer's schema.
//
// The Type reads one major, which is the first of these that applies:
//   - the N of a schema whose name ends in _vN
//   - the major in which the schema is registered
//   - the major in the schema's "x-version" attribute
//   - the only major whose values the schema can read. Finding it takes the scope
//     registry; with a token that lacks that scope, the major is 1.
func Bind[T any](backend Backend, schema string, references ...string) (*Type[T], error) {
	b, err := newBinding(backend, reflect.TypeFor[T](), schema, references)
	if err != nil {
		return nil, err
	}
	return newType[T](b), nil
}

func newType[T any](b *binding) *Type[T] {
	decode := func(ctx context.Context, writer *schemareg.Schema, payload []byte) (T, error) {
		var v T
		err := b.decode(ctx, writer, payload, &v)
		return v, err
	}
	reader := &Reader[T]{
		backend:  b.backend,
		typeName: b.typeName,
		majors:   []majorDecoder[T]{{binding: b, decode: decode}},
	}
	return &Type[T]{Reader: reader, binding: b}
}

// Fingerprint returns the fingerprint of the local schema, as the registry computes it.
// hamba/avro's own fingerprint differs for a schema with logical types.
func (t *Type[T]) Fingerprint() fingerprint.Fingerprint { return t.binding.fingerprint() }

// Put stores a value. A value that the schema cannot hold exactly is
// [statestore.ErrInvalidPayload]. A schema that is not registered is [schemareg.ErrSchemaNotFound].
func (t *Type[T]) Put(ctx context.Context, topic topicpath.Topic, v T) (statestore.Result, error) {
	return t.PutEnvelope(ctx, avroenv.Envelope{Topic: topic}, v)
}

// PutEnvelope is Put with an envelope in place of the topic, so that the caller can set
// fields such as Producer, MessageID and TTL. It replaces env's Fingerprint and Payload.
func (t *Type[T]) PutEnvelope(ctx context.Context, env avroenv.Envelope, v T) (statestore.Result, error) {
	env, err := t.Encode(ctx, env, v)
	if err != nil {
		return statestore.Result{}, err
	}
	return t.backend.Apply(ctx, statestore.Op{Envelope: env})
}

// Encode returns env with v as its payload and with the schema's fingerprint, and stores
// nothing. Use it to build a [statestore.Op], or to send the value some other way. Its
// first call contacts the backend, to check the schema against the registry.
func (t *Type[T]) Encode(ctx context.Context, env avroenv.Envelope, v T) (avroenv.Envelope, error) {
	payload, err := t.binding.encode(ctx, &v)
	if err != nil {
		return avroenv.Envelope{}, err
	}
	env.Fingerprint = t.Fingerprint()
	env.Payload = payload
	return env, nil
}
