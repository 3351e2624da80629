package statestore_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A queue is the subscription "jobs", as one worker uses it.
type queue struct {
	teststore.API
	t *testing.T
}

func subscribe(t *testing.T, api teststore.API, sub schemareg.Subscription) queue {
	sub.Name, sub.Pattern = "jobs", topicpath.MustParsePattern("Site.>")
	_, _, err := api.Subscribe(t.Context(), sub)
	testkit.Check(t, err)
	return queue{api, t}
}

func describeMessage(m statestore.Message) string {
	kind := map[bool]string{false: string(m.Kind), true: "expire"}[m.Expired]
	return fmt.Sprintf("%s %s #%d", kind, m.Entry.Envelope.Topic, m.DeliveryCount)
}

// want takes messages such as "put Site.1.Pump #1", in order of text. It waits only if some are wanted.
func (q queue) want(wanted ...string) []statestore.Message {
	q.t.Helper()
	var messages []statestore.Message
	for more := true; more; {
		some := testkit.Must(q.Receive(q.t.Context(), "jobs", statestore.ReceiveOptions{Max: 100, Wait: time.Duration(min(len(wanted), 1)) * time.Minute}))
		messages = append(messages, some...)
		more = len(some) > 0 && len(messages) < len(wanted)
	}
	slices.SortFunc(messages, func(a, b statestore.Message) int { return strings.Compare(describeMessage(a), describeMessage(b)) })
	if !slices.EqualFunc(messages, wanted, func(m statestore.Message, want string) bool { return describeMessage(m) == want }) {
		q.t.Fatalf("got %+v, want %q", messages, wanted)
	}
	return messages
}

func (q queue) settle(m statestore.Message, action statestore.SettleAction, after time.Duration, want error) statestore.Settled {
	q.t.Helper()
	item := testkit.Must(q.Settle(q.t.Context(), "jobs", []statestore.Settlement{{Receipt: m.Receipt, Action: action, After: schemareg.Duration(after), Reason: "no good ü"}}))[0]
	testkit.WantError(q.t, item.Err, want)
	return item.Value
}

func (q queue) complete(messages ...statestore.Message) {
	q.t.Helper()
	for _, m := range messages {
		q.settle(m, statestore.Complete, 0, nil)
	}
}

func (q queue) wantState(backlog, inFlight, dead int64) {
	q.t.Helper()
	if s := testkit.Must(q.Subscription(q.t.Context(), "jobs")); s.Backlog != backlog || s.InFlight != inFlight || s.DeadLetters != dead || backlog == 0 && s.OldestAgeMillis != 0 {
		q.t.Fatalf("got %+v", s)
	}
}

func (q queue) letters() (all []statestore.DeadLetter) {
	for opts, more := (statestore.DeadLetterOptions{Limit: 2}), true; more; more = opts.Cursor != "" {
		page := testkit.Must(q.DeadLetters(q.t.Context(), "jobs", opts))
		all, opts.Cursor = append(all, page.Letters...), page.Next
	}
	return all
}

func eachQueue(t *testing.T, test func(*testing.T, way)) {
	teststore.Everywhere(t, statestore.Options{Partitions: 3, ChangeLogEntries: 16}, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		test(t, w)
		teststore.WantSound(t, w.Store)
	})
}

func TestTheLatestValueWins(t *testing.T) {
	eachQueue(t, func(t *testing.T, w way) {
		putPump(t, w, 1)
		apply(t, w, jsonOp("Yard.1.Pump", `{"rpm":1}`))
		q := subscribe(t, w, schemareg.Subscription{})
		first := q.want("put Site.1.Pump #1")[0]
		var last statestore.Result
		for range 30 { // more than the log keeps
			last = putPump(t, w, 1)
		}
		putPump(t, w, 2)
		other := q.want("put Site.2.Pump #1")[0]
		q.wantState(2, 2, 0)
		q.complete(first, other)
		q.settle(first, statestore.Complete, 0, statestore.ErrInvalidReceipt)
		next := q.want("put Site.1.Pump #1")[0]
		if q.complete(next); next.Entry.Revision != last.Revision || next.Entry.Type != "plant.Pump" {
			t.Errorf("got %+v after %+v", next, last)
		}
		q.wantState(0, 0, 0)

		testkit.Must(w.DeleteAll(t.Context(), statestore.DeleteOptions{Match: topicpath.MustParsePattern("Site.1.>")}))
		q.complete(q.want("delete Site.1.Pump #1")...)
		brief := jsonOp("Site.2.Pump", `{"rpm":1}`)
		brief.Envelope.TTL = time.Millisecond
		apply(t, w, brief)
		time.Sleep(3 * time.Millisecond)
		q.complete(q.want("expire Site.2.Pump #1")...)

		// A new subscription of the same name has nothing of the old one.
		putPump(t, w, 3)
		held := q.want("put Site.3.Pump #1")[0]
		testkit.Check(t, w.Unsubscribe(t.Context(), "jobs"))
		_, err := w.Receive(t.Context(), "jobs", statestore.ReceiveOptions{})
		testkit.WantError(t, err, statestore.ErrSubscriptionNotFound)
		subscribe(t, w, schemareg.Subscription{Start: schemareg.FromNow}).want()
		q.settle(held, statestore.Complete, 0, statestore.ErrInvalidReceipt)
	})
}

func TestRetriesAndDeadLetters(t *testing.T) {
	eachQueue(t, func(t *testing.T, w way) {
		q, ctx := subscribe(t, w, schemareg.Subscription{MaxDeliveries: 3}), t.Context()
		written := putPump(t, w, 1)
		first := q.want("put Site.1.Pump #1")[0]
		q.settle(first, statestore.Extend, time.Millisecond, nil)
		second := q.want("put Site.1.Pump #2")[0]
		q.settle(first, statestore.Complete, 0, statestore.ErrInvalidReceipt)
		if until := q.settle(second, statestore.Extend, time.Hour, nil).LeaseExpiresAt; until.Sub(second.DeliveredAt) < time.Hour || !second.FirstDeliveredAt.Equal(first.DeliveredAt) {
			t.Errorf("got %s and %+v", until, second)
		}
		q.settle(second, statestore.Abandon, 20*time.Millisecond, nil)
		q.settle(q.want("put Site.1.Pump #3")[0], statestore.Extend, time.Millisecond, nil)
		testkit.Eventually(t, "it is given up", func() bool { q.want(); return len(q.letters()) == 1 })
		if l := q.letters()[0]; l.Reason != "max_deliveries" || l.Entry.Revision != written.Revision || l.DeliveryCount != 3 || l.Receipt != "" {
			t.Errorf("got %+v", l)
		}
		q.wantState(0, 0, 1)
		testkit.Check(t, w.ReplayDeadLetter(ctx, "jobs", written.Topic))
		testkit.WantError(t, w.DropDeadLetter(ctx, "jobs", written.Topic), statestore.ErrTopicNotFound)

		// A newer value does not wait for a delay, and outlives the dead letter of an older one.
		q.settle(q.want("put Site.1.Pump #1")[0], statestore.Abandon, time.Hour, nil)
		q.want()
		q.wantState(1, 0, 0)
		written = putPump(t, w, 1)
		held := q.want("put Site.1.Pump #1")[0]
		apply(t, w, deleteOp("Site.1.Pump"))
		q.settle(held, statestore.MoveToDeadLetters, 0, nil)
		q.complete(q.want("delete Site.1.Pump #1")...)
		for site := 2; site <= 6; site++ {
			putPump(t, w, site)
			q.settle(q.want(fmt.Sprintf("put Site.%d.Pump #1", site))[0], statestore.MoveToDeadLetters, 0, nil)
		}
		if all := q.letters(); len(all) != 6 || all[0].Entry.Revision != written.Revision || all[0].Reason != "no good ü" || describeMessage(all[5].Message) != "put Site.6.Pump #1" {
			t.Errorf("got %+v", all)
		}
		testkit.Check(t, w.DropDeadLetter(ctx, "jobs", topicpath.MustParse("Site.2.Pump")))
		testkit.Check(t, w.ReplayDeadLetter(ctx, "jobs", written.Topic))
		q.want("delete Site.1.Pump #1")
		q.wantState(1, 1, 4)
	})
}

func inSession(topic, session string) statestore.Op {
	op := jsonOp(topic, `{"rpm":1}`)
	op.Envelope.SessionID = session
	return op
}

func TestASessionGoesInOrder(t *testing.T) {
	eachQueue(t, func(t *testing.T, w way) {
		for _, topic := range []string{"Site.1.Hall.c.Pump", "Site.1.Hall.b.Pump", "Site.1.Hall.a.Pump", "Site.2.Pump"} {
			apply(t, w, inSession(topic, "s"))
		}
		q := subscribe(t, w, schemareg.Subscription{})
		held := q.want("put Site.1.Hall.c.Pump #1", "put Site.2.Pump #1")
		q.settle(held[0], statestore.Abandon, 0, nil)
		again := q.want("put Site.1.Hall.c.Pump #2")
		apply(t, w, inSession("Site.1.Hall.b.Pump", "s"))
		q.want()
		q.settle(again[0], statestore.MoveToDeadLetters, 0, nil)
		q.complete(q.want("put Site.1.Hall.a.Pump #1")...)
		q.want("put Site.1.Hall.b.Pump #1")
	})
}

func TestAHotTopicStarvesNone(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), pump10)
		q := subscribe(t, store, schemareg.Subscription{})
		for site := range 5 {
			putPump(t, store, site)
		}
		seen := map[topicpath.Topic]bool{}
		for range 5 {
			time.Sleep(2 * time.Millisecond) // Places in line go by the millisecond.
			m := testkit.Must(store.Receive(t.Context(), "jobs", statestore.ReceiveOptions{}))[0]
			putPump(t, store, 0)
			q.complete(m)
			seen[m.Entry.Envelope.Topic] = true
		}
		if len(seen) != 5 {
			t.Errorf("got only %v", seen)
		}
	})
}

// Each Subscribe must wait for its own current values, even while another is being started.
func TestSubscribeWaitsForTheCurrentValues(t *testing.T) {
	const values, subscriptions = 50, 8
	store := teststore.Bolt(t).Open(statestore.Options{})
	var topics []string
	for site := range values {
		topics = append(topics, fmt.Sprintf("Site.%d.A", site))
	}
	fill(t, store, topics)

	var subscribers sync.WaitGroup
	for i := range subscriptions {
		subscribers.Go(func() {
			sub := schemareg.Subscription{Name: fmt.Sprint("jobs", i), Pattern: topicpath.MustParsePattern("Site.>")}
			state, _, err := store.Subscribe(t.Context(), sub)
			if err != nil || state.Starting || state.Backlog != values {
				t.Errorf("got %+v, %v; want a started subscription with a backlog of %d", state, err, values)
			}
		})
	}
	subscribers.Wait()
}

func TestRepublishing(t *testing.T) {
	eachQueue(t, func(t *testing.T, w way) {
		q, to := subscribe(t, w, schemareg.Subscription{}), topicpath.MustParse("Yard.1.Pump")
		op := withID("m1", jsonOp("Site.1.Pump", `{"rpm":7}`))
		op.Envelope.Producer.ID, op.Envelope.Sequence, op.Envelope.CorrelationID = "plc", 4, "order"
		apply(t, w, op)
		m := q.want("put Site.1.Pump #1")[0]
		putPump(t, w, 1)
		for _, want := range []statestore.Outcome{statestore.Applied, statestore.Duplicate} {
			if result := testkit.Must(w.Republish(t.Context(), "jobs", m.Receipt, to, avroenv.Producer{ID: "relay"})); result.Outcome != want {
				t.Errorf("got %+v", result)
			}
		}
		env := testkit.Must(w.Get(t.Context(), to)).Envelope
		if env.Causation != (avroenv.Causation{Topic: op.Envelope.Topic, Sequence: 4, MessageID: "m1"}) || env.CorrelationID != "order" || env.Producer.ID != "relay" ||
			!bytes.Equal(env.Payload, m.Entry.Envelope.Payload) {
			t.Errorf("got %+v", env)
		}
		q.complete(m)
		_, err := w.Republish(t.Context(), "jobs", m.Receipt, to, avroenv.Producer{})
		testkit.WantError(t, err, statestore.ErrInvalidReceipt)
	})
}

func TestSubscriptionsAreChecked(t *testing.T) {
	store, ctx, sites := teststore.Bolt(t).Open(statestore.Options{}), t.Context(), topicpath.MustParsePattern("Site.>")
	for name, valid := range map[string]bool{"a-b_1": true, strings.Repeat("a", 260): true, strings.Repeat("a", 261): false, "": false, "-a": false, "a-": false, "a--b": false, "a.b": false, "ä": false} {
		if _, _, err := store.Subscribe(ctx, schemareg.Subscription{Name: name, Pattern: sites}); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
	subscribe(t, store, schemareg.Subscription{})
	_, _, err := store.Subscribe(ctx, schemareg.Subscription{Name: "jobs", Pattern: topicpath.MustParsePattern(">")})
	testkit.WantError(t, err, statestore.ErrSubscriptionConflict)
	for scopes, want := range map[string]error{"work:jobs read:>": nil, "work:* read:Site.>": nil, "work:jobs read:Site.1.>": statestore.ErrForbidden, "work:other read:>": statestore.ErrForbidden} {
		_, err := restrict(t, store, "me", strings.Fields(scopes)...).Receive(ctx, "jobs", statestore.ReceiveOptions{})
		testkit.WantError(t, err, want)
	}
	if seen := testkit.Must(restrict(t, store, "me", "work:jobs").Subscriptions(ctx)); len(seen) != 1 {
		t.Errorf("got %+v", seen)
	}
}

func TestVerifyAndRemovalSeeToQueues(t *testing.T) {
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	fill(t, store, []string{"Site.1.A"})
	subscribe(t, store, schemareg.Subscription{})
	redis.Do(t, "del", redis.Admin.Keys(t.Context(), "*:queue:*:schedule").Val()[0])
	if report := testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{})); !strings.Contains(fmt.Sprint(report.Faults), "would never deliver Site.1.A") {
		t.Errorf("got %+v", report)
	}
	testkit.Check(t, store.Unsubscribe(t.Context(), "jobs"))
	testkit.Eventually(t, "its keys are gone", func() bool { return len(redis.Admin.Keys(t.Context(), "*:queue:*").Val()) == 0 })
}

func TestAValueThatExpiresInABackupIsDeliveredAsExpired(t *testing.T) {
	source := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, source.Registry(), pump10)
	q := subscribe(t, source, schemareg.Subscription{})
	putPump(t, source, 1)
	q.complete(q.want("put Site.1.Pump #1")...)
	backup := editValues(t, export(t, source), func(line *exportfile.Line) { line.ExpiresAt = 1 })

	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		target := e.Open(statestore.Options{})
		wantImported(t, target, backup, 0, 1)
		queue{target, t}.want("expire Site.1.Pump #1")
	})
}
