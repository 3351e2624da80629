package statestore_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func restrict(t *testing.T, store *statestore.Store, identity string, scopes ...string) *statestore.Store {
	grant := &caller.Grant{Identity: identity}
	for _, s := range scopes {
		testkit.Check(t, grant.Add(s))
	}
	return store.Restrict(grant)
}

// Whatever the scopes, a caller gets what a store of only its topics would give.
func TestScopesAgreeWithFiltering(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store, r, ctx := e.Open(statestore.Options{Partitions: 3}), rand.New(rand.NewPCG(6, 6)), t.Context()
		topics := drawTopics(r, 100)
		fill(t, store, topics)
		for range 30 {
			near := topics[r.IntN(len(topics))]
			scopes := access.Topics{drawPattern(r, near), drawPattern(r, near), drawPattern(r, topics[r.IntN(len(topics))])}
			restricted := store.Restrict(&caller.Grant{Identity: "me", Read: scopes, Write: scopes})
			visible := slices.DeleteFunc(slices.Clone(topics), func(s string) bool { return !scopes.Has(topicpath.MustParse(s)) })

			opts := statestore.TreeOptions{Under: strings.Join(strings.Split(near, ".")[:r.IntN(3)], "."), Limit: 1 + r.IntN(3)}
			if got, want := treeAll(t, restricted, opts), childrenOf(visible, opts.Under); !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v within %v\ngot  %v\nwant %v", opts, scopes, got, want)
			}

			pattern := drawPattern(r, near)
			want := slices.DeleteFunc(visible, func(s string) bool { return !pattern.Match(topicpath.MustParse(s)) })
			listed, _ := listAll(t, restricted, statestore.ListOptions{Match: pattern, Limit: 1 + r.IntN(10)}, func() {})
			if n := testkit.Must(restricted.DeleteAll(ctx, statestore.DeleteOptions{Match: pattern, DryRun: true})); !slices.Equal(listed, want) || n != len(want) {
				t.Fatalf("%s within %v: %d to delete\ngot  %q\nwant %q", pattern, scopes, n, listed, want)
			}

			w := startWatch(t, restricted, pattern.String(), "")
			wantPuts := func(w watcher) {
				var got []string
				for range want {
					got = append(got, w.news().Entry.Envelope.Topic.String())
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Fatalf("%s within %v\ngot  %q\nwant %q", pattern, scopes, got, want)
				}
			}
			wantPuts(w)
			cursor := w.want("synced").Cursor
			var ops []statestore.Op
			for _, topic := range topics {
				ops = append(ops, jsonOp(topic, "{}"))
			}
			testkit.Must(store.ApplyBatch(ctx, ops))
			wantPuts(w)
			resumed := startWatch(t, restricted, pattern.String(), cursor)
			wantPuts(resumed)
			resumed.want("synced")
			w.stop()
			resumed.stop()
		}
	})
}

func TestACursorNamesNoHiddenTopic(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), record("A_v1"))
	for batch := range 11 { // more than one scan examines
		var ops []statestore.Op
		for i := range 1000 {
			ops = append(ops, jsonOp(fmt.Sprintf("Site.1.Room.secret%d-%d.A", batch, i), "{}"))
		}
		testkit.Must(store.ApplyBatch(t.Context(), ops))
	}
	fill(t, store, []string{"Site.1.Room.a.Lamp.1.A", "Site.1.Room.z.Lamp.1.A"})
	restricted, opts := restrict(t, store, "me", "read:Site.1.Room.*.*.*.A"), statestore.ListOptions{}
	for found := 0; found < 2; {
		page := testkit.Must(restricted.List(t.Context(), opts))
		position := string(testkit.Must(base64.RawURLEncoding.DecodeString(page.Next)))
		if found, opts.Cursor = found+len(page.Entries), page.Next; strings.Contains(position, "secret") || found < 2 && page.Next == "" {
			t.Fatalf("after %d entries the cursor is %q", found, position)
		}
	}
}

func TestAWatchResetsWhenItsScopesHaveChanged(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	fill(t, store, []string{"Site.1.A", "Site.2.A"})
	cursor := startWatch(t, restrict(t, store, "me", "read:Site.1.>"), ">", "").want("put Site.1.A", "synced").Cursor
	startWatch(t, restrict(t, store, "me", "read:Site.2.>"), ">", cursor).want("reset", "put Site.2.A", "synced")
	startWatch(t, store, ">", cursor).want("reset", "put Site.1.A", "put Site.2.A", "synced")
}

func TestACallerWritesAsItself(t *testing.T) {
	store, ctx := teststore.Bolt(t).Open(statestore.Options{}), t.Context()
	teststore.Register(t, store.Registry(), pump10)
	_, _, err := store.Registry().Define(ctx, schemareg.Definition{Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: "{Site}"})
	testkit.Check(t, err)
	one, two, admin := restrict(t, store, "1", "write:Site.>", "read:Yard.1.>"), restrict(t, store, "2", "write:>"), restrict(t, store, "ops", "admin")
	putPump(t, one, 1)
	putPump(t, two, 2)
	if got := testkit.Must(store.Get(ctx, topicpath.MustParse("Site.1.Pump"))).Envelope.Producer; got.ID != "1" || got.Kind != "service" {
		t.Errorf("got %+v", got)
	}
	claim := jsonOp("Site.2.Pump", `{"rpm":1}`)
	claim.Envelope.Producer.ID = "2"
	wantRefused(t, one, claim, statestore.ErrForbidden, `publish as "2"`)
	apply(t, admin, claim)
	wantRefused(t, one, deleteOp("Site.2.Pump"), statestore.ErrForbidden, "only the producer")

	apply(t, one, checkOp("Yard.1.Pump", statestore.IfAbsent()))
	wantRefused(t, one, checkOp("Yard.2.Pump", statestore.IfAbsent()), statestore.ErrForbidden)
	wantRefused(t, one, deleteOp("Yard.1.Pump"), statestore.ErrForbidden, "write scope")
	for _, restricted := range []*statestore.Store{one, admin} {
		if n := testkit.Must(restricted.DeleteAll(ctx, statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")})); n != 1 {
			t.Errorf("deleted %d", n)
		}
	}
}

func TestTenantsShareNothing(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store, ctx := e.Open(statestore.Options{}), t.Context()
		acme := testkit.Must(store.Tenant(ctx, "acme"))
		fp := teststore.Register(t, store.Registry(), pump10)
		op := withID("once", jsonOp("Site.1.Pump", `{"rpm":1}`))
		apply(t, store, op)

		w := startWatch(t, acme, ">", "")
		w.want("synced")
		wantAbsent(t, acme, op.Envelope.Topic)
		_, err := acme.Schema(ctx, fp)
		testkit.WantError(t, err, schemareg.ErrSchemaNotFound)
		if registered := testkit.Must(acme.Registry().Register(ctx, pump11)); registered.Version.Minor != 0 {
			t.Errorf("got %+v", registered)
		}
		putPump(t, store, 2)
		if result := apply(t, acme, op); result.Outcome != statestore.Applied {
			t.Errorf("got %+v", result)
		}
		w.want("put Site.1.Pump")
		_, err = store.Tenant(ctx, "a}:b")
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "tenant")

		testkit.Check(t, acme.Close())
		testkit.Check(t, store.Ping(ctx))
		testkit.Check(t, store.Close())
		testkit.WantError(t, acme.Ping(ctx), statestore.ErrUnavailable)
		again := testkit.Must(e.Open(statestore.Options{}).Tenant(ctx, "acme"))
		if usage := testkit.Must(again.Registry().Usage(ctx, "Pump")); usage.Values != 1 {
			t.Errorf("got %+v", usage)
		}
	})
}
