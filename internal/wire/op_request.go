package wire

import (
	"net/http"
	"net/url"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A PutRequest is a put in the form of one HTTP request, as PUT /v1/state/{topic}
// and POST /v1/validate/{topic} take it.
type PutRequest struct {
	Topic  topicpath.Topic // from the path
	Query  url.Values      // Op reads only "version" and "ttl"
	Header http.Header
	Format Format // of Body; one of the formats of one value
	Body   []byte
}

// NewPutRequest checks a put and returns it as a request. Its Header includes
// Content-Type.
func NewPutRequest(op statestore.Op) (PutRequest, error) {
	o, err := fromOp(&op)
	if err != nil {
		return PutRequest{}, err
	}
	r := PutRequest{Topic: o.envelope.Topic, Query: url.Values{}, Header: http.Header{}}
	if o.json == nil {
		r.Format = Envelope
		r.Body, err = o.envelope.MarshalBinary()
	} else {
		r.Format = JSON
		if o.jsonForm == schemareg.AvroJSON {
			r.Format = AvroJSON
		}
		r.Body = o.json
		o.envelope.WriteHeader(r.Header)
		err = o.wholeEnvelope().Validate() // HTTP would trim or refuse some invalid fields.
	}
	if err != nil {
		return PutRequest{}, err
	}
	if o.version != "" {
		r.Query.Set("version", o.version)
	}
	if op.KeepExpiry {
		r.Query.Set("keep_expiry", "true")
	}
	r.Header.Set("Content-Type", r.Format.MediaType)
	writeConditionHeader(r.Header, o.condition)
	return r, nil
}

// Op gathers the put from the path, the query, the headers and the body. Where
// two of them give the same field, they must agree. The Op may refer to Body.
func (r *PutRequest) Op() (statestore.Op, error) {
	var o operation
	if err := r.read(&o); err != nil {
		return statestore.Op{}, err
	}
	return o.toOp()
}

func (r *PutRequest) read(o *operation) (err error) {
	if err := r.readBody(o); err != nil {
		return err
	}
	if err := Agree("topic", &o.envelope.Topic, r.Topic); err != nil {
		return err
	}
	if err := Agree("version", &o.version, r.Query.Get("version")); err != nil {
		return err
	}
	if err := o.envelope.ReadHeader(r.Header); err != nil {
		return err
	}
	if ttl := r.Query.Get("ttl"); ttl != "" { // ?ttl= is short for the header.
		if err := o.envelope.ReadHeader(http.Header{ttlHeader: {ttl}}); err != nil {
			return err
		}
	}
	if r.Format == Avro && !o.envelope.Fingerprint.IsValid() {
		return errcode.InvalidRequest.Errorf(
			"bare Avro binary needs the header Avro-Fingerprint, to say which schema wrote it")
	}
	o.condition, err = readConditionHeader(r.Header)
	return err
}

func (r *PutRequest) readBody(o *operation) (err error) {
	switch r.Format {
	case JSON:
		o.json = r.Body
	case AvroJSON:
		o.json = r.Body
		o.jsonForm = schemareg.AvroJSON
	case Avro:
		o.envelope.Payload = r.Body
	case SingleObject:
		o.envelope.Fingerprint, o.envelope.Payload, err = avroenv.ParseSingleObject(r.Body)
		if o.envelope.Fingerprint == avroenv.SchemaFingerprint() {
			err = errcode.InvalidRequest.Errorf("the body is a whole envelope; send it with ?format=envelope")
		}
	case Confluent:
		o.frame = r.Body
		_, _, err = avroenv.ParseConfluent(r.Body) // An empty body may be nil, and must not pass for no frame.
	case Envelope:
		err = o.envelope.UnmarshalBinary(r.Body)
	default:
		err = o.readEntry(r.Body)
	}
	return err
}

// DeleteOp returns the Op of DELETE /v1/state/{topic}. It refuses an
// Idempotency-Key, which would not make the delete safe to repeat.
func DeleteOp(topic topicpath.Topic, header http.Header) (statestore.Op, error) {
	condition, err := readConditionHeader(header)
	if err != nil {
		return statestore.Op{}, err
	}
	o := operation{
		action:    statestore.Delete,
		condition: condition,
		envelope:  avroenv.Envelope{Topic: topic, MessageID: header.Get(idempotencyKeyHeader)},
	}
	return o.toOp()
}

// Agree merges a field that both the body and the URL of a request can give. It
// sets *inBody if that is zero, and fails if the two are set and differ.
func Agree[T comparable](field string, inBody *T, inURL T) error {
	var absent T
	if *inBody == absent {
		*inBody = inURL
	}
	if inURL != absent && inURL != *inBody {
		return errcode.InvalidRequest.Errorf(
			"the request is for the %s %q, but its body has %q", field, any(inURL), any(*inBody))
	}
	return nil
}

// writeConditionHeader sets the header that makes a write conditional, if the write is.
func writeConditionHeader(h http.Header, condition statestore.Condition) {
	revision, byRevision := condition.Revision()
	switch {
	case condition == statestore.IfAbsent():
		h.Set(ifNoneMatchHeader, "*")
	case condition == statestore.IfPresent():
		h.Set(ifMatchHeader, "*")
	case byRevision:
		h.Set(ifMatchHeader, formatETag(revision))
	}
}

var errUnsupportedCondition = errcode.InvalidRequest.Errorf(
	`a write takes one of If-Match: "<revision>", If-Match: * and If-None-Match: *`)

// readConditionHeader returns the condition of a write. It refuses a condition that
// the store cannot test, because ignoring it would make the write unconditional.
func readConditionHeader(h http.Header) (statestore.Condition, error) {
	match, noneMatch := h[ifMatchHeader], h[ifNoneMatchHeader]
	switch {
	case len(match) == 0 && len(noneMatch) == 0:
		return statestore.Condition{}, nil
	case len(match) == 0 && len(noneMatch) == 1 && noneMatch[0] == "*":
		return statestore.IfAbsent(), nil
	case len(match) != 1 || len(noneMatch) != 0:
		return statestore.Condition{}, errUnsupportedCondition
	case match[0] == "*":
		return statestore.IfPresent(), nil
	}
	revision, err := parseETag(match[0])
	if err != nil {
		return statestore.Condition{}, errUnsupportedCondition
	}
	return statestore.IfRevision(revision), nil
}
