package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/jsontext"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// stallLimit is how long a watcher may take nothing before it is disconnected.
const stallLimit = time.Minute

func (a *api) watch(r *request) error {
	format, err := events.wanted(r)
	if err != nil {
		return err
	}
	// A browser reconnects to the same URL, so its header is newer than the query.
	opts := statestore.WatchOptions{Cursor: statestore.Cursor(cmp.Or(r.Header.Get("Last-Event-ID"), r.query.Get("cursor")))}
	if opts.Match, err = r.pattern(); err != nil {
		return err
	}
	s := &stream{api: a, request: r, format: format, control: http.NewResponseController(r.w)}
	if s.resolver, err = a.resolver(r); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(a.stopping, func() {
		cancel(errcode.Unavailable.Errorf("the server is stopping"))
		_ = s.control.SetWriteDeadline(time.Now().Add(time.Second)) // frees a write that is stuck
	})()

	for event, err := range a.store.Watch(ctx, opts) {
		if err == nil {
			err = s.resolve(ctx, &event)
		}
		switch {
		case r.status == 0 && err != nil:
			return err
		case r.status == 0 && event.Kind == statestore.EventStale:
			return event.Cause
		case err == nil && s.send(ctx, &event):
			continue
		case err != nil && ctx.Err() == nil && errcode.Of(err) != errcode.Unavailable: // resuming would not help
			s.send(ctx, &statestore.Event{Kind: wire.EventProblem, Cause: err})
		}
		break
	}
	return nil
}

// A stream is the answer to one watch.
type stream struct {
	*api
	*request
	format   wire.Format
	control  *http.ResponseController
	resolver *statestore.Resolver
	extended time.Time // when the write deadline last was
}

// resolve applies ?as=. A value that does not resolve is told of, not skipped.
func (s *stream) resolve(ctx context.Context, e *statestore.Event) error {
	if e.Kind != statestore.EventPut {
		return nil
	}
	err := s.resolver.Resolve(ctx, &e.Entry)
	if err == nil || errcode.Of(err).Status >= http.StatusInternalServerError {
		return err
	}
	e.Kind, e.Cause = wire.EventUnreadable, err
	return nil
}

// send reports whether the stream goes on.
func (s *stream) send(ctx context.Context, e *statestore.Event) bool {
	if s.status == 0 {
		h := s.w.Header()
		h.Set("Content-Type", s.format.MediaType)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Accel-Buffering", "no") // asks nginx not to hold events back
		s.status = http.StatusOK
		s.w.WriteHeader(s.status)
	}
	encode := s.serverSentEvent
	if s.format == wire.Binary {
		encode = func(_ context.Context, e *statestore.Event) ([]byte, error) {
			return wire.AppendEvent(nil, e, s.describer(s.request, false))
		}
	}
	data, err := encode(ctx, e)
	if err != nil {
		s.problem(s.request, err, false) // logs it
		return false
	}
	if now := time.Now(); now.Sub(s.extended) > time.Second && ctx.Err() == nil {
		s.extended = now
		_ = s.control.SetWriteDeadline(now.Add(stallLimit)) // A writer without deadlines has none to extend.
	}
	if _, err = s.w.Write(data); err == nil && !e.More {
		err = s.control.Flush()
	}
	return err == nil && s.Method != http.MethodHead
}

// A removal is the data of a delete, and of an unreadable put.
type removal struct {
	Topic    topicpath.Topic `json:"topic"`
	Revision int64           `json:"revision"`
	Reason   string          `json:"reason,omitempty"`
	Problem  *wire.Problem   `json:"problem,omitempty"`
}

func (s *stream) serverSentEvent(ctx context.Context, e *statestore.Event) (_ []byte, err error) {
	id, data := "", []byte("{}")
	about := removal{Topic: e.Entry.Envelope.Topic, Revision: e.Entry.Revision}
	switch e.Kind {
	case statestore.EventHeartbeat:
		return []byte(": heartbeat\n\n"), nil
	case statestore.EventCheckpoint: // moves a browser's last id, and raises no event
		return fmt.Appendf(nil, "id: %s\n\n", e.Cursor), nil
	case statestore.EventSynced:
		id = "id: " + string(e.Cursor) + "\n"
	case statestore.EventReset:
		id = "id:\n" // the last one must not be resumed from
	case statestore.EventPut:
		data, err = s.entryJSON(ctx, &e.Entry, true)
	case statestore.EventDelete:
		if about.Reason = "deleted"; e.Expired {
			about.Reason = "expired"
		}
		data, err = jsontext.Marshal(about)
	case wire.EventUnreadable:
		about.Problem = new(s.problem(s.request, e.Cause, false))
		data, err = jsontext.Marshal(about)
	default:
		data, err = jsontext.Marshal(s.problem(s.request, e.Cause, false))
	}
	return fmt.Appendf(nil, "event: %s\n%sdata: %s\n\n", e.Kind, id, data), err
}
