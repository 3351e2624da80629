package wire

import (
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

var opsMessage = newBatchRequest("Ops_v1")

// The branches of an Op's if_revision. The branches of its action are numbered
// as the constants of [statestore.Action] are.
const (
	noConditionBranch = iota
	revisionBranch
	anyRevisionBranch
)

// EncodeOp checks op and returns it as one element for [AppendOps]. Encoding each
// operation by itself keeps an error to the operation that caused it.
func EncodeOp(op statestore.Op) ([]byte, error) {
	o, err := fromOp(&op)
	if err != nil {
		return nil, err
	}
	if op.KeepExpiry && op.Action == statestore.Put {
		return nil, errcode.InvalidRequest.Errorf(
			"a put that keeps the time of expiry cannot be sent in a batch or a transaction; apply it by itself")
	}
	size := len(o.envelope.Payload) + len(o.json) + len(o.envelope.Topic.String()) + opOverhead
	dst := codec.AppendLong(make([]byte, 0, size), int64(o.action))
	if o.action == statestore.Put {
		if dst, err = appendPut(dst, &o); err != nil {
			return nil, err
		}
	} else {
		dst = appendTopic(dst, o.envelope.Topic)
	}
	return appendCondition(dst, o.condition), nil
}

func appendPut(dst []byte, o *operation) ([]byte, error) {
	if o.json != nil && o.envelope.Fingerprint == noFingerprint {
		// The server would read this as no fingerprint, and pick a schema itself.
		return nil, errcode.SchemaNotFound.Errorf("no schema has the fingerprint %s", noFingerprint)
	}
	env := o.wholeEnvelope()
	dst, err := appendEnvelope(dst, &env)
	if err != nil {
		return nil, err
	}
	dst = codec.AppendBytes(dst, o.version)
	dst = appendPresence(dst, o.json != nil)
	if o.json != nil {
		dst = codec.AppendBytes(dst, o.json)
	}
	return appendBool(dst, o.jsonForm == schemareg.AvroJSON), nil
}

func appendCondition(dst []byte, condition statestore.Condition) []byte {
	if revision, ok := condition.Revision(); ok {
		dst = codec.AppendLong(dst, revisionBranch)
		return codec.AppendLong(dst, revision)
	}
	if condition == statestore.IfPresent() {
		return codec.AppendLong(dst, anyRevisionBranch)
	}
	return codec.AppendLong(dst, noConditionBranch)
}

// AppendOps appends an Ops_v1 whose elements come from [EncodeOp].
func AppendOps(dst []byte, encoded [][]byte) []byte {
	size := messageOverhead
	for _, op := range encoded {
		size += len(op)
	}
	dst = opsMessage.start(slices.Grow(dst, size))
	dst = startArray(dst, len(encoded))
	for _, op := range encoded {
		dst = append(dst, op...)
	}
	return endArray(dst)
}

// ReadOps reads an Ops_v1. A bad operation is the error of its own item. The
// JSON of each Op refers to data.
func ReadOps(data []byte) ([]statestore.BatchItem[statestore.Op], error) {
	return readBatchRequest(opsMessage, data, readOp)
}

func readOp(c *codec.Cursor) (statestore.Op, error) {
	o := operation{action: statestore.Action(c.Long())}
	var err error
	if o.action == statestore.Put {
		err = readPut(c, &o)
	} else {
		o.envelope.Topic, err = readTopic(c)
	}
	o.condition = readCondition(c)
	if err != nil {
		return statestore.Op{}, err
	}
	return o.toOp()
}

func readPut(c *codec.Cursor, o *operation) error {
	err := o.envelope.UnmarshalBinary(c.Bytes())
	o.version = readString(c)
	if readPresence(c) {
		o.json = c.Bytes()
	}
	if readBool(c) {
		o.jsonForm = schemareg.AvroJSON
	}
	if o.json != nil && o.envelope.Fingerprint == noFingerprint {
		o.envelope.Fingerprint = fingerprint.Fingerprint{}
	}
	return err
}

func readCondition(c *codec.Cursor) statestore.Condition {
	switch c.Long() {
	case revisionBranch:
		return statestore.IfRevision(c.Long())
	case anyRevisionBranch:
		return statestore.IfPresent()
	}
	return statestore.Condition{}
}
