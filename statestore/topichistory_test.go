package statestore_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"sync"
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

// keepPumps defines the pumps of all sites, with limits for their history.
func keepPumps(t *testing.T, r teststore.Registry, changes int, age time.Duration) {
	t.Helper()
	teststore.Register(t, r, pump10)
	_, _, err := r.Define(t.Context(), schemareg.Definition{
		Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: "plc",
		History: changes, HistoryFor: schemareg.Duration(age),
	})
	testkit.Check(t, err)
}

func plcOp(topic topicpath.Topic, rpm int) statestore.Op {
	op := jsonOp(topic.String(), fmt.Sprintf(`{"rpm":%d}`, rpm))
	op.Envelope.Producer = avroenv.Producer{ID: "plc"}
	return op
}

// putRPMs puts each value in a millisecond of its own.
func putRPMs(t *testing.T, api teststore.API, topic topicpath.Topic, rpms ...int) {
	t.Helper()
	for _, rpm := range rpms {
		time.Sleep(2 * time.Millisecond)
		apply(t, api, plcOp(topic, rpm))
	}
	time.Sleep(2 * time.Millisecond)
}

// changesOf reads a whole history in small pages.
func changesOf(t *testing.T, api teststore.API, topic topicpath.Topic, since time.Time) (all []statestore.Change) {
	t.Helper()
	for opts := (statestore.HistoryOptions{Since: since, Limit: 2}); ; {
		page, err := api.History(t.Context(), topic, opts)
		testkit.Check(t, err)
		all = append(all, page.Changes...)
		if page.Next == "" {
			return all
		}
		opts.Cursor = page.Next
	}
}

// rpmOf decodes an rpm below 64, which Avro writes as twice that number.
func rpmOf(e statestore.Entry) int { return int(e.Envelope.Payload[0] / 2) }

func describeChanges(changes []statestore.Change) string {
	var words []string
	for _, change := range changes {
		switch {
		case change.Kind == statestore.EventPut:
			words = append(words, fmt.Sprint(rpmOf(change.Entry)))
		case change.Expired:
			words = append(words, "expired")
		default:
			words = append(words, string(change.Kind))
		}
	}
	return strings.Join(words, " ")
}

func wantChanges(t *testing.T, api teststore.API, topic topicpath.Topic, want string) []statestore.Change {
	t.Helper()
	changes := changesOf(t, api, topic, time.Time{})
	if got := describeChanges(changes); got != want {
		t.Fatalf("the history of %s is %q, want %q", topic, got, want)
	}
	return changes
}

func TestATopicsHistory(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		ctx := t.Context()
		keepPumps(t, w.Registry, 0, 0)
		wantChanges(t, w, pump, "")
		putRPMs(t, w, pump, 1, 2)
		wantChanges(t, w, pump, "2")

		keepPumps(t, w.Registry, 10, time.Hour)
		putRPMs(t, w, pump, 3)
		testkit.Check(t, w.Delete(ctx, pump))
		time.Sleep(2 * time.Millisecond)
		brief := plcOp(pump, 4)
		brief.Envelope.TTL = 20 * time.Millisecond
		apply(t, w, brief)
		testkit.Eventually(t, "the expiry", func() bool { return changesOf(t, w, pump, time.Time{})[0].Expired })
		putRPMs(t, w, pump, 5)
		present := testkit.Must(w.Get(ctx, pump))
		changes := wantChanges(t, w, pump, "5 expired 4 delete 3 2")
		if !reflect.DeepEqual(changes[0].Entry, present) {
			t.Errorf("the newest change is %+v, but the value is %+v", changes[0].Entry, present)
		}
		deleter := changes[3].Actor
		if changes[0].Actor != "plc" || changes[1].Actor != "" || deleter != "local" && deleter != "anonymous" {
			t.Errorf("wrong actors in %+v", changes)
		}
		if got := describeChanges(changesOf(t, w, pump, changes[3].Entry.StoredAt)); got != "5 expired 4 delete" {
			t.Errorf("since the delete: %s", got)
		}

		for _, i := range []int{0, 2, 4, 5} {
			want := changes[i].Entry
			if got := testkit.Must(w.GetAt(ctx, pump, want.StoredAt, "")); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
		for at, want := range map[time.Time]error{
			changes[3].Entry.StoredAt:                        statestore.ErrTopicNotFound,
			changes[2].Entry.ExpiresAt:                       statestore.ErrTopicNotFound,
			changes[5].Entry.StoredAt.Add(-time.Millisecond): statestore.ErrHistoryNotKept,
			{}: statestore.ErrHistoryNotKept,
		} {
			_, err := w.GetAt(ctx, pump, at, "")
			testkit.WantError(t, err, want, pump.String())
		}

		// Both reads resolve values for a newer reader.
		teststore.Register(t, w.Registry, pump11)
		newer := schemareg.Version{Major: 1, Minor: 1}
		page := testkit.Must(w.History(ctx, pump, statestore.HistoryOptions{As: "1.1", Limit: 5}))
		then := testkit.Must(w.GetAt(ctx, pump, changes[4].Entry.StoredAt, "1"))
		if then.Version != newer || !reflect.DeepEqual(page.Changes[4].Entry, then) {
			t.Errorf("as 1.1: %+v and %+v", page.Changes[4].Entry, then)
		}
		_, err := w.History(ctx, topicpath.MustParse("Site.2.Pump"), statestore.HistoryOptions{Cursor: page.Next})
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "cursor")
		teststore.WantSound(t, w.Store)
	})
}

func TestScopesBindHistories(t *testing.T) {
	ctx := t.Context()
	store := teststore.Bolt(t).Open(statestore.Options{})
	keepPumps(t, store.Registry(), 10, 0)
	tokens := teststore.NewTokens(t)
	url := teststore.ServeTo(t, store, tokens.Access)
	as := func(identity string, scopes ...string) *client.Client {
		return teststore.ConnectWith(t, url, client.Options{Token: tokens.For(identity, scopes...)})
	}
	putRPMs(t, store, pump, 1)
	testkit.Check(t, as("plc", "write:Site.>").Delete(ctx, pump))
	putRPMs(t, store, pump, 2)
	testkit.Must(as("ann", "admin").DeleteAll(ctx, statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")}))

	changes := wantChanges(t, as("web", "read:Site.*.Pump"), pump, "delete 2 delete 1")
	if changes[0].Actor != "ann" || changes[2].Actor != "plc" {
		t.Errorf("deleted by %q and %q", changes[0].Actor, changes[2].Actor)
	}
	other := as("other", "read:Site.2.>", "write:Site.>")
	_, err := other.History(ctx, pump, statestore.HistoryOptions{})
	testkit.WantError(t, err, statestore.ErrForbidden)
	_, err = other.GetAt(ctx, pump, changes[1].Entry.StoredAt, "")
	testkit.WantError(t, err, statestore.ErrForbidden)
}

func TestAHistoryOfLargeValuesComesInBoundedPages(t *testing.T) {
	const puts, size = 21, 900 << 10
	store := teststore.Bolt(t).Open(statestore.Options{})
	keepPumps(t, store.Registry(), puts, 0)
	teststore.Register(t, store.Registry(), pump11)
	for rpm := range puts {
		op := plcOp(pump, rpm)
		op.JSON = fmt.Appendf(nil, `{"rpm":%d,"site":"%s"}`, rpm, strings.Repeat("x", size))
		apply(t, store, op)
	}
	var all []statestore.Change
	for opts := (statestore.HistoryOptions{}); len(all) == 0 || opts.Cursor != ""; {
		page := testkit.Must(store.History(t.Context(), pump, opts))
		if (len(page.Changes)-1)*size > statestore.MaxPageBytes || len(page.Changes) == puts {
			t.Fatalf("a page has %d changes", len(page.Changes))
		}
		all = append(all, page.Changes...)
		opts.Cursor = page.Next
	}
	if got := describeChanges(all); got != "20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0" {
		t.Error(got)
	}
}

func TestHistoriesAreExportedAndImported(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		ctx := t.Context()
		gone, brief := topicpath.MustParse("Site.gone.Pump"), topicpath.MustParse("Site.brief.Pump")
		source := teststore.Bolt(t).Open(statestore.Options{Partitions: 3})
		keepPumps(t, source.Registry(), 5, time.Hour)
		putRPMs(t, source, pump, 1, 2)
		testkit.Check(t, source.Delete(ctx, pump))
		putRPMs(t, source, pump, 3, 4, 5)
		putRPMs(t, source, gone, 6, 7)
		testkit.Check(t, source.Delete(ctx, gone))
		putRPMs(t, source, brief, 8)
		last := plcOp(brief, 9)
		last.Envelope.TTL = 200 * time.Millisecond
		apply(t, source, last)
		file := export(t, source)
		time.Sleep(last.Envelope.TTL)

		target := e.Open(statestore.Options{Partitions: 2})
		for range 2 { // An import is safe to repeat.
			testkit.Must(target.Import(ctx, bytes.NewReader(file), statestore.ImportOptions{}))
			for topic, want := range map[topicpath.Topic]string{pump: "5 4 3 delete 2", gone: "delete 7 6"} {
				if got := wantChanges(t, target, topic, want); !reflect.DeepEqual(got, wantChanges(t, source, topic, want)) {
					t.Errorf("the history of %s has changed: %+v", topic, got)
				}
			}
			wantChanges(t, target, brief, "expired 9 8")
		}
		putRPMs(t, target, gone, 10)
		wantChanges(t, target, gone, "10 delete 7 6")
		teststore.WantSound(t, target)

		partial := teststore.Bolt(t).Open(statestore.Options{})
		only := statestore.ImportOptions{Match: topicpath.MustParsePattern("Site.gone.>")}
		testkit.Must(partial.Import(ctx, bytes.NewReader(file), only))
		wantChanges(t, partial, gone, "delete 7 6")
		wantChanges(t, partial, pump, "")
	})
}

// undoDelete gives pump the history "2 delete 3 2 1", by importing a backup from before the 3.
// It returns the changes.
func undoDelete(t *testing.T, store *statestore.Store) []statestore.Change {
	t.Helper()
	keepPumps(t, store.Registry(), 10, 0)
	putRPMs(t, store, pump, 1, 2)
	file := export(t, store)
	putRPMs(t, store, pump, 3)
	testkit.Check(t, store.Delete(t.Context(), pump))
	time.Sleep(2 * time.Millisecond)
	testkit.Must(store.Import(t.Context(), bytes.NewReader(file), statestore.ImportOptions{}))
	time.Sleep(2 * time.Millisecond)
	return wantChanges(t, store, pump, "2 delete 3 2 1")
}

func TestSinceSeesPastAnImportedValue(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		changes := undoDelete(t, store)
		want := map[time.Time]string{
			changes[2].Entry.StoredAt:                       "2 delete 3",
			changes[1].Entry.StoredAt.Add(time.Millisecond): "2",
			time.Now(): "",
		}
		for _, newer := range []string{"", "4 "} { // After the 4, the imported value is the last of its page.
			if newer != "" {
				putRPMs(t, store, pump, 4)
			}
			for since, older := range want {
				if got := describeChanges(changesOf(t, store, pump, since)); got != strings.TrimSpace(newer+older) {
					t.Errorf("since %s: got %q, want %q", since, got, newer+older)
				}
			}
		}
	})
}

func TestThePastOfAnImportedValueIsExportedAndImported(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		source := teststore.Bolt(t).Open(statestore.Options{})
		want := undoDelete(t, source)
		file := export(t, source)
		target := e.Open(statestore.Options{})
		for range 2 {
			testkit.Must(target.Import(t.Context(), bytes.NewReader(file), statestore.ImportOptions{}))
			if got := wantChanges(t, target, pump, describeChanges(want)); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
		_, err := target.GetAt(t.Context(), pump, want[1].Entry.StoredAt, "")
		testkit.WantError(t, err, statestore.ErrTopicNotFound)
		putRPMs(t, target, pump, 4)
		wantChanges(t, target, pump, "4 2 delete 3 2 1")
		teststore.WantSound(t, target)
	})
}

func TestAnImportedHistoryEndsAtTheExportedValue(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		source := teststore.Bolt(t).Open(statestore.Options{})
		keepPumps(t, source.Registry(), 10, 0)
		putRPMs(t, source, pump, 1, 2)
		var file bytes.Buffer
		writeMeanwhile := sync.OnceFunc(func() { putRPMs(t, source, pump, 3, 4) })
		testkit.Must(source.Export(t.Context(), &file, statestore.ExportOptions{Progress: func(values int64) {
			if values > 0 {
				writeMeanwhile()
			}
		}}))
		wantChanges(t, source, pump, "4 3 2 1")

		target := e.Open(statestore.Options{})
		testkit.Must(target.Import(t.Context(), &file, statestore.ImportOptions{}))
		wantChanges(t, target, pump, "2 1")
	})
}
