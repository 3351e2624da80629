package wire

import (
	"unicode/utf8"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// An operation is a put, a delete or a check as it travels. It has three forms,
// each in a file of its own:
//
//	field      op_request.go            op_json.go          op_binary.go
//	           one HTTP request         element of a batch  element of an Ops_v1
//
//	action     the method               "op"                the branch of action
//	envelope   path, headers and body   an entry's fields   an Envelope_v1
//	version    ?version=                "version"           version
//	json       the body                 "value"             json
//	jsonForm   the body's format        always plain        avro_json
//	condition  If-Match, If-None-Match  "if_revision"       if_revision
//
// A form only reads and writes these fields. Every operation that is sent comes
// from [fromOp], and every operation that is received leaves through
// [operation.toOp]. Both run [checkOp], so all forms refuse the same operations.
//
// Not every form can say everything. A request has no check. JSON has no binary
// payload and no IfPresent. An Envelope_v1 must be valid by itself, so it cannot
// have a sequence and leave the producer to the caller's token. Only a request can
// keep the time of expiry, with ?keep_expiry, which a server refuses unless it knows it.
// Only a request can have a Confluent frame. The Go client opens a frame before it sends the put.
type operation struct {
	action    statestore.Action
	condition statestore.Condition
	envelope  avroenv.Envelope // only the topic, unless the action is Put

	// The remaining fields belong to a put.
	version  string
	json     []byte // if not nil, the value in place of the envelope's payload
	jsonForm schemareg.JSONForm
	frame    []byte // if not nil, a Confluent frame in place of the envelope's payload
}

// fromOp checks op and returns the part of it that travels.
func fromOp(op *statestore.Op) (operation, error) {
	if err := checkOp(op); err != nil {
		return operation{}, err
	}
	o := operation{action: op.Action, condition: op.If}
	if op.Action != statestore.Put {
		o.envelope.Topic = op.Envelope.Topic
		return o, nil
	}
	o.envelope = op.Envelope
	o.version = op.Version
	o.json = op.JSON
	o.jsonForm = op.Form
	return o, nil
}

// toOp returns a received operation as the store takes it. It returns the Op
// also with an error, so that the caller can name the topic that was refused.
func (o *operation) toOp() (statestore.Op, error) {
	op := statestore.Op{
		Action:    o.action,
		If:        o.condition,
		Envelope:  o.envelope,
		Version:   o.version,
		JSON:      o.json,
		Form:      o.jsonForm,
		Confluent: o.frame,
	}
	return op, checkOp(&op)
}

// maxVersionBytes is far above the longest version that a registry accepts.
const maxVersionBytes = 64

// checkOp refuses an Op whose fields contradict each other, or that would spoil
// the message in which it travels beside other operations. An Avro or JSON string
// must be UTF-8, and a body has a size limit.
//
// The envelope's own fields are left to [avroenv.Envelope.Validate], which runs
// whenever an envelope is encoded, whether to be sent or to be stored.
func checkOp(op *statestore.Op) error {
	if err := op.Validate(); err != nil {
		return err
	}
	if op.Action == statestore.Put && (len(op.Version) > maxVersionBytes || !utf8.ValidString(op.Version)) {
		return errcode.InvalidRequest.Errorf(
			"invalid version %s: write major.minor such as 1.2, a major such as 1, or latest",
			errcode.Quote(op.Version))
	}
	return nil
}

// noFingerprint is the fingerprint of all zeros. An Envelope_v1 must have a
// fingerprint, so a JSON put that leaves the schema to the server carries this one.
var noFingerprint = fingerprint.FromUint64(0)

// wholeEnvelope returns a put's envelope with the fingerprint that an Envelope_v1 needs.
func (o *operation) wholeEnvelope() avroenv.Envelope {
	env := o.envelope
	if o.json != nil && !env.Fingerprint.IsValid() {
		env.Fingerprint = noFingerprint
	}
	return env
}
