package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Watch yields the values that match and then their changes; see
// [statestore.Store.Watch]. When its connection fails or falls silent, it yields
// EventStale, reconnects, and goes on with nothing skipped or repeated.
func (c *Client) Watch(ctx context.Context, opts statestore.WatchOptions) iter.Seq2[statestore.Event, error] {
	return func(yield func(statestore.Event, error) bool) {
		w := &watch{client: c, opts: opts, yield: yield, delay: backoff.Delay{First: 20 * time.Millisecond, Longest: 2 * time.Second}}
		if err := w.run(ctx); !errors.Is(err, errStopped) {
			yield(statestore.Event{}, err)
		}
	}
}

var errStopped = errors.New("the watcher has stopped")

type watch struct {
	client *Client
	opts   statestore.WatchOptions // with the latest cursor
	yield  func(statestore.Event, error) bool
	delay  backoff.Delay
	stale  bool
	// delivered has the revisions yielded since the last checkpoint, which a
	// resumed stream sends again.
	delivered map[topicpath.Topic]int64
	// snapshot has those of the current values, until EventSynced says which of them
	// can come again. It is nil after that.
	snapshot []delivery
	// owed is those that this connection has yet to send again. If one never
	// comes, storage has lost it, though the cursor before it is still good.
	owed map[topicpath.Topic]int64
}

type delivery struct {
	topic    topicpath.Topic
	revision int64
}

func (w *watch) run(ctx context.Context) error {
	for {
		err := w.connect(ctx)
		switch code := errcode.Of(err); {
		case errors.Is(err, errStopped):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case code != errcode.Unavailable && code != errcode.Overloaded:
			return err
		}
		if err := w.handle(statestore.Event{Kind: statestore.EventStale, Cause: err}); err != nil {
			return err
		}
		w.delay.Sleep(ctx)
	}
}

// connect follows one connection until it fails.
func (w *watch) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := w.client.silence
	alarm := time.AfterFunc(silence, func() { cancel(fmt.Errorf("it has been silent for %s", silence)) })
	defer alarm.Stop()

	get := call{method: http.MethodGet, path: "/v1/watch", header: accept(wire.Binary), query: url.Values{
		"match": {w.opts.Match.String()}, "cursor": {string(w.opts.Cursor)},
	}}
	resp, err := w.client.open(ctx, get)
	if err != nil {
		return err
	}
	defer resp.Body.Close() //nolint:errcheck // Nothing more is wanted of it.
	alarm.Stop()

	// Without a cursor the values come anew, and some of those yielded may be gone.
	mustReset := w.opts.Cursor == "" && len(w.delivered)+len(w.snapshot) > 0
	w.owed = maps.Clone(w.delivered)
	maps.DeleteFunc(w.owed, w.opts.Cursor.Covers)
	for body := bufio.NewReaderSize(alarmedReader{resp.Body, alarm, silence}, 32<<10); ; mustReset = false {
		event, err := wire.ReadEvent(body)
		if err != nil {
			return get.lost(fmt.Errorf("the watch broke off: %v", cmp.Or(context.Cause(ctx), err))) //nolint:errorlint // Whatever it was, the watch can resume.
		}
		if mustReset {
			err = w.handle(statestore.Event{Kind: statestore.EventReset})
		}
		if err == nil {
			err = w.handle(event)
		}
		if err != nil {
			return err
		}
	}
}

// An alarmedReader runs its alarm only while it waits, so that a slow caller
// does not pass for a silent server.
type alarmedReader struct {
	io.Reader
	alarm *time.Timer
	limit time.Duration
}

func (r alarmedReader) Read(p []byte) (int, error) {
	r.alarm.Reset(r.limit)
	defer r.alarm.Stop()
	return r.Reader.Read(p)
}

func (w *watch) handle(e statestore.Event) error {
	switch topic := e.Entry.Envelope.Topic; e.Kind {
	case statestore.EventPut, statestore.EventDelete:
		if w.opts.Cursor == "" {
			w.snapshot = append(w.snapshot, delivery{topic, e.Entry.Revision})
			break
		}
		if e.Entry.Revision == w.owed[topic] {
			delete(w.owed, topic)
		}
		if e.Entry.Revision <= w.delivered[topic] {
			return nil
		}
		w.note(topic, e.Entry.Revision)
	case statestore.EventCheckpoint, statestore.EventReset:
		w.opts.Cursor, w.delivered, w.owed, w.snapshot = e.Cursor, nil, nil, nil
	case statestore.EventSynced:
		if len(w.owed) > 0 {
			w.opts.Cursor = ""
			return errcode.Unavailable.Errorf("storage has lost changes that this watch has seen")
		}
		for _, d := range w.snapshot {
			if !e.Cursor.Covers(d.topic, d.revision) {
				w.note(d.topic, d.revision)
			}
		}
		w.opts.Cursor, w.stale, w.snapshot = e.Cursor, false, nil
		w.delay.Reset()
	case statestore.EventStale:
		if w.stale {
			return nil
		}
		w.stale = true
	case wire.EventProblem:
		if errors.Is(e.Cause, errcode.Unauthenticated) { // The next request may have a newer token.
			return errcode.Unavailable.Errorf("%v", e.Cause)
		}
		return cmp.Or(e.Cause, error(errcode.Internal))
	}
	if !w.yield(e, nil) {
		return errStopped
	}
	return nil
}

func (w *watch) note(topic topicpath.Topic, revision int64) {
	if w.delivered == nil {
		w.delivered = map[topicpath.Topic]int64{}
	}
	w.delivered[topic] = revision
}
