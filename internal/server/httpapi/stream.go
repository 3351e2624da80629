package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/server/caller"
)

const (
	// stallLimit is how long a stream's client may read nothing before it is disconnected.
	stallLimit = time.Minute
	// deadlineStep is how often the write deadline is moved on. Moving it for every write would cost more.
	deadlineStep = time.Second
	// lastWriteLimit is how long a stream that has ended may take to say why.
	lastWriteLimit = time.Second
)

// sseHeartbeat is a comment in Server-Sent Events, which clients ignore.
const sseHeartbeat = ": heartbeat\n\n"

// errHeadOnly stops a stream that answers a HEAD request, once the headers have been sent.
var errHeadOnly = errors.New("the request asks for the headers only")

// A stream is the HTTP side of a caller.Stream: an answer that is written piece by piece.
type stream struct {
	*request
	source    *caller.Stream
	mediaType string

	control         *http.ResponseController
	deadlineMovedAt time.Time

	// When the source ends, another goroutine shortens the write deadline, to free a write that
	// is stuck. cancelInterrupt prevents that. interrupted is closed once it has happened.
	cancelInterrupt func() bool
	interrupted     chan struct{}
}

// openStream admits a stream. It sends nothing yet, so the handler can still return an error,
// or answer in one piece. The handler must close the stream.
func (r *request) openStream(mediaType string) (*stream, error) {
	source, err := r.caller.OpenStream(r.Context())
	if err != nil {
		return nil, err
	}
	s := &stream{
		request:     r,
		source:      source,
		mediaType:   mediaType,
		control:     http.NewResponseController(r.w),
		interrupted: make(chan struct{}),
	}
	s.cancelInterrupt = context.AfterFunc(source.Context(), func() {
		defer close(s.interrupted)
		s.setWriteDeadline(time.Now().Add(lastWriteLimit))
	})
	return s, nil
}

func (s *stream) close() {
	if !s.cancelInterrupt() {
		<-s.interrupted // Nothing may touch the ResponseWriter after the handler has returned.
	}
	s.source.Close()
}

func (s *stream) setWriteDeadline(deadline time.Time) {
	_ = s.control.SetWriteDeadline(deadline) // It fails only for a writer that has no deadlines.
}

// Write adds data to the answer, and may keep it in a buffer. The first call sends the status
// 200 and the headers. After an error, the stream cannot go on.
func (s *stream) Write(data []byte) (int, error) {
	if !s.answerBegun() {
		header := s.w.Header()
		header.Set("Content-Type", s.mediaType)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Accel-Buffering", "no") // asks nginx not to hold events back
		s.sendStatus(http.StatusOK)
	}
	now := time.Now()
	if now.Sub(s.deadlineMovedAt) > deadlineStep && s.source.Context().Err() == nil {
		s.deadlineMovedAt = now
		s.setWriteDeadline(now.Add(stallLimit))
	}
	if s.Method == http.MethodHead {
		return 0, errHeadOnly
	}
	return s.write(data)
}

// writeNow is Write, and then sends all that is buffered to the client.
func (s *stream) writeNow(data []byte) error {
	if _, err := s.Write(data); err != nil {
		return err
	}
	defer s.caller.Stall(s.request).End()
	return s.control.Flush()
}
