package httpapi

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// watchWriteSize is how many bytes of a burst of events are gathered into one write.
const watchWriteSize = 32 << 10

// watch serves GET /v1/watch.
func watch(r *request) error {
	format, err := watchFormats.ofAnswer(r)
	if err != nil {
		return err
	}
	pattern, err := r.pattern()
	if err != nil {
		return err
	}
	// A browser reconnects to the same URL, so its header is newer than the query.
	cursor := cmp.Or(r.Header.Get("Last-Event-ID"), r.query.Get("cursor"))
	opts := statestore.WatchOptions{Match: pattern, Cursor: statestore.Cursor(cursor), As: r.as()}
	opts.Where = r.query.Get("where")

	s, err := r.openStream(format.MediaType)
	if err != nil {
		return err
	}
	defer s.close()
	out := &watchWriter{stream: s, format: format, version: wire.AcceptedMessages(r.Header)}
	failsOnDamage := format == wire.Binary && !wire.AcceptsDamaged(r.Header)
	for event, err := range s.source.Watch(opts) {
		if err == nil && failsOnDamage && wire.IsDamaged(event) {
			err = event.Cause
		}
		if err != nil {
			return out.fail(err)
		}
		if !out.writeEvent(event) {
			break
		}
	}
	return nil
}

// A watchWriter writes a watch's events, as Server-Sent Events or in binary.
type watchWriter struct {
	*stream
	format  wire.Format
	version wire.MessageVersion // of the binary format
	pending *bytes.Buffer       // events that wait for more of their burst; nil while the watch is idle
}

// fail handles the error that has ended a watch. Before the answer has begun, it returns the
// error, to be sent with a status. Afterwards it can only send a last event.
func (w *watchWriter) fail(err error) error {
	if !w.answerBegun() {
		return err
	}
	if w.source.ShouldReport(err) {
		w.writeEvent(&statestore.Event{Kind: wire.EventProblem, Cause: err})
	}
	return nil
}

// writeEvent sends an event, or keeps it if more events follow at once. It reports whether
// the stream can go on.
func (w *watchWriter) writeEvent(event *statestore.Event) (ok bool) {
	if w.pending == nil {
		w.pending = scratch.Get()
	}
	data, err := w.appendEvent(w.pending.Bytes(), event)
	scratch.Keep(w.pending, data)
	if err != nil {
		w.problem(err) // This logs the error. The client sees only that the stream ends.
		return false
	}
	if caller.MayBuffer(event) && len(data) < watchWriteSize && w.answerBegun() {
		return true
	}
	w.source.HoldEvents(len(data))
	if caller.MayBuffer(event) {
		_, err = w.Write(data)
	} else {
		err = w.writeNow(data)
	}
	scratch.Put(w.pending)
	w.pending = nil
	return err == nil
}

func (w *watchWriter) appendEvent(dst []byte, event *statestore.Event) ([]byte, error) {
	if w.format == wire.Binary {
		return w.version.AppendEvent(dst, event, w.problem)
	}
	var idLine string
	switch event.Kind {
	case statestore.EventHeartbeat:
		return append(dst, sseHeartbeat...), nil
	case statestore.EventCheckpoint:
		// An id on its own moves a browser's last id, and raises no event.
		return fmt.Appendf(dst, "id: %s\n\n", event.Cursor), nil
	case statestore.EventSynced:
		idLine = "id: " + string(event.Cursor) + "\n"
	case statestore.EventReset:
		idLine = "id:\n" // An empty id clears the last one, which must not be resumed from.
	}
	data, err := w.eventJSON(event)
	return fmt.Appendf(dst, "event: %s\n%sdata: %s\n\n", event.Kind, idLine, data), err
}

// A missingValue is the data of the events delete and unreadable.
type missingValue struct {
	Topic    topicpath.Topic `json:"topic"`
	Revision int64           `json:"revision"`
	Reason   string          `json:"reason,omitempty"`  // of a delete
	Problem  *wire.Problem   `json:"problem,omitempty"` // of an unreadable value
}

// eventJSON returns the data of a Server-Sent Event.
func (w *watchWriter) eventJSON(event *statestore.Event) ([]byte, error) {
	missing := missingValue{Topic: event.Entry.Envelope.Topic, Revision: event.Entry.Revision}
	switch event.Kind {
	case statestore.EventPut:
		return w.entryJSON(&event.Entry)
	case statestore.EventDelete:
		missing.Reason = wire.EventReason(event)
		return jsontext.Marshal(missing)
	case wire.EventUnreadable:
		missing.Problem = new(w.problem(event.Cause))
		return jsontext.Marshal(missing)
	case statestore.EventSynced, statestore.EventReset:
		return []byte("{}"), nil
	default: // stale or problem
		return jsontext.Marshal(w.problem(event.Cause))
	}
}
