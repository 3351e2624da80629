package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/statestore"
)

// The kinds of event that only a server sends. Each has a Cause.
const (
	// EventUnreadable stands for a put that ?as= cannot resolve, or whose value is damaged.
	EventUnreadable statestore.EventKind = "unreadable"
	// EventProblem ends a stream that there is no point in resuming.
	EventProblem statestore.EventKind = "problem"
)

var eventMessage = newVersionedMessage("Event")

// The branches of an event's data.
const (
	noData = iota
	entryData
	deletionData
	problemData
	unreadableData // only in V2
	unmatchedData  // only in V2; V1 has a plain deletion in its place
)

// maxEventSize is above the largest envelope that a store can be configured to take.
const maxEventSize = 16 << 20

// AppendEvent appends one frame of a binary watch: a length, and then an Event.
// It calls describe only if the event has a Cause.
func (v MessageVersion) AppendEvent(dst []byte, e *statestore.Event, describe func(error) Problem) ([]byte, error) {
	start := len(dst)
	dst = eventMessage[v].start(reserveLength(dst))
	dst = codec.AppendBytes(dst, string(e.Kind))
	dst = appendBool(dst, e.More)
	// Released clients read the positions in a cursor, and know only its long form.
	dst = codec.AppendBytes(dst, cursor.Lengthen(string(e.Cursor)))
	var err error
	switch {
	case IsDamaged(e):
		// A Problem has no place for the topic, which the watcher needs most.
		dst = codec.AppendLong(dst, deletionData)
		dst = appendDeletion(dst, &e.Entry, false)
	case e.Kind == EventUnreadable && e.Entry.Envelope.Topic.IsValid() && v >= V2:
		dst = codec.AppendLong(dst, unreadableData)
		dst = appendUnreadable(dst, e.Entry.Envelope.Topic, e.Entry.Revision, describe(e.Cause))
	case e.Cause != nil:
		dst = codec.AppendLong(dst, problemData)
		dst = appendProblem(dst, describe(e.Cause))
	case e.Kind == statestore.EventPut:
		dst = codec.AppendLong(dst, entryData)
		dst, err = v.appendEntry(dst, &e.Entry)
	case e.Unmatched && v >= V2:
		dst = codec.AppendLong(dst, unmatchedData)
		dst = appendTopic(dst, e.Entry.Envelope.Topic)
		dst = codec.AppendLong(dst, e.Entry.Revision)
	case e.Kind == statestore.EventDelete:
		dst = codec.AppendLong(dst, deletionData)
		dst = appendDeletion(dst, &e.Entry, e.Expired)
	default:
		dst = codec.AppendLong(dst, noData)
	}
	return fillLength(dst, start), err
}

// ReadEvent reads the next event of a binary watch. After an error the stream cannot be read any further.
func ReadEvent(r *bufio.Reader) (e statestore.Event, err error) {
	frame, err := readFrame(r)
	if err != nil {
		return e, err
	}
	c, v, err := eventMessage.open(frame)
	if err != nil {
		return e, err
	}
	e.Kind = statestore.EventKind(readString(&c))
	e.More = readBool(&c)
	e.Cursor = statestore.Cursor(cursor.Shorten(readString(&c)))
	switch c.Long() {
	case entryData:
		e.Entry, err = v.readEntry(&c)
	case deletionData:
		e.Entry, e.Expired, err = readDeletion(&c)
		if e.Kind == EventUnreadable {
			e.Cause = DamagedValue(e.Entry.Envelope.Topic)
		}
	case problemData:
		e.Cause = readProblem(&c).Err()
	case unreadableData:
		e.Cause, err = readUnreadableEntry(&c, &e.Entry)
	case unmatchedData:
		e.Unmatched = true
		e.Entry.Envelope.Topic, err = readTopic(&c)
		e.Entry.Revision = c.Long()
	}
	return e, err
}

// readFrame reads a length and then that many bytes. A frame that fits in r's
// buffer is not copied, so the result is valid only until the next read of r.
func readFrame(r *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadVarint(r)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > maxEventSize {
		return nil, fmt.Errorf("an event claims %d bytes", size)
	}
	if int(size) > r.Size() {
		frame := make([]byte, size)
		_, err := io.ReadFull(r, frame)
		return frame, err
	}
	frame, err := r.Peek(int(size))
	if err != nil {
		return nil, err
	}
	_, err = r.Discard(len(frame))
	return frame, err
}
