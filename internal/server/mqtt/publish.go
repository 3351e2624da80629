package mqtt

import (
	"context"
	"encoding/binary"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
)

const (
	// queueBytes and queueLength bound the publishes that a connection has read and not yet answered.
	// A publish that is larger than queueBytes has the queue to itself.
	queueBytes  = budget.SmallSize
	queueLength = 256
	// maxIdleCommitters is how many goroutines of a server wait for a connection with queued publishes.
	maxIdleCommitters = 128
)

// A publishQueue holds the packets that a connection answers in order. Those that arrive during one commit
// form the next batch, so a lone publish never waits, and a stream of them shares its trips to storage.
type publishQueue struct {
	room      *semaphore.Weighted // of queueBytes
	allowance budget.Allowance

	mu           sync.Mutex
	waiting      []*request
	hasCommitter bool

	// Only the committer uses these.
	unreleased idSet // the QoS 2 publishes that have been taken, and whose PUBREL has not come
	hasFailed  bool  // A publish was left unanswered, so no later one may be written or answered.
}

func newPublishQueue() publishQueue { return publishQueue{room: semaphore.NewWeighted(queueBytes)} }

// drain waits until every queued packet has been answered. Only the reading goroutine may call it.
func (q *publishQueue) drain() {
	_ = q.room.Acquire(context.Background(), queueBytes) // It fails only when its context ends.
	q.room.Release(queueBytes)
}

// A request is a PUBLISH or a PUBREL in the queue.
type request struct {
	room     int64 // how much of the queue it takes
	isPubrel bool
	publish  packet.Publish // Of a PUBREL, it has only the ID.
	caller   caller.Caller  // not for a PUBREL
	err      error          // why the publish was not stored

	// For QoS 2:
	wasUnreleased bool     // The packet identifier awaited its PUBREL when this packet came.
	repeats       *request // the publish with that identifier, if it is in the same batch
}

// reserve waits until the queue has room for a packet. Meanwhile the socket is not read, which slows the client.
func (c *connection) reserve(length int) (*request, error) {
	r := &request{room: int64(min(max(length, queueBytes/queueLength), queueBytes))}
	if c.queue.room.TryAcquire(r.room) {
		return r, nil
	}
	if c.queue.room.Acquire(c.ctx, r.room) != nil {
		return nil, context.Cause(c.ctx)
	}
	_ = c.expectWithin(c.maxSilence) // The wait was not the client's silence. The next header notices an end.
	return r, nil
}

// readPublish reads a PUBLISH, and queues it.
func (c *connection) readPublish(header packet.Header) error {
	r, err := c.reserve(header.Length)
	if err != nil {
		return err
	}
	r.caller = c.server.gateway.Begin(c.ctx, c.server.publishes, method, "PUBLISH")
	if err := c.readInto(r, header); err != nil {
		r.caller.End(c.refuse(&r.caller, "publish", "", err).Status)
		c.queue.room.Release(r.room)
		return err
	}
	c.enqueue(r)
	return nil
}

// readInto reads the body of a PUBLISH. An error ends the connection.
func (c *connection) readInto(r *request, header packet.Header) error {
	if err := r.caller.HoldBody(&c.queue.allowance, 0); err != nil {
		return err
	}
	var body []byte
	var err error
	const tooLarge = "the PUBLISH has %d bytes and the limit is %d"
	switch size, limit := header.PacketSize(), c.server.maxPublish; {
	case size <= limit:
		body, err = c.readBody(&r.caller, header.Length)
	case c.version == packet.V5: // The CONNACK has told the client the limit.
		err = packet.Errorf(packet.PacketTooLarge, tooLarge, size, limit)
	default: // A client that was disconnected would send the packet again, for ever.
		r.err = errcode.TooLarge.Errorf(tooLarge, size, limit)
		body, err = c.skipPayload(header.Length)
	}
	if err != nil {
		return err
	}
	r.publish, err = packet.ParsePublish(c.version, header.Flags, body)
	return err
}

// skipPayload returns the start of a PUBLISH's body, with the topic and the packet identifier, and drops the rest.
func (c *connection) skipPayload(length int) ([]byte, error) {
	const topicLengthSize, idSize = 2, 2
	topicLength, err := c.in.Peek(topicLengthSize)
	if err != nil {
		return nil, readFailure(err)
	}
	start := make([]byte, min(length, topicLengthSize+int(binary.BigEndian.Uint16(topicLength))+idSize))
	if _, err := io.ReadFull(c.in, start); err != nil {
		return nil, readFailure(err)
	}
	_, err = c.in.Discard(length - len(start))
	return start, readFailure(err)
}

func (c *connection) handlePubrel(body []byte) error {
	id, err := packet.ParseAck(c.version, packet.TypePubrel, body)
	if err != nil {
		return err
	}
	r, err := c.reserve(0)
	if err != nil {
		return err
	}
	r.isPubrel = true
	r.publish.ID = id
	c.enqueue(r)
	return nil
}

// enqueue adds a request to the queue, and finds the queue a committer unless it has one.
func (c *connection) enqueue(r *request) {
	q := &c.queue
	q.mu.Lock()
	q.waiting = append(q.waiting, r)
	hadCommitter := q.hasCommitter
	q.hasCommitter = true
	q.mu.Unlock()
	if hadCommitter {
		return
	}
	select {
	case c.server.nextToCommit <- c:
	default:
		go c.server.commitFor(c)
	}
}

// takeBatch empties the queue. If it returns nil, the committer must leave the queue.
func (q *publishQueue) takeBatch() []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting
	q.waiting = nil
	q.hasCommitter = batch != nil
	return batch
}

// commitFor commits a connection's queue until it is empty, and then stays for other connections. A goroutine
// for each connection would keep a large stack while idle, and one for each batch would have to grow it each time.
func (s *Server) commitFor(c *connection) {
	for c != nil {
		for batch := c.queue.takeBatch(); batch != nil; batch = c.queue.takeBatch() {
			c.commit(batch)
		}
		c = nil
		if s.idleCommitters.Add(1) <= maxIdleCommitters {
			select {
			case c = <-s.nextToCommit:
			case <-s.ctx.Done():
			}
		}
		s.idleCommitters.Add(-1)
	}
}
