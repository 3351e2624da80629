package wire

import (
	"fmt"
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
)

// The outcomes of writes are always a Results_v1. Only the answer to a batch get has a later version.
var resultsMessage = newVersionedMessage("Results")

// The branches of an element of a Results.
const (
	problemBranch = iota
	entryBranch
	resultBranch
)

// AppendEntries appends the answer to a batch get as a Results. It calls
// describe for the error of each item that has one.
func (v MessageVersion) AppendEntries(
	dst []byte, items []statestore.BatchItem[statestore.Entry], describe func(error) Problem,
) ([]byte, error) {
	return appendOutcomes(resultsMessage[v].start(dst), items, describe, entryBranch, v.appendEntry)
}

// ReadEntries reads the answer to a batch get of count topics. It fails if the
// answer has another number of elements.
func ReadEntries(data []byte, count int) ([]statestore.BatchItem[statestore.Entry], error) {
	c, v, err := resultsMessage.open(data)
	if err != nil {
		return nil, err
	}
	return readOutcomes(c, count, entryBranch, v.readEntry)
}

// AppendResults appends the outcomes of writes as a Results_v1. It calls describe
// for the error of each item that has one.
func AppendResults(
	dst []byte, items []statestore.BatchItem[statestore.Result], describe func(error) Problem,
) ([]byte, error) {
	dst = slices.Grow(dst, usualResultSize*len(items))
	return appendOutcomes(resultsMessage[V1].start(dst), items, describe, resultBranch, appendResult)
}

// ReadResults reads the outcomes of count writes. It fails if the answer has
// another number of elements.
func ReadResults(data []byte, count int) ([]statestore.BatchItem[statestore.Result], error) {
	c, err := resultsMessage[V1].open(data)
	if err != nil {
		return nil, err
	}
	return readOutcomes(c, count, resultBranch, readResult)
}

// appendOutcomes appends the elements of a Results. Each is a problem or a value of valueBranch.
func appendOutcomes[T any](
	dst []byte, items []statestore.BatchItem[T], describe func(error) Problem,
	valueBranch int64, appendValue func([]byte, *T) ([]byte, error),
) ([]byte, error) {
	return appendArray(dst, items, func(dst []byte, item *statestore.BatchItem[T]) ([]byte, error) {
		if item.Err != nil {
			dst = codec.AppendLong(dst, problemBranch)
			return appendProblem(dst, describe(item.Err)), nil //nolint:nilerr // The error travels as a problem.
		}
		dst = codec.AppendLong(dst, valueBranch)
		return appendValue(dst, &item.Value)
	})
}

// readOutcomes is the reverse of appendOutcomes.
func readOutcomes[T any](
	c codec.Cursor, count int, valueBranch int64, readValue func(*codec.Cursor) (T, error),
) ([]statestore.BatchItem[T], error) {
	items, err := readArray(&c, func(c *codec.Cursor) (item statestore.BatchItem[T], err error) {
		switch c.Long() {
		case problemBranch:
			item.Err = readProblem(c).Err()
		case valueBranch:
			item.Value, err = readValue(c)
		default:
			err = errcode.InvalidPayload.Errorf("a result is of the wrong kind")
		}
		return item, err
	})
	if err != nil {
		return nil, err
	}
	if len(items) != count {
		return nil, fmt.Errorf("there are %d results for %d requests", len(items), count)
	}
	return items, nil
}

// appendResult never fails. It returns an error only to fit appendOutcomes.
func appendResult(dst []byte, r *statestore.Result) ([]byte, error) {
	dst = appendTopic(dst, r.Topic)
	dst = codec.AppendLong(dst, r.Revision)
	dst = codec.AppendBytes(dst, string(r.Outcome))
	dst = appendBool(dst, r.Created)
	dst = codec.AppendLong(dst, r.Gap)
	dst = appendOptionalTime(dst, r.SunsetAt)
	dst = appendPresence(dst, r.Fingerprint.IsValid())
	if r.Fingerprint.IsValid() {
		fp := r.Fingerprint.Bytes()
		dst = append(dst, fp[:]...)
		dst = appendVersion(dst, r.Version)
	}
	return dst, nil
}

func readResult(c *codec.Cursor) (r statestore.Result, err error) {
	const fingerprintSize = 8
	r.Topic, err = readTopic(c)
	r.Revision = c.Long()
	r.Outcome = statestore.Outcome(readString(c))
	r.Created = readBool(c)
	r.Gap = c.Long()
	r.SunsetAt = readOptionalTime(c)
	if readPresence(c) {
		r.Fingerprint = fingerprint.FromBytes([fingerprintSize]byte(c.Fixed(fingerprintSize)))
		r.Version = readVersion(c)
	}
	return r, err
}
