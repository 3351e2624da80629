package statestore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/testing/watchcheck"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A world is one random history: writers on a server that restarts, and
// watchers that start at any time and lose their connections.
type world struct {
	t      *testing.T
	server *teststore.Server
	fp     fingerprint.Fingerprint
	clock  atomic.Int64

	mu     sync.Mutex
	writes []watchcheck.Write
}

// 720 topics in all, which is more than a snapshot's page.
func drawTopic(r *rand.Rand, site int) topicpath.Topic {
	return topicpath.MustParse(fmt.Sprintf("Site.%d.%s.%d.Pump", site, []string{"Hall", "Yard"}[r.IntN(2)], r.IntN(90)))
}

func (w *world) drawOp(r *rand.Rand, site int) statestore.Op {
	op := statestore.Op{Envelope: avroenv.Envelope{Topic: drawTopic(r, site)}}
	switch r.IntN(10) {
	case 0:
		op.Action = statestore.Delete
		op.If = statestore.IfPresent() // so that one that passes is a change
		return op
	case 1:
		op.Envelope.TTL = time.Duration(1+r.IntN(30)) * time.Millisecond
	}
	op.Envelope.Fingerprint, op.Envelope.Payload = w.fp, codec.AppendLong(nil, int64(r.Int32()))
	return op
}

// write runs a batch of up to size operations, or a small transaction.
func (w *world) write(r *rand.Rand, size int) {
	site, began := r.IntN(4), w.clock.Add(1)
	ops := make([]statestore.Op, 1+r.IntN(size))
	for i := range ops {
		ops[i] = w.drawOp(r, site)
	}
	results := make([]statestore.Result, len(ops))
	w.server.With(func(store *statestore.Store) {
		var errs []error
		if len(ops) == 2 && ops[0].Envelope.Topic != ops[1].Envelope.Topic {
			applied, err := store.Txn(w.t.Context(), ops)
			copy(results, applied)
			errs = append(errs, err)
		} else {
			for i, item := range testkit.Must(store.ApplyBatch(w.t.Context(), ops)) {
				results[i], errs = item.Value, append(errs, item.Err)
			}
		}
		for _, err := range errs {
			if err != nil && !errors.Is(err, statestore.ErrRevisionMismatch) {
				w.t.Error(err)
			}
		}
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, result := range results {
		if env := ops[i].Envelope; result.Outcome == statestore.Applied {
			w.writes = append(w.writes, watchcheck.Write{Topic: env.Topic, Revision: result.Revision, Began: began, Payload: env.Payload, HasTTL: env.TTL > 0})
		}
	}
}

// A cutter ends each answer after a number of bytes that grows with each one.
type cutter struct {
	r     *rand.Rand
	limit int64
}

func (c *cutter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		c.limit = min(3*c.limit, 150_000)
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(resp.Body, c.limit+c.r.Int64N(c.limit)), resp.Body}
	}
	return resp, err
}

const hasEvenRPM = "value.rpm % 2 == 0"

func passesEvenRPM(payload []byte) bool {
	c := codec.Cursor(payload)
	return c.Long()%2 == 0
}

// A recorder keeps what one watch yields.
type recorder struct {
	match topicpath.Pattern
	where string // "" or hasEvenRPM
	mu    sync.Mutex
	seen  []watchcheck.Seen
}

func (w *world) record(ctx context.Context, api teststore.API, rec *recorder) {
	for event, err := range api.Watch(ctx, statestore.WatchOptions{Match: rec.match, Where: rec.where}) {
		if err != nil {
			if ctx.Err() == nil {
				w.t.Errorf("%s: %v", rec.match, err)
			}
			return
		}
		rec.mu.Lock()
		rec.seen = append(rec.seen, watchcheck.Seen{Event: event, At: w.clock.Add(1)})
		rec.mu.Unlock()
	}
}

// hasCursor reports whether the watch has come to that place since its last reset.
func (rec *recorder) hasCursor(cursor statestore.Cursor) bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	for _, e := range slices.Backward(rec.seen) {
		if e.Cursor != "" || e.Kind == statestore.EventReset {
			return e.Cursor == cursor
		}
	}
	return false
}

func currentCursor(t *testing.T, api teststore.API, match topicpath.Pattern) statestore.Cursor {
	t.Helper()
	return syncedCursor(t, api, statestore.WatchOptions{Match: match})
}

func syncedCursor(t *testing.T, api teststore.API, opts statestore.WatchOptions) statestore.Cursor {
	t.Helper()
	for event, err := range api.Watch(t.Context(), opts) {
		if testkit.Check(t, err); event.Kind == statestore.EventSynced {
			return event.Cursor
		}
	}
	return ""
}

var patterns = []string{">", "Site.*.Hall.*.Pump", "Site.1.>", "*.*.*.7.Pump", "Site.2.*.*.Pump", "Site.*.Yard.>"}

func TestRandomHistories(t *testing.T) {
	for seed, opts := range []statestore.Options{{}, {Partitions: 3}, {ChangeLogEntries: 32}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) { runHistory(t, e, uint64(seed), opts) })
		})
	}
}

func runHistory(t *testing.T, e *teststore.Engine, seed uint64, opts statestore.Options) {
	w, r := &world{t: t, server: e.Start(opts)}, rand.New(rand.NewPCG(seed, 0))
	w.server.With(func(store *statestore.Store) { w.fp = teststore.Register(t, store.Registry(), pump10) })
	for range 30 {
		w.write(r, 100)
	}

	ctx, stopWatching := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	var recorders []*recorder
	watch := func(api teststore.API, pattern string) {
		rec := &recorder{match: topicpath.MustParsePattern(pattern)}
		if len(recorders)%5 < 2 { // Each kind of connection has its turn.
			rec.where = hasEvenRPM
		}
		recorders = append(recorders, rec)
		watchers.Go(func() { w.record(ctx, api, rec) })
	}
	for round, pattern := range patterns {
		var writers sync.WaitGroup
		for writer := range uint64(4) {
			writers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 1+4*uint64(round)+writer))
				for range 12 {
					w.write(r, 4)
				}
			})
		}
		flaky := &http.Client{Transport: &cutter{r: rand.New(rand.NewPCG(seed, r.Uint64())), limit: 500}}
		watch(testkit.Must(client.New(w.server.URL, client.Options{HTTPClient: flaky})), pattern)
		watch(teststore.Connect(t, w.server.URL), patterns[r.IntN(len(patterns))])
		if e.Shared {
			watch(e.Open(opts), patterns[r.IntN(len(patterns))])
		}
		if round%3 == 2 {
			w.server.Restart(func() { w.write(r, 20) })
		}
		writers.Wait()
	}

	// Touching every topic after the longest TTL leaves nothing to expire later.
	time.Sleep(40 * time.Millisecond)
	c, final := teststore.Connect(t, w.server.URL), map[topicpath.Topic]int64{}
	for chunk := range slices.Chunk(w.writes, statestore.MaxPageEntries) {
		var checks []statestore.Op
		for _, write := range chunk {
			if write.HasTTL {
				checks = append(checks, statestore.Op{Action: statestore.Check, Envelope: avroenv.Envelope{Topic: write.Topic}})
			}
		}
		testkit.Must(c.ApplyBatch(ctx, checks))
	}
	for _, entry := range testkit.Must(c.List(ctx, statestore.ListOptions{Limit: statestore.MaxPageEntries})).Entries {
		final[entry.Envelope.Topic] = entry.Revision
	}
	for _, rec := range recorders {
		end := syncedCursor(t, c, statestore.WatchOptions{Match: rec.match, Where: rec.where})
		testkit.Eventually(t, "the watch of "+rec.match.String()+" has caught up", func() bool { return rec.hasCursor(end) })
	}
	stopWatching()
	watchers.Wait()

	w.server.With(func(store *statestore.Store) { teststore.WantSound(t, store) })

	kinds := map[statestore.EventKind]int{}
	for _, rec := range recorders {
		history := &watchcheck.History{Match: rec.match, Writes: w.writes, Seen: rec.seen, Final: final}
		if rec.where != "" {
			history.Passes = passesEvenRPM
		}
		for name, check := range watchcheck.Checkers {
			if err := check(history); err != nil {
				t.Errorf("the watch of %s where %q is not %s: %v", rec.match, rec.where, name, err)
			}
		}
		for _, e := range rec.seen {
			kinds[e.Kind]++
			if e.Unmatched {
				kinds["unmatched"]++
			}
		}
	}
	if len(final) <= 500 || kinds[statestore.EventReset] == 0 || kinds[statestore.EventStale] == 0 ||
		kinds["unmatched"] == 0 {
		t.Errorf("the history is too tame: %d topics, %v", len(final), kinds)
	}
}
