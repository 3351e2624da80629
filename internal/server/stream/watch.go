package stream

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// burstSize is how many bytes of a burst of events are gathered before they are sent.
const burstSize = 32 << 10

// watch sends a watch's events as FrameData. Its answer, which ends the watch, is empty.
func watch(c *call, dst []byte) ([]byte, error) {
	opts, err := wire.ReadWatchCall(c.body)
	if err != nil {
		return nil, err
	}
	opts.As = c.as
	source, err := c.caller.OpenStream(c.ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()

	out := &eventSender{call: c, source: source}
	for event, err := range source.Watch(opts) {
		if err == nil && !c.connection.acceptsDamaged && wire.IsDamaged(event) {
			err = event.Cause
		}
		if err != nil && !out.begun {
			return nil, err
		}
		if err != nil && source.ShouldReport(err) {
			out.sendEvent(&statestore.Event{Kind: wire.EventProblem, Cause: err})
		}
		if err != nil || !out.sendEvent(event) {
			break
		}
	}
	return dst, nil
}

// An eventSender sends a watch's events as fast as the client gives credit for them.
type eventSender struct {
	*call
	source  *caller.Stream
	begun   bool
	pending *bytes.Buffer // events that wait for more of their burst; nil while the watch is idle
}

// sendEvent sends an event, or keeps it if more events follow at once. It reports whether the
// watch can go on.
func (s *eventSender) sendEvent(event *statestore.Event) (ok bool) {
	if s.pending == nil {
		s.pending = scratch.Get()
	}
	data, err := s.connection.version.AppendEvent(s.pending.Bytes(), event, s.problem)
	scratch.Keep(s.pending, data)
	if err != nil {
		s.problem(err) // This logs the error. The client sees only that the watch ends.
		return false
	}
	if caller.MayBuffer(event) && len(data) < burstSize && s.begun {
		return true
	}
	s.begun = true
	s.source.HoldEvents(len(data))
	ok = s.sendData(data)
	scratch.Put(s.pending)
	s.pending = nil
	return ok
}

func (s *eventSender) sendData(data []byte) (ok bool) {
	for len(data) > 0 {
		stall := s.caller.Stall(s)
		size := s.window.take(s.source.Context(), min(len(data), wire.MaxFrameBody))
		stall.End()
		if size == 0 {
			return false
		}
		s.send(wire.FrameData, data[:size])
		data = data[size:]
	}
	return true
}

// Interrupt ends a watch whose client gives no credit, and leaves the connection open. It is part of budget.Client.
func (s *eventSender) Interrupt() { s.cancel() }

// A window counts the bytes of a watch for which the client has room. One goroutine takes
// from it, and another adds to it.
type window struct {
	size  atomic.Int64
	grown chan struct{} // holds a signal if credit has come since take last waited
}

func newWindow() *window {
	w := &window{grown: make(chan struct{}, 1)}
	w.size.Store(wire.WatchWindow)
	return w
}

func (w *window) add(size int64) {
	w.size.Add(size)
	select {
	case w.grown <- struct{}{}:
	default:
	}
}

// take waits for room, and takes up to wanted bytes of it. It returns 0 if ctx ends first, or if
// no credit comes for stallLimit. A credit of 0 bytes counts.
func (w *window) take(ctx context.Context, wanted int) int {
	for w.size.Load() <= 0 {
		select {
		case <-w.grown:
		case <-ctx.Done():
			return 0
		case <-time.After(stallLimit):
			return 0
		}
	}
	taken := min(int64(wanted), w.size.Load())
	w.size.Add(-taken)
	return int(taken)
}
