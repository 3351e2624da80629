package mqtt

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/topicpath"
)

// outboxSize is how many bytes of a burst of messages are gathered into one write.
const outboxSize = 32 << 10

// An outbox holds the messages of a subscription that have been encoded, and not yet sent.
type outbox struct {
	packets  []byte
	messages int               // how many values and deletes that is
	needIDs  []int             // where each packet of QoS 1 starts
	deleted  []topicpath.Topic // the topics of the deletes
}

// addMessage puts a message in the outbox. After an error the outbox is as it was.
func (s *subscription) addMessage(message packet.Message, isCurrentValue bool) error {
	if !packet.IsSafeText(message.Topic) {
		return errUnsafeTopic
	}
	opts := s.options.Load()
	p := packet.Publish{Message: message, QoS: opts.QoS, Retain: isCurrentValue || opts.RetainAsPublished}
	p.Properties.SubscriptionID = opts.subscriptionID

	out := &s.outbox
	start := len(out.packets)
	packets := packet.AppendPublish(out.packets, s.connection.version, &p)
	if size, limit := len(packets)-start, s.connection.maxPacket; size > limit {
		return errcode.TooLarge.Errorf("the message has %d bytes and the client's limit is %d", size, limit)
	}
	out.packets = packets
	out.messages++
	if p.QoS > 0 {
		out.needIDs = append(out.needIDs, start)
	}
	return nil
}

// flush sends the outbox, as fast as the client reads and acknowledges. Meanwhile the watch waits, which holds
// up no other watch and no writer.
func (s *subscription) flush() error {
	c := s.connection
	out := &s.outbox
	s.stream.HoldEvents(len(out.packets))
	if !s.hasStarted {
		s.hasStarted = true
		s.started <- nil
		select {
		case <-s.acknowledged:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}

	sent := 0
	for _, start := range out.needIDs {
		if !c.window.places.TryAcquire(1) {
			c.sendFor(&s.caller, out.packets[sent:start]) // The client can acknowledge only what it has.
			sent = start
			if err := s.awaitPlace(); err != nil {
				return err
			}
		}
		packet.SetPublishID(out.packets[start:], c.window.nextID())
	}
	c.sendFor(&s.caller, out.packets[sent:])
	c.server.metrics.Sent.Add(float64(out.messages))
	*out = outbox{} // An idle subscription keeps no buffer.
	return nil
}

// awaitPlace takes a place in the connection's window, once the client has acknowledged a message.
func (s *subscription) awaitPlace() error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, stallLimit, errTooSlow)
	defer cancel()
	defer s.caller.Stall(s.connection).End()
	if s.connection.window.places.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// A window keeps the QoS 1 messages that a client has not acknowledged within its Receive Maximum.
// It keeps only their identifiers, because no message is ever sent again. It is safe for concurrent use.
type window struct {
	places *semaphore.Weighted

	mu     sync.Mutex
	inUse  idSet
	lastID uint16
}

func newWindow(size int64) *window { return &window{places: semaphore.NewWeighted(size)} }

// nextID returns a free packet identifier. The caller must have taken a place, so that one is free.
func (w *window) nextID() uint16 {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		w.lastID++
		if w.lastID != 0 && w.inUse.add(w.lastID) {
			return w.lastID
		}
	}
}

// release frees the place of a message. It ignores an identifier that is not in use.
func (w *window) release(id uint16) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inUse.remove(id) {
		w.places.Release(1)
	}
}

// An idSet is a set of packet identifiers. It has one bit for each, so that a client cannot make it large.
// The zero value is empty.
type idSet struct {
	words map[uint16]uint64 // by id / 64
}

func (s *idSet) add(id uint16) (isNew bool) {
	if s.words == nil {
		s.words = map[uint16]uint64{}
	}
	before := s.words[id/64]
	s.words[id/64] = before | 1<<(id%64)
	return before&(1<<(id%64)) == 0
}

func (s *idSet) remove(id uint16) (existed bool) {
	before := s.words[id/64]
	after := before &^ (1 << (id % 64))
	if after == 0 {
		delete(s.words, id/64)
	} else {
		s.words[id/64] = after
	}
	return after != before
}
