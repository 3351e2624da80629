package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const (
	firstReconnectDelay   = 20 * time.Millisecond
	longestReconnectDelay = 2 * time.Second
	watchBufferSize       = 32 << 10
)

// Watch yields the values that match, and then their changes; see
// [statestore.Store.Watch]. When its connection fails or falls silent, it yields
// EventStale, reconnects, and goes on with nothing skipped or repeated.
//
// If a proxy refuses the cursor as too long, the watch starts over with EventReset.
//
// It ends when the loop is left. It also ends, with an error, when ctx ends or when
// the server refuses the watch for a reason that reconnecting would not mend.
func (c *Client) Watch(ctx context.Context, opts statestore.WatchOptions) iter.Seq2[statestore.Event, error] {
	return func(yield func(statestore.Event, error) bool) {
		w := &watch{
			client: c,
			match:  opts.Match,
			as:     opts.As,
			where:  opts.Where,
			cursor: opts.Cursor,
			yield:  yield,
			delay:  backoff.Delay{First: firstReconnectDelay, Longest: longestReconnectDelay},
		}
		if opts.Cursor == "" {
			w.clearView()
		}
		if err := w.run(ctx); !errors.Is(err, errStopped) {
			yield(statestore.Event{}, err)
		}
	}
}

// errStopped means that the caller has left its loop, so nothing more may be yielded.
var errStopped = errors.New("the watcher has stopped")

// A watch joins successive connections into one sequence of events.
//
// A new connection resumes at the latest cursor, so the server sends the changes
// since that cursor again. The watch remembers which of them it has yielded:
//
//	connection 1 sends: checkpoint C, put A@5, put B@6, and breaks
//	connection 2 sends: put A@5, put B@6, put A@7, synced     (resumed at C)
//	the caller sees:    checkpoint C, put A@5, put B@6, stale, put A@7, synced
//
// If connection 2 reached "synced" without B@6, storage would have lost that change,
// as in a failover. The watch would then drop its cursor and start over with a reset.
type watch struct {
	client *Client
	match  topicpath.Pattern
	as     string
	where  string
	yield  func(statestore.Event, error) bool
	delay  backoff.Delay
	// advanced is set for each event that is read, and cleared by the persistent connection. It
	// tells a slow caller from a stuck one, which the rare reads that fill a buffer cannot.
	advanced atomic.Bool

	cursor statestore.Cursor // the latest; "" until the current values have all come
	stale  bool              // EventStale has been yielded, and no EventSynced since
	// cursorRefused is true from when a proxy has refused the cursor until the next EventReset.
	cursorRefused bool

	// snapshot lists the current values that have been yielded while there is no
	// cursor. The first cursor tells which of them a resumed stream would repeat.
	snapshot []change
	// yielded has each topic's highest revision that was yielded since the last checkpoint.
	yielded map[topicpath.Topic]int64
	// awaited is the part of yielded that this connection has yet to repeat.
	awaited map[topicpath.Topic]int64
	// view is nil unless the watch has a filter.
	view filteredView
}

type change struct {
	topic    topicpath.Topic
	revision int64
}

// run connects again and again, and returns why it stopped doing so.
func (w *watch) run(ctx context.Context) error {
	for {
		err := w.followConnection(ctx)
		code := errcode.Of(err)
		switch {
		case errors.Is(err, errStopped):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case code == errcode.TooLarge && w.cursor != "":
			w.cursor = ""
			w.cursorRefused = true
		case code != errcode.Unavailable && code != errcode.Overloaded:
			return err
		}
		if err := w.handle(statestore.Event{Kind: statestore.EventStale, Cause: err}); err != nil {
			return err
		}
		w.delay.Sleep(ctx)
	}
}

// open starts the watch at its cursor, on the persistent connection if it can.
func (w *watch) open(ctx context.Context) (io.ReadCloser, error) {
	// A frame has room for the cursor's long form, which servers of every release understand.
	long := statestore.Cursor(cursor.Lengthen(string(w.cursor)))
	opts := statestore.WatchOptions{Match: w.match, Where: w.where, Cursor: long}
	asked := call{kind: wire.FrameWatch, body: wire.AppendWatchCall(nil, opts), as: w.as}.frame()
	if conn := w.client.connectionFor(ctx, asked.Body); conn != nil {
		body, err := conn.openWatch(ctx, asked, &w.advanced)
		if !errors.Is(err, errNotStarted) {
			return body, err
		}
	}
	short := cursor.Shorten(string(w.cursor))
	body, err := w.openOverHTTP(ctx, short)
	if errors.Is(err, errcode.InvalidRequest) && short != string(long) {
		return w.openOverHTTP(ctx, string(long)) // An older server knows only this form.
	}
	return body, err
}

func (w *watch) openOverHTTP(ctx context.Context, from string) (io.ReadCloser, error) {
	get := request{
		method: http.MethodGet,
		path:   "/v1/watch",
		query:  url.Values{"match": {w.match.String()}, "where": {w.where}, "cursor": {from}},
		header: accept(wire.Binary),
	}
	get.header.Set(wire.AcceptDamagedHeader, "true")
	wire.WriteAs(get.query, get.header, w.as)
	return w.client.overHTTP(get)(ctx)
}

// followConnection handles the events of one connection, and returns why it ended.
func (w *watch) followConnection(ctx context.Context) error {
	body, err := openStream(ctx, w.open, w.client.watchSilence)
	if err != nil {
		return err
	}
	defer body.close()

	w.awaited = maps.Clone(w.yielded)
	maps.DeleteFunc(w.awaited, w.cursor.Covers)
	// Without a cursor the current values come anew, and some that were yielded may be gone.
	mustReset := w.cursorRefused || w.cursor == "" && len(w.yielded)+len(w.snapshot) > 0

	events := bufio.NewReaderSize(body, watchBufferSize)
	for {
		event, err := wire.ReadEvent(events)
		if err != nil {
			//nolint:errorlint // Whatever code the cause has, the watch can resume.
			return unavailable(fmt.Errorf("the watch broke off: %v", body.explain(err)))
		}
		w.advanced.Store(true)
		if mustReset { // Only now, so that the caller keeps its values until the server answers.
			mustReset = false
			w.cursorRefused = false
			if err := w.handle(statestore.Event{Kind: statestore.EventReset}); err != nil {
				return err
			}
		}
		if err := w.handle(event); err != nil {
			return err
		}
	}
}

// handle yields an event, unless it is a repeat. An error ends the connection.
func (w *watch) handle(e statestore.Event) error {
	switch e.Kind {
	case statestore.EventPut, statestore.EventDelete, statestore.EventUnreadable:
		isNew := w.recordChange(change{topic: e.Entry.Envelope.Topic, revision: e.Entry.Revision})
		if !isNew {
			return nil
		}
		// Once synced, every event goes through, because any of them may end a run.
		if isNeedless := w.view.apply(&e); isNeedless && w.stale {
			return nil
		}
	case statestore.EventCheckpoint, statestore.EventReset:
		w.cursor = e.Cursor // A reset has none.
		w.snapshot, w.yielded, w.awaited = nil, nil, nil
		if e.Kind == statestore.EventReset {
			w.clearView()
		}
	case statestore.EventSynced:
		if err := w.recordSynced(e.Cursor); err != nil {
			return err
		}
	case statestore.EventStale:
		if w.stale {
			return nil
		}
		w.stale = true
	case wire.EventProblem:
		return streamError(e.Cause)
	}
	if !w.yield(e, nil) {
		return errStopped
	}
	return nil
}

// recordChange notes a put or delete, and reports whether the caller has yet to see it.
func (w *watch) recordChange(c change) (isNew bool) {
	if !c.topic.IsValid() { // An older server does not name the topic whose value it cannot resolve.
		return true
	}
	if w.cursor == "" {
		w.snapshot = append(w.snapshot, c)
		return true
	}
	if c.revision == w.awaited[c.topic] {
		delete(w.awaited, c.topic)
	}
	if c.revision <= w.yielded[c.topic] {
		return false
	}
	w.markYielded(c)
	return true
}

func (w *watch) markYielded(c change) {
	if w.yielded == nil {
		w.yielded = map[topicpath.Topic]int64{}
	}
	w.yielded[c.topic] = c.revision
}

// recordSynced notes that the connection has caught up. It fails, and drops the
// cursor, if the connection has not repeated every change that it should have.
func (w *watch) recordSynced(reached statestore.Cursor) error {
	if len(w.awaited) > 0 {
		w.cursor = ""
		return errcode.Unavailable.Errorf("storage has lost changes that this watch has seen")
	}
	for _, c := range w.snapshot {
		if !reached.Covers(c.topic, c.revision) {
			w.markYielded(c)
		}
	}
	w.snapshot = nil
	w.cursor = reached
	w.stale = false
	w.delay.Reset()
	return nil
}

// streamError returns the error for a problem with which the server has ended a watch.
func streamError(cause error) error {
	switch {
	case cause == nil:
		return errcode.Internal
	case errors.Is(cause, errcode.Unauthenticated):
		// The token has expired. The HTTP client may have a newer one, so the watch reconnects.
		return errcode.Unavailable.Errorf("%v", cause)
	}
	return cause
}
