package tenant

import (
	"context"
	"sync"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// turns has a line for each topic whose turn some call has or waits for. The zero value is ready to use.
type turns struct {
	mu    sync.Mutex
	lines map[topicpath.Topic]*turnLine
}

type turnLine struct {
	taken chan struct{} // has an element while a call has the turn
	calls int           // that have the turn or wait for it
}

// TakeTurn waits until the earlier calls for a topic have ended their turns, or until ctx ends.
// It binds only this process, so it can spare writers a race but cannot replace a guard.
func (t *Tenant) TakeTurn(ctx context.Context, topic topicpath.Topic) (endTurn func(), err error) {
	line := t.turns.join(topic)
	select {
	case line.taken <- struct{}{}:
		return func() {
			<-line.taken
			t.turns.leave(topic, line)
		}, nil
	case <-ctx.Done():
		t.turns.leave(topic, line)
		return nil, errcode.Unavailable.Errorf("waiting for an earlier write to %s: %w", topic, ctx.Err())
	}
}

func (ts *turns) join(topic topicpath.Topic) *turnLine {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.lines == nil {
		ts.lines = map[topicpath.Topic]*turnLine{}
	}
	line := ts.lines[topic]
	if line == nil {
		line = &turnLine{taken: make(chan struct{}, 1)}
		ts.lines[topic] = line
	}
	line.calls++
	return line
}

func (ts *turns) leave(topic topicpath.Topic, line *turnLine) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	line.calls--
	if line.calls == 0 {
		delete(ts.lines, topic)
	}
}
