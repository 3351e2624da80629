package httpapi

import (
	"bytes"
	"net/http"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// All answers share these header values, so nothing may change them.
var (
	noCache = []string{"no-cache"}
	noStore = []string{"no-store"}
)

// getValue serves GET /v1/state/{topic}.
func getValue(r *request) error {
	header := r.w.Header()
	header["Cache-Control"] = r.valueCacheControl()
	header.Add("Vary", "Accept")
	topic, err := r.topic()
	if err != nil {
		return err
	}
	r.setDeprecationHeaders(topic)
	format, err := oneValueFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	resolver, err := r.resolver()
	if err != nil {
		return err
	}

	entry, err := r.presentOrPastValue(topic)
	if err != nil {
		return err
	}
	written := entry
	if err := resolver.Resolve(r.Context(), &entry); err != nil {
		return err
	}

	if wire.NotModified(r.Header, entry.Revision) && revisionFixesBody(&written, &entry, r.query.Get("as")) {
		wire.WriteEntryHeader(header, &entry, format)
		r.sendStatus(http.StatusNotModified)
		return nil
	}
	buffer := scratch.Get()
	defer scratch.Put(buffer)
	body, err := r.encodeEntry(buffer, &entry, format)
	if err != nil {
		return err
	}
	wire.WriteEntryHeader(header, &entry, format)
	r.send(http.StatusOK, format.MediaType, body)
	return nil
}

// valueCacheControl lets caches keep a value only if the URL names its format.
//
// All the formats of a value have one ETag, its revision. A cache that held the JSON would send that
// ETag with a request that accepts only Avro, get 304, and answer with the JSON. Vary does not prevent that.
func (r *request) valueCacheControl() []string {
	if r.query.Get("format") == "" {
		return noStore
	}
	return noCache
}

// revisionFixesBody reports whether the same request gave the same body whenever the entry had
// this revision. That is not so for a value that ?as=1 has rewritten: "1" stands for the major's
// newest minor, which can change while the revision stays. A conversion can change too.
func revisionFixesBody(written, resolved *statestore.Entry, as string) bool {
	if written.Version.Major != resolved.Version.Major {
		return false
	}
	readIn := resolved.Envelope.Fingerprint
	if readIn == written.Envelope.Fingerprint || resolved.Version.String() == as {
		return true
	}
	named, err := fingerprint.Parse(as)
	return err == nil && readIn == named
}

// encodeEntry returns an entry in one of oneValueFormats. The result may be part of buffer.
func (r *request) encodeEntry(buffer *bytes.Buffer, entry *statestore.Entry, format wire.Format) ([]byte, error) {
	env := &entry.Envelope
	switch {
	case format == wire.Envelope:
		return env.MarshalBinary()
	case format == wire.Entry:
		return withNewline(r.entryJSON(entry))
	case !env.DataRef.IsZero():
		return nil, errcode.UnsupportedFormat.Errorf("the value of %s is kept elsewhere, behind a data_ref; "+
			"read it with ?format=entry or ?format=envelope", env.Topic)
	case format == wire.Avro:
		return env.Payload, nil
	case format == wire.SingleObject:
		return avroenv.AppendSingleObject(nil, env.Fingerprint, env.Payload), nil
	case format == wire.Confluent:
		return r.confluentFrame(env)
	case format == wire.AvroJSON:
		return withNewline(r.valueJSON(buffer, env, schemareg.AvroJSON))
	default:
		return withNewline(r.valueJSON(buffer, env, schemareg.PlainJSON))
	}
}

func withNewline(text []byte, err error) ([]byte, error) { return append(text, '\n'), err }

// valueJSON returns an envelope's payload as JSON. The result is part of buffer, if it fits.
func (r *request) valueJSON(buffer *bytes.Buffer, env *avroenv.Envelope, form schemareg.JSONForm) ([]byte, error) {
	writer, err := r.caller.Schema(r.Context(), env.Fingerprint)
	if err != nil {
		return nil, err
	}
	likelySize := 2*len(env.Payload) + 128
	buffer.Grow(likelySize)
	return writer.AppendJSON(buffer.AvailableBuffer(), env.Payload, form)
}

// entryJSON returns an entry in the entry format, with its value.
func (r *request) entryJSON(entry *statestore.Entry) ([]byte, error) {
	writer, err := r.caller.Schema(r.Context(), entry.Envelope.Fingerprint)
	if err != nil {
		return nil, err
	}
	return wire.EntryJSON(entry, writer)
}
