package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A plant has two pumps at one site, each with a value from its own producer, plc-in or plc-out.
type plant struct {
	store   *statestore.Store
	connect func(identity string, scopes ...string) *client.Client
	// gateway may write everything, but may delegate only for the topic delegated.
	gateway *client.Client
}

const (
	delegated    = "Site.1.Unit.in.Pump"
	notDelegated = "Site.1.Unit.out.Pump"
)

// eachPlant runs a test on every engine, over the persistent connection and over plain HTTP.
func eachPlant(t *testing.T, test func(*testing.T, plant)) {
	for name, plainHTTP := range map[string]bool{"connection": false, "http": true} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
				test(t, newPlant(t, engine, plainHTTP))
			})
		})
	}
}

func newPlant(t *testing.T, engine *teststore.Engine, plainHTTP bool) plant {
	store := engine.Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	testkit.Must(store.Registry().DefineWithReport(t.Context(), schemareg.Definition{
		Name:      "pumps",
		Pattern:   topicpath.MustParsePattern("Site.*.Unit.*.Pump"),
		Producers: []string{"plc-{Unit}", "operator"},
		History:   10,
	}))
	testkit.Must(store.Apply(t.Context(), putAs("plc-in", delegated)))
	testkit.Must(store.Apply(t.Context(), putAs("plc-out", notDelegated)))

	tokens := teststore.NewTokens(t)
	url := teststore.ServeTo(t, store, tokens.Access)
	connect := func(identity string, scopes ...string) *client.Client {
		return teststore.ConnectWith(t, url, client.Options{Token: tokens.For(identity, scopes...), PlainHTTP: plainHTTP})
	}
	gateway := connect("gateway", "read:>", "write:>", "work:*", "delegate:Site.*.Unit.in.>")
	return plant{store: store, connect: connect, gateway: gateway}
}

// lastChange describes the newest change in a topic's history.
func (p plant) lastChange(t *testing.T, topic string) string {
	page := testkit.Must(p.gateway.History(t.Context(), topicpath.MustParse(topic), statestore.HistoryOptions{}))
	change := page.Changes[0]
	if change.Kind == statestore.EventDelete {
		return "deleted by " + change.Actor
	}
	entry := testkit.Must(p.gateway.Get(t.Context(), topicpath.MustParse(topic)))
	return fmt.Sprintf("%s, written by %q, actor %s", entry.Envelope.Producer.ID, entry.WrittenBy, change.Actor)
}

func TestADelegateCannotReachBeyondItsPattern(t *testing.T) {
	eachPlant(t, func(t *testing.T, p plant) {
		ctx := t.Context()
		gateway := p.gateway
		const source = "Yard.1.Pump"
		_, _, err := p.store.Subscribe(ctx, schemareg.Subscription{Name: "jobs", Pattern: topicpath.MustParsePattern(source)})
		testkit.Check(t, err)

		batch := func(op statestore.Op) error { return testkit.Must(gateway.ApplyBatch(ctx, []statestore.Op{op}))[0].Err }
		txn := func(op statestore.Op) error {
			_, err := gateway.Txn(ctx, []statestore.Op{putAs("plc-in", "Site.1.Unit.in.Spare.1.Pump"), op})
			return err
		}
		apply := func(op statestore.Op) error {
			_, err := gateway.Apply(ctx, op)
			return err
		}
		patch := func(op statestore.Op) error {
			_, err := gateway.Patch(ctx, statestore.Patch{Envelope: op.Envelope, JSON: op.JSON})
			return err
		}
		// republish makes the same change to the source, and republishes that change's message.
		republish := func(op statestore.Op) error {
			change := op
			change.Envelope = avroenv.Envelope{Topic: topicpath.MustParse(source)}
			testkit.Must(p.store.Apply(ctx, putAs("", source)))
			testkit.Must(p.store.Apply(ctx, change))
			receipt := testkit.Must(gateway.Receive(ctx, "jobs", statestore.ReceiveOptions{Wait: 5 * time.Second}))[0].Receipt
			_, err := gateway.Republish(ctx, "jobs", receipt, op.Envelope.Topic, op.Envelope.Producer)
			testkit.Must(gateway.Settle(ctx, "jobs", []statestore.Settlement{{Receipt: receipt, Action: statestore.Complete}}))
			return err
		}
		deletion := func(topic string) statestore.Op {
			return statestore.Op{Action: statestore.Delete, Envelope: avroenv.Envelope{Topic: topicpath.MustParse(topic)}}
		}

		for name, write := range map[string]func(statestore.Op) error{
			"apply": apply, "patch": patch, "batch": batch, "transaction": txn, "republish": republish,
		} {
			testkit.Must(p.store.Apply(ctx, putAs("operator", delegated)))
			testkit.WantError(t, write(putAs("plc-out", notDelegated)), statestore.ErrForbidden, "a delegate scope")
			testkit.WantError(t, write(putAs("", notDelegated)), statestore.ErrForbidden, "only the producers")
			testkit.WantError(t, write(putAs("plc-out", delegated)), statestore.ErrForbidden, "only the producers")
			testkit.Check(t, write(putAs("plc-in", delegated)))
			if got := p.lastChange(t, delegated); got != `plc-in, written by "gateway", actor gateway` {
				t.Errorf("%s: %s", name, got)
			}
			if name == "patch" {
				continue
			}
			testkit.WantError(t, write(deletion(notDelegated)), statestore.ErrForbidden, "only the producers")
			testkit.Check(t, write(deletion(delegated)))
			if got := p.lastChange(t, delegated); got != "deleted by gateway" {
				t.Errorf("%s: %s", name, got)
			}
		}

		// The scope also limits topics that have no definition, and a dry run.
		_, err = gateway.Validate(ctx, putAs("plc-in", source))
		testkit.WantError(t, err, statestore.ErrForbidden, "a delegate scope")

		for _, where := range []string{"", "value.rpm == 1"} {
			testkit.Must(p.store.Apply(ctx, putAs("plc-in", delegated)))
			opts := statestore.DeleteOptions{Match: topicpath.MustParsePattern("Site.1.Unit.*.Pump"), Where: where}
			if deleted := testkit.Must(gateway.DeleteAll(ctx, opts)); deleted != 1 {
				t.Errorf("where %q deleted %d values", where, deleted)
			}
		}
		if got := p.lastChange(t, notDelegated); got != `plc-out, written by "", actor plc-out` {
			t.Errorf("beyond the pattern: %s", got)
		}
	})
}

func TestDelegatingNeedsAWriteScopeToo(t *testing.T) {
	p := newPlant(t, teststore.Bolt(t), false)
	narrow := p.connect("gateway", "write:"+delegated, "delegate:>")
	_, err := narrow.Apply(t.Context(), putAs("plc-out", notDelegated))
	testkit.WantError(t, err, statestore.ErrForbidden, "write scope")
	testkit.WantError(t, narrow.Delete(t.Context(), topicpath.MustParse(notDelegated)), statestore.ErrForbidden)
	everything := statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")}
	if deleted := testkit.Must(narrow.DeleteAll(t.Context(), everything)); deleted != 1 {
		t.Errorf("deleted %d values", deleted)
	}

	// Each listed producer may delete, without being a delegate.
	testkit.Check(t, p.connect("operator", "write:>").Delete(t.Context(), topicpath.MustParse(notDelegated)))
}

func TestSequencesCountForTheProducer(t *testing.T) {
	eachPlant(t, func(t *testing.T, p plant) {
		put := func(c *client.Client, producer string, sequence int64) error {
			op := putAs(producer, delegated)
			op.Envelope.Sequence = sequence
			_, err := c.Apply(t.Context(), op)
			return err
		}
		device := p.connect("plc-in", "write:>")
		testkit.Check(t, put(p.gateway, "plc-in", 5))
		testkit.WantError(t, put(device, "plc-in", 5), statestore.ErrStaleSequence)
		testkit.WantError(t, put(p.connect("ops", "admin"), "plc-in", 4), statestore.ErrStaleSequence)
		testkit.Check(t, put(p.gateway, "operator", 1))
		testkit.Check(t, put(device, "plc-in", 6))
		if got := p.lastChange(t, delegated); got != `plc-in, written by "", actor plc-in` {
			t.Errorf("got %s", got)
		}
	})
}
