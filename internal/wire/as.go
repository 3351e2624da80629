package wire

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// This file has how a read names the reader's schema, and how an answer names a value that could not be rewritten.

// acceptMajorsHeader carries a list of majors, such as Reading_v2, in place of ?as=. An older server would refuse
// that parameter, but ignores the header. It has no conversions, so it rightly sends each value as it was written.
const acceptMajorsHeader = "Accept-Majors"

// WriteAs adds a reader's schema to a request. It may be "".
func WriteAs(query url.Values, header http.Header, as string) {
	isMajorList := strings.Contains(as, "_v")
	if isMajorList {
		header.Set(acceptMajorsHeader, url.PathEscape(as)) // Names may have letters beyond ASCII.
	} else {
		query.Set("as", as)
	}
}

// ReadAs is the reverse of [WriteAs].
func ReadAs(query url.Values, header http.Header) string {
	inHeader := header.Get(acceptMajorsHeader)
	unescaped, _ := url.PathUnescape(inHeader) // After an error the header counts as it is, and the store refuses it.
	return cmp.Or(query.Get("as"), unescaped, inHeader)
}

var asCallLayout = codec.MustParse(`{"type": "record", "name": "As", "fields": [
	{"name": "as", "type": "bytes"},
	{"name": "kind", "type": "long", "doc": "Of the call: a get, a watch, a receive or a settle."},
	{"name": "body", "type": "bytes", "doc": "Of the call."}]}`)

// WrapAs returns the frame that starts a call with a reader's schema. If as is "", that is the call's own frame.
func WrapAs(call Frame, as string) Frame {
	if as == "" {
		return call
	}
	body := codec.AppendBytes(nil, as)
	body = codec.AppendLong(body, int64(call.Kind))
	return Frame{Kind: FrameAs, ID: call.ID, Body: codec.AppendBytes(body, call.Body)}
}

// UnwrapAs is the reverse of [WrapAs]. It returns the frame itself unless that is a valid FrameAs
// around a call that returns values.
func UnwrapAs(frame Frame) (call Frame, as string) {
	if frame.Kind != FrameAs || asCallLayout.Validate(frame.Body) != nil {
		return frame, ""
	}
	c := codec.Cursor(frame.Body)
	as = readString(&c)
	switch kind := c.Long(); kind {
	case int64(FrameGet), int64(FrameWatch), int64(FrameReceive), int64(FrameSettle):
		return Frame{Kind: FrameKind(kind), ID: frame.ID, Body: c.Bytes()}, as
	}
	return frame, ""
}

// An Unreadable is a statestore.Unreadable in JSON.
type Unreadable struct {
	Topic    topicpath.Topic `json:"topic"`
	Revision int64           `json:"revision"`
	Problem  Problem         `json:"problem"`
}

// UnreadablesOf returns the JSON form of values that could not be rewritten. The result is never nil.
func UnreadablesOf(values []statestore.Unreadable) []Unreadable {
	inJSON := make([]Unreadable, len(values))
	for i, value := range values {
		inJSON[i] = Unreadable{Topic: value.Topic, Revision: value.Revision, Problem: ProblemOf(value.Cause, false)}
	}
	return inJSON
}

// appendUnreadable appends the record Unreadable, which only messages of V2 have.
func appendUnreadable(dst []byte, topic topicpath.Topic, revision int64, problem Problem) []byte {
	dst = appendTopic(dst, topic)
	dst = codec.AppendLong(dst, revision)
	return appendProblem(dst, problem)
}

func readUnreadable(c *codec.Cursor) (value statestore.Unreadable, err error) {
	value.Topic, err = readTopic(c)
	value.Revision = c.Long()
	value.Cause = readProblem(c).Err()
	return value, err
}

// readUnreadableEntry is readUnreadable for an event or a message, whose entry then has no value.
func readUnreadableEntry(c *codec.Cursor, e *statestore.Entry) (cause, err error) {
	value, err := readUnreadable(c)
	e.Envelope.Topic = value.Topic
	e.Revision = value.Revision
	return value.Cause, err
}
