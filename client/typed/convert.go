package typed

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Conversions run in the store, because their language would add megabytes to every client. A Reader
// names the majors that it decodes, and the store converts the values of other majors where it can.

// A convertingGetter is a store or a client. Backend lacks the method, so that programs' own backends keep compiling.
type convertingGetter interface {
	GetAs(ctx context.Context, topic topicpath.Topic, reader string) (statestore.Entry, error)
}

var (
	_ convertingGetter = (*client.Client)(nil)
	_ convertingGetter = (*statestore.Store)(nil)
)

// knownMajors returns the reader's majors as [statestore.Store.As] takes them, such as "fleet.Reading_v2".
// It returns "" while any of them is unknown. It does not contact the backend.
func (r *Reader[T]) knownMajors() string {
	names := make([]string, len(r.majors))
	for i, m := range r.majors {
		major := cmp.Or(m.binding.major.certain.Load(), m.binding.major.lastInferred.Load())
		if major == 0 {
			return ""
		}
		names[i] = avroname.WithMajor(r.typeName, int(major))
	}
	return strings.Join(names, ",")
}

// findMajors is knownMajors, but first asks the backend about any major that is not certain.
// It fails only if the backend cannot answer just now.
func (r *Reader[T]) findMajors(ctx context.Context) (string, error) {
	for _, m := range r.majors {
		// The type may not be registered yet. Decoding a value asks again, and reports any other error.
		if _, _, err := m.binding.findMajor(ctx, fingerprint.Fingerprint{}); isTransient(err) {
			return "", err
		}
	}
	return r.knownMajors(), nil
}

// getUpgraded returns a topic's value. It has the store convert a value of an older major, as a migration would.
// It leaves a value of a newer major as it is.
func (t *Type[T]) getUpgraded(ctx context.Context, topic topicpath.Topic) (statestore.Entry, error) {
	backend, canConvert := t.backend.(convertingGetter)
	for {
		stored, err := t.backend.Get(ctx, topic)
		if err != nil || !canConvert || stored.Envelope.Fingerprint == t.binding.fingerprint() {
			return stored, err
		}
		major, _, err := t.binding.findMajor(ctx, stored.Envelope.Fingerprint)
		if err != nil || stored.Version.Major >= major {
			return stored, err
		}
		converted, err := backend.GetAs(ctx, topic, avroname.WithMajor(t.typeName, major))
		// A value that has replaced the first one could be of a newer major.
		if err != nil || converted.Revision == stored.Revision {
			return converted, err
		}
	}
}

// mightHaveBeenConverted reports whether asking again could mend an error of decoding: the value is of another
// major, and the reader's majors have changed since the request. asked is the majors that the request named.
func (r *Reader[T]) mightHaveBeenConverted(err error, asked string) bool {
	return isOtherMajor(err) && r.knownMajors() != asked
}

func isOtherMajor(err error) bool {
	_, ok := errors.AsType[*UnhandledMajorError](err)
	return ok
}
