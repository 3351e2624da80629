// Package robust runs concurrent clients while a test makes things fail, and then
// checks what the clients saw. Only tests import it.
//
// A test calls [Start], causes faults, calls [Run.Finish], and checks the [History].
package robust

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/testing/watchcheck"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const (
	topicCount       = 8
	clientsPerServer = 2

	// A client pauses between calls to keep the history small enough to check. No check depends on the pauses.
	pauseAfterAnswer  = time.Millisecond
	pauseAfterFailure = 10 * time.Millisecond
)

// Topics are the topics that the clients use. They are few, so that clients often meet on one.
var Topics = func() (all []topicpath.Topic) {
	for i := range topicCount {
		all = append(all, topicpath.MustParse(fmt.Sprintf("Site.%d.Pump", i)))
	}
	return all
}()

// Pattern matches the Topics. A Run takes no notice of other topics, so a test may use them.
var Pattern = topicpath.MustParsePattern("Site.*.Pump")

// A Run is a set of clients and watchers at work, which records all that they see.
type Run struct {
	// Applied counts the acknowledged writes, and Unknown the writes whose outcome is unknown.
	Applied, Unknown atomic.Int64
	// Unavailable counts the calls that met an outage, and Damaged those that met a damaged value.
	Unavailable, Damaged atomic.Int64
	// ExpectDamage must be set before a test damages a value. Until then, damage fails the test.
	ExpectDamage atomic.Bool
	// ExpectOverload must be set before a test fills a server's memory budget. On a slow machine, a call may then
	// wait too long for memory and be refused. The history's check shows that it wrote nothing.
	ExpectOverload atomic.Bool

	t           *testing.T
	witness     teststore.API
	startCursor statestore.Cursor // the change log's position before the first call
	fingerprint fingerprint.Fingerprint

	clock     atomic.Int64 // ticks at the start and the end of each call, and at each event of a watch
	lastValue atomic.Int64 // makes each put's payload unique

	stopClients, stopWatchers context.CancelFunc
	clients, watchers         sync.WaitGroup

	mu      sync.Mutex
	calls   []call
	watches [][]watchcheck.Seen // by the index of the server
}

// Start runs a watcher and two clients on each server. witness is a way to the same store
// that no fault is aimed at. The Topics must be empty, and the store must know teststore.Pump10.
func Start(t *testing.T, seed uint64, witness teststore.API, servers ...teststore.API) *Run {
	r := &Run{
		t:           t,
		witness:     witness,
		fingerprint: testkit.Must(fingerprint.Of(teststore.Pump10)),
		watches:     make([][]watchcheck.Seen, len(servers)),
	}
	_, r.startCursor = r.readChangeLog("")
	t.Cleanup(func() {
		r.clients.Wait()
		r.watchers.Wait()
	})

	watchersCtx, stopWatchers := context.WithCancel(t.Context())
	r.stopWatchers = stopWatchers
	for i, server := range servers {
		r.watchers.Go(func() { r.runWatcher(watchersCtx, server, i) })
	}
	// A watcher that started late would see only a snapshot, and leave little to check.
	r.awaitEvent("each watcher is synced", func(e watchcheck.Seen) bool { return e.Kind == statestore.EventSynced })

	clientsCtx, stopClients := context.WithCancel(t.Context())
	r.stopClients = stopClients
	for i := range clientsPerServer * len(servers) {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		r.clients.Go(func() { r.runClient(clientsCtx, servers[i/clientsPerServer], random) })
	}
	return r
}

// Await waits until counter, which is one of the Run's, has risen by at least more.
func (r *Run) Await(counter *atomic.Int64, more int64) {
	r.t.Helper()
	target := counter.Load() + more
	testkit.Eventually(r.t, "the clients make progress", func() bool { return counter.Load() >= target })
}

// Finish stops the clients, lets the watchers catch up, and reads from the change log what really happened.
func (r *Run) Finish() *History {
	r.stopClients()
	r.clients.Wait()
	log, endCursor := r.readChangeLog(r.startCursor)
	r.awaitEvent("each watcher has caught up", func(e watchcheck.Seen) bool {
		return e.Kind == statestore.EventCheckpoint && e.Cursor == endCursor
	})
	r.stopWatchers()
	r.watchers.Wait()

	h := &History{calls: r.calls, watches: r.watches, log: log, final: map[topicpath.Topic]int64{}}
	page := testkit.Must(r.witness.List(r.t.Context(), statestore.ListOptions{Match: Pattern}))
	for _, entry := range page.Entries {
		h.final[entry.Envelope.Topic] = entry.Revision
	}
	return h
}

// awaitEvent waits until every watcher has seen an event that matches.
func (r *Run) awaitEvent(what string, matches func(watchcheck.Seen) bool) {
	for i := range r.watches {
		testkit.Eventually(r.t, what, func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return slices.ContainsFunc(r.watches[i], matches)
		})
	}
}

// runClient makes random calls, one at a time, until ctx is done.
func (r *Run) runClient(ctx context.Context, server teststore.API, random *rand.Rand) {
	knownRevisions := map[topicpath.Topic]int64{}
	for ctx.Err() == nil {
		topic := Topics[random.IntN(len(Topics))]
		c := r.randomCall(random, topic, knownRevisions[topic])
		r.perform(server, &c)
		if c.outcome == succeeded {
			knownRevisions[topic] = c.revision
		}
		if c.outcome == succeeded || c.outcome == refused {
			time.Sleep(pauseAfterAnswer)
		} else {
			time.Sleep(pauseAfterFailure)
		}
	}
}

// randomCall returns, out of ten, about three reads, one conditional delete, two conditional
// puts and four plain puts. A condition names the revision that the client last knew of.
func (r *Run) randomCall(random *rand.Rand, topic topicpath.Topic, knownRevision int64) call {
	c := call{op: statestore.Op{Envelope: avroenv.Envelope{Topic: topic}}}
	n := random.IntN(10)
	if n < 3 {
		c.isRead = true
		return c
	}
	if n < 6 {
		c.op.If = statestore.IfRevision(knownRevision)
	}
	if n == 3 && knownRevision > 0 {
		c.op.Action = statestore.Delete
		return c
	}
	c.op.Envelope.Fingerprint = r.fingerprint
	c.op.Envelope.Payload = codec.AppendLong(nil, r.lastValue.Add(1))
	return c
}

// perform makes a call, fills in its times and its answer, and records it.
func (r *Run) perform(server teststore.API, c *call) {
	ctx := context.Background() // A call that the test cut short would be one more unknown outcome.
	c.began = r.clock.Add(1)
	if c.isRead {
		entry, err := server.Get(ctx, c.topic())
		c.revision = entry.Revision
		c.payload = string(entry.Envelope.Payload)
		c.outcome = r.outcomeOf(c, err)
	} else {
		result, err := server.Apply(ctx, c.op)
		c.revision = result.Revision
		c.payload = string(c.op.Envelope.Payload)
		c.outcome = r.outcomeOf(c, err)
	}
	c.ended = r.clock.Add(1)

	if c.isAcknowledgedWrite() {
		r.Applied.Add(1)
	} else if c.outcome == unknown {
		r.Unknown.Add(1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, *c)
}

// outcomeOf classifies a call's error. It fails the test for an error that no fault should cause.
func (r *Run) outcomeOf(c *call, err error) outcome {
	switch {
	case err == nil, c.isRead && errors.Is(err, statestore.ErrTopicNotFound):
		return succeeded
	case errors.Is(err, statestore.ErrRevisionMismatch):
		return refused
	case errors.Is(err, statestore.ErrOutcomeUnknown) && !c.isRead:
		return unknown
	case errors.Is(err, statestore.ErrUnavailable):
		r.Unavailable.Add(1)
	case errors.Is(err, statestore.ErrDamaged) && r.ExpectDamage.Load():
		r.Damaged.Add(1)
	case errors.Is(err, statestore.ErrOverloaded) && r.ExpectOverload.Load():
	default:
		r.t.Errorf("%s: %v", c.topic(), err)
	}
	return failed
}

// runWatcher records the events of a watch of the Topics in r.watches[index], until ctx is done.
func (r *Run) runWatcher(ctx context.Context, server teststore.API, index int) {
	for event, err := range server.Watch(ctx, statestore.WatchOptions{Match: Pattern}) {
		if err != nil {
			if ctx.Err() == nil {
				r.t.Errorf("a watch ended: %v", err)
			}
			return
		}
		r.mu.Lock()
		r.watches[index] = append(r.watches[index], watchcheck.Seen{Event: event, At: r.clock.Add(1)})
		r.mu.Unlock()
	}
}

// readChangeLog returns the puts and deletes after a cursor, as the witness sees them, and the cursor at their end.
func (r *Run) readChangeLog(after statestore.Cursor) (changes []statestore.Event, end statestore.Cursor) {
	for event, err := range r.witness.Watch(r.t.Context(), statestore.WatchOptions{Match: Pattern, Cursor: after}) {
		testkit.Check(r.t, err)
		switch event.Kind {
		case statestore.EventSynced:
			return changes, event.Cursor
		case statestore.EventReset:
			r.t.Fatal("the change log does not reach back to the start")
		case statestore.EventPut, statestore.EventDelete:
			changes = append(changes, event)
		}
	}
	r.t.Fatal("the witness's watch ended before it was synced")
	return nil, ""
}
