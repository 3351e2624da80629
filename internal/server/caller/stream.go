package caller

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// streamPercent is the share of a server's connections that streams may take. The rest stay
// free for short requests.
const streamPercent = 90

var (
	errStopping       = errcode.Unavailable.Errorf("the server is stopping")
	errTooManyStreams = errcode.Overloaded.Errorf(
		"the server has as many streams as it takes; try again shortly, or raise --max-connections")
	// errRequestEnded may still reach a client whose connection is being closed. That client must try again.
	errRequestEnded = errcode.Unavailable.Errorf("the request has ended")
	errWatcherLeft  = errors.New("the watcher has stopped")
)

// A Stream makes the calls that can last long: watches, exports, and waits for messages or
// events. A server admits only so many streams. A stream ends when its client leaves, its
// token expires or is revoked, or the server stops.
type Stream struct {
	caller     *Caller
	requestCtx context.Context // ends only when the client leaves
	ctx        context.Context // ends for any of the three reasons

	releaseToken, releaseServer func()
	hasPlace                    bool // whether it counts against the limit on streams

	pageRoom int // the bytes that a watch's page holds for encoding the current event
}

// OpenStream admits a stream, or returns an error that matches errcode.Overloaded. ctx must
// end when the client leaves. Close the stream before the request's End.
func (c *Caller) OpenStream(ctx context.Context) (*Stream, error) {
	if !c.authenticated {
		return nil, errNotAuthenticated
	}
	g := c.gateway
	maxStreams := int64(g.access.MaxConnections) * streamPercent / 100
	if g.streams.Add(1) > maxStreams {
		g.streams.Add(-1)
		return nil, errTooManyStreams
	}
	s := c.newStream(ctx)
	s.hasPlace = true
	return s, nil
}

// OpenSharedStream is OpenStream for a stream that takes no place of its own. The front end must hold
// another stream open for it, which makes no calls.
func (c *Caller) OpenSharedStream(ctx context.Context) (*Stream, error) {
	if !c.authenticated {
		return nil, errNotAuthenticated
	}
	return c.newStream(ctx), nil
}

func (c *Caller) newStream(ctx context.Context) *Stream {
	c.streamed = true
	s := &Stream{caller: c, requestCtx: ctx, releaseToken: func() {}}
	if c.credential != nil {
		ctx, s.releaseToken = c.credential.whileValid(ctx)
	}
	ctx = budget.WithClaim(ctx, c.answerClaim())
	s.ctx, s.releaseServer = endWith(ctx, c.gateway.stopping, errStopping)
	return s
}

// Close ends the stream, and frees its place. Call it once.
func (s *Stream) Close() {
	s.releaseServer()
	s.releaseToken()
	if s.hasPlace {
		s.caller.gateway.streams.Add(-1)
	}
}

// Context returns a context that ends with the stream. Its cause says why the stream ended.
func (s *Stream) Context() context.Context { return s.ctx }

// ShouldReport reports whether to tell the client of an error that has ended the stream. It is
// false if the client has left, and if the client only needs to connect again.
func (s *Stream) ShouldReport(err error) bool {
	return s.requestCtx.Err() == nil && errcode.Of(err) != errcode.Unavailable
}

// Watch is [statestore.Store.Watch]. If storage cannot be reached when the watch starts, the
// watch fails instead of starting stale.
//
// Each event is valid only until the next one. An error comes last, with a nil event.
func (s *Stream) Watch(opts statestore.WatchOptions) iter.Seq2[*statestore.Event, error] {
	return func(yield func(*statestore.Event, error) bool) {
		store, err := s.caller.forReading(s.ctx, ReadValues)
		if err != nil {
			yield(nil, err)
			return
		}
		watchers := s.caller.gateway.metrics.Watchers
		watchers.Inc()
		defer watchers.Dec()

		var event statestore.Event // One variable serves all events, to save an allocation for each.
		started := false
		inRun := false // whether the last event had More set
		sendHeartbeat := func() error {
			// The heartbeat must not end a transaction's run of events.
			if !yield(&statestore.Event{Kind: statestore.EventHeartbeat, More: inRun}, nil) {
				return errWatcherLeft
			}
			return nil
		}
		for event, err = range store.Watch(s.ctx, opts) {
			switch {
			case s.requestCtx.Err() != nil:
				err = errRequestEnded
			case s.ctx.Err() != nil:
				err = context.Cause(s.ctx)
			case err == nil && event.Kind == statestore.EventStale && !started:
				err = event.Cause
			case err == nil && event.Kind == statestore.EventPut:
				err = s.preparePut(&event, sendHeartbeat)
			}
			if err != nil {
				if !errors.Is(err, errWatcherLeft) {
					yield(nil, err)
				}
				return
			}
			if !yield(&event, nil) {
				return
			}
			started = true
			inRun = event.More
			event = statestore.Event{} // An idle watch must not keep its last value.
			s.caller.answerClaim().Release()
			s.pageRoom = 0
		}
	}
}

// preparePut makes room in the memory budget for the front end to encode a put event.
// While it waits for room, it calls stillWaiting every budget.MaxWait.
func (s *Stream) preparePut(event *statestore.Event, stillWaiting func() error) error {
	claim := s.caller.answerClaim()
	s.pageRoom = claim.HeldByOthers() / budget.PageCopies
	err := claim.AwaitValue(s.ctx, len(event.Entry.Envelope.Payload), stillWaiting)
	if err == nil || errors.Is(err, errWatcherLeft) {
		return err
	}
	return context.Cause(s.ctx)
}

// HoldEvents holds the encoded form of a watch's events in the memory budget, until the watch's next event.
// Call it just before sending them.
func (s *Stream) HoldEvents(size int) { s.caller.answerClaim().ForceHold(max(size-s.pageRoom, 0)) }

// Receive is [statestore.Store.Receive]. If the token ends during the wait, Receive returns no
// messages rather than an error, so that a worker simply asks again with a newer token.
func (s *Stream) Receive(subscription string, opts statestore.ReceiveOptions) ([]statestore.Message, error) {
	store, err := s.caller.forWriting(s.ctx, WorkSubscriptions)
	if err != nil {
		return nil, err
	}
	messages, err := store.Receive(s.ctx, subscription, opts)
	cause := context.Cause(s.ctx)
	switch {
	case err == nil || errors.Is(cause, errcode.Unauthenticated):
		return messages, nil
	case cause != nil:
		return nil, cause
	}
	return nil, err
}

// Events is [schemareg.Registry.Events], and may wait for the next event.
func (s *Stream) Events(opts schemareg.EventOptions) (schemareg.EventPage, error) {
	store, err := s.caller.forReading(s.ctx, ReadRegistry)
	if err != nil {
		return schemareg.EventPage{}, err
	}
	page, err := store.Registry().Events(s.ctx, opts)
	if cause := context.Cause(s.ctx); cause != nil {
		return schemareg.EventPage{}, cause
	}
	return page, err
}

// Export writes a backup of the caller's tenant, and of no other. See [statestore.Store.Export].
func (s *Stream) Export(w io.Writer) error {
	store, err := s.caller.forReading(s.ctx, ExportTenant)
	if err != nil {
		return err
	}
	if err := s.caller.answerClaim().AwaitHold(s.ctx, s.caller.gateway.budget.PageCost(scan.BulkBytes)); err != nil {
		return err
	}
	_, err = store.Export(s.ctx, w, statestore.ExportOptions{})
	return err
}

// MayBuffer reports whether a front end may keep a watch's event, to send it together with the next one.
func MayBuffer(event *statestore.Event) bool {
	return event.More && event.Kind != statestore.EventHeartbeat
}
