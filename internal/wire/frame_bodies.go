package wire

import (
	"fmt"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// This file has the bodies that only frames carry. Each is a record in Avro binary. It has no
// fingerprint, because the frame's kind names its schema. Text that a client sends is typed as
// bytes, so that the store judges it, and an invalid settlement fails only itself.
var (
	watchCallLayout = codec.MustParse(`{"type": "record", "name": "Watch", "fields": [
		{"name": "match", "type": "bytes"},
		{"name": "cursor", "type": "bytes"}]}`)

	// A server that knows no filters refuses this body, because it has bytes beyond the end of a Watch.
	filteredWatchCallLayout = codec.MustParse(`{"type": "record", "name": "FilteredWatch", "fields": [
		{"name": "match", "type": "bytes"},
		{"name": "cursor", "type": "bytes"},
		{"name": "where", "type": "bytes"}]}`)

	receiveCallLayout = codec.MustParse(`{"type": "record", "name": "Receive", "fields": [
		{"name": "subscription", "type": "bytes"},
		{"name": "max", "type": "long"},
		{"name": "wait_nanos", "type": "long"}]}`)

	settleCallLayout = codec.MustParse(`{"type": "record", "name": "Settle", "fields": [
		{"name": "subscription", "type": "bytes"},
		{"name": "settlements", "type": {"type": "array", "items": {"type": "record", "name": "Settlement", "fields": [
			{"name": "receipt", "type": "bytes"},
			{"name": "action", "type": "bytes"},
			{"name": "after_nanos", "type": "long"},
			{"name": "reason", "type": "bytes"}]}}},
		{"name": "receive", "type": "long"}]}`)

	settleAnswerLayout = codec.MustParse(`{"type": "record", "name": "SettleAnswer", "fields": [
		{"name": "results", "type": {"type": "array", "items": [
			{"type": "record", "name": "Problem", "fields": [
				{"name": "status", "type": "int"},
				{"name": "code", "type": "string"},
				{"name": "detail", "type": "string"},
				{"name": "high_water", "type": "long"},
				{"name": "waiting_for", "type": {"type": "array", "items": "string"}}]},
			{"type": "record", "name": "Settled", "fields": [
				{"name": "topic", "type": "string"},
				{"name": "lease_expires_at_millis", "type": ["null", "long"]}]}]}},
		{"name": "messages", "type": "bytes", "doc": "A Messages_v1 or a Messages_v2."}]}`)
)

// settledBranch is the branch of a result that is not a problem.
const settledBranch = 1

// AppendWatchCall appends the body of a FrameWatch: a FilteredWatch if opts has a Where, and otherwise a Watch.
func AppendWatchCall(dst []byte, opts statestore.WatchOptions) []byte {
	dst = codec.AppendBytes(dst, opts.Match.String())
	dst = codec.AppendBytes(dst, string(opts.Cursor))
	if opts.Where == "" {
		return dst
	}
	return codec.AppendBytes(dst, opts.Where)
}

// ReadWatchCall is the reverse of [AppendWatchCall].
func ReadWatchCall(body []byte) (opts statestore.WatchOptions, err error) {
	isFiltered := filteredWatchCallLayout.Validate(body) == nil
	if err := watchCallLayout.Validate(body); err != nil && !isFiltered {
		return opts, err
	}
	c := codec.Cursor(body)
	if match := readString(&c); match != "" {
		opts.Match, err = topicpath.ParsePattern(match)
	}
	opts.Cursor = statestore.Cursor(readString(&c))
	if isFiltered {
		opts.Where = readString(&c)
	}
	return opts, err
}

// A ReceiveCall is the body of a FrameReceive.
type ReceiveCall struct {
	Subscription string
	Options      statestore.ReceiveOptions
}

// Append appends the call as it travels.
func (r ReceiveCall) Append(dst []byte) []byte {
	dst = codec.AppendBytes(dst, r.Subscription)
	dst = codec.AppendLong(dst, int64(r.Options.Max))
	return codec.AppendLong(dst, int64(r.Options.Wait))
}

// ReadReceiveCall is the reverse of [ReceiveCall.Append].
func ReadReceiveCall(body []byte) (r ReceiveCall, err error) {
	if err := receiveCallLayout.Validate(body); err != nil {
		return r, err
	}
	c := codec.Cursor(body)
	r.Subscription = readString(&c)
	r.Options.Max = int(c.Long())
	r.Options.Wait = time.Duration(c.Long())
	return r, nil
}

// A SettleCall is the body of a FrameSettle.
type SettleCall struct {
	Subscription string
	Settlements  []statestore.Settlement
	// Receive is the most messages to lease afterwards, without waiting for any. It may be 0.
	Receive int
	// As is the reader's schema for those messages. It is not part of the body; see [WrapAs].
	As string
}

// Append appends the call as it travels.
func (s SettleCall) Append(dst []byte) []byte {
	dst = codec.AppendBytes(dst, s.Subscription)
	dst = startArray(dst, len(s.Settlements))
	for _, settlement := range s.Settlements {
		dst = codec.AppendBytes(dst, settlement.Receipt)
		dst = codec.AppendBytes(dst, string(settlement.Action))
		dst = codec.AppendLong(dst, int64(settlement.After))
		dst = codec.AppendBytes(dst, settlement.Reason)
	}
	return codec.AppendLong(endArray(dst), int64(s.Receive))
}

// ReadSettleCall is the reverse of [SettleCall.Append].
func ReadSettleCall(body []byte) (s SettleCall, err error) {
	if err := settleCallLayout.Validate(body); err != nil {
		return s, err
	}
	c := codec.Cursor(body)
	s.Subscription = readString(&c)
	s.Settlements, err = readArray(&c, readSettlement)
	if err != nil {
		return SettleCall{}, err
	}
	s.Receive = int(c.Long())
	return s, nil
}

// readSettlement never fails. It returns an error only to fit readArray.
func readSettlement(c *codec.Cursor) (s statestore.Settlement, err error) {
	s.Receipt = readString(c)
	s.Action = statestore.SettleAction(readString(c))
	s.After = schemareg.Duration(c.Long())
	s.Reason = readString(c)
	return s, nil
}

// A SettleAnswer is the answer to a FrameSettle.
type SettleAnswer struct {
	Results  []statestore.BatchItem[statestore.Settled] // one for each settlement, in order
	Messages []statestore.Message
}

// Append appends the answer as it travels. It calls describe for the error of each result that has one.
func (a SettleAnswer) Append(dst []byte, v MessageVersion, describe func(error) Problem) ([]byte, error) {
	dst = startArray(dst, len(a.Results))
	for _, result := range a.Results {
		if result.Err != nil {
			dst = codec.AppendLong(dst, problemBranch)
			dst = appendProblem(dst, describe(result.Err))
			continue
		}
		dst = codec.AppendLong(dst, settledBranch)
		dst = appendTopic(dst, result.Value.Topic)
		dst = appendOptionalTime(dst, result.Value.LeaseExpiresAt)
	}
	dst = endArray(dst)
	start := len(dst)
	dst, err := v.AppendMessages(reserveLength(dst), a.Messages)
	return fillLength(dst, start), err
}

// ReadSettleAnswer reads the answer to count settlements. It fails if the answer has another
// number of results. The answer shares no memory with body.
func ReadSettleAnswer(body []byte, count int) (a SettleAnswer, err error) {
	if err := settleAnswerLayout.Validate(body); err != nil {
		return a, err
	}
	c := codec.Cursor(body)
	a.Results, err = readArray(&c, readSettledItem)
	if err != nil {
		return SettleAnswer{}, err
	}
	if len(a.Results) != count {
		return SettleAnswer{}, fmt.Errorf("there are %d results for %d settlements", len(a.Results), count)
	}
	a.Messages, err = ReadMessages(c.Bytes())
	return a, err
}

func readSettledItem(c *codec.Cursor) (item statestore.BatchItem[statestore.Settled], err error) {
	if c.Long() == problemBranch {
		item.Err = readProblem(c).Err()
		return item, nil
	}
	item.Value.Topic, err = readTopic(c)
	item.Value.LeaseExpiresAt = readOptionalTime(c)
	return item, err
}
