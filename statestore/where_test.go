package statestore_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var allPumps = topicpath.MustParsePattern("Site.*.Pump")

func pumpAt(site any, rpm int) statestore.Op {
	return jsonOp(fmt.Sprintf("Site.%v.Pump", site), fmt.Sprintf(`{"rpm":%d}`, rpm))
}

// putPumps puts pumps at the sites 00000, 00001 and so on. Each runs at the number of its site.
func putPumps(t *testing.T, api teststore.API, count int) {
	ops := make([]statestore.Op, count)
	for i := range ops {
		ops[i] = pumpAt(fmt.Sprintf("%05d", i), i)
	}
	for chunk := range slices.Chunk(ops, statestore.MaxPageEntries) {
		testkit.Check(t, testkit.Must(api.ApplyBatch(t.Context(), chunk))[0].Err)
	}
}

// counter returns the store or the client behind an API.
func counter(api teststore.API) statestore.Counter {
	if w, ok := api.(way); ok {
		api = w.API
	}
	return api.(statestore.Counter)
}

func count(t *testing.T, api teststore.API, opts statestore.CountOptions) statestore.Count {
	t.Helper()
	total, err := counter(api).Count(t.Context(), opts)
	testkit.Check(t, err)
	return total
}

func TestListingsCountsAndDeletesSelectAlike(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{Partitions: 3}, func(t *testing.T, w way) {
		valve := teststore.Register(t, w.Registry, pump10, record("plant.Valve_v1", field("open", "boolean")))
		apply(t, w, pumpAt(1, 0))
		named := pumpAt(2, 20)
		named.Envelope.Producer.ID = "gateway"
		apply(t, w, named)
		teststore.Register(t, w.Registry, pump11, pump20)
		for version, op := range map[string]statestore.Op{
			"1.1": jsonOp("Site.3.Pump", `{"rpm":30,"site":"there"}`),
			"2.0": jsonOp("Site.4.Pump", `{"hertz":50}`),
			"1.0": jsonOp("Site.4.Valve", `{"open":true}`),
		} {
			op.Version = version
			apply(t, w, op)
		}
		elsewhere := avroenv.Envelope{Topic: topicpath.MustParse("Site.5.Valve"), Fingerprint: valve}
		elsewhere.DataRef = testkit.DataRef()
		apply(t, w, statestore.Op{Envelope: elsewhere})

		for where, want := range map[string]string{
			`value.rpm >= 20`:                     "2.Pump 3.Pump",
			`value.site == "here"`:                "1.Pump 2.Pump", // by the default of the newest minor
			`value.hertz == 50 || value.rpm == 0`: "1.Pump 4.Pump",
			`60 / value.rpm > 0`:                  "2.Pump 3.Pump",
			`value.open`:                          "4.Valve",
			`topic.endsWith("Valve")`:             "4.Valve 5.Valve",
			`ids.Site == "4"`:                     "4.Pump 4.Valve",
			`producer == "gateway"`:               "2.Pump",
			`now - stored_at > duration("1h")`:    "",
			`now - produced_at < duration("1h")`:  "1.Pump 2.Pump 3.Pump 4.Pump 4.Valve 5.Valve",
			`stored_at > now - duration("8760h")`: "1.Pump 2.Pump 3.Pump 4.Pump 4.Valve 5.Valve",
		} {
			topics, _ := listAll(t, w, statestore.ListOptions{Where: where, Limit: 1, OmitPayloads: true}, func() {})
			counted := count(t, w, statestore.CountOptions{Where: where})
			dryRun := statestore.DeleteOptions{Match: topicpath.MustParsePattern(">"), Where: where, DryRun: true}
			deleted := testkit.Must(w.DeleteAll(t.Context(), dryRun))
			got := strings.ReplaceAll(strings.Join(topics, " "), "Site.", "")
			if got != want || counted != (statestore.Count{Count: len(topics)}) || deleted != len(topics) {
				t.Errorf("%s: listed %q, counted %+v and would delete %d; want %q", where, got, counted, deleted, want)
			}
		}
		for opts, want := range map[statestore.CountOptions]int{
			{}:                                   6,
			{Match: allPumps}:                    4,
			{Type: "Pump_v1"}:                    3,
			{Type: "Valve", Where: "value.open"}: 1,
		} {
			if got := count(t, w, opts); got.Count != want {
				t.Errorf("%+v: got %+v, want %d", opts, got, want)
			}
		}

		deleted := testkit.Must(w.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, Where: "value.rpm > 0"}))
		left, _ := listAll(t, w, statestore.ListOptions{Match: allPumps}, func() {})
		if deleted != 2 || !slices.Equal(left, []string{"Site.1.Pump", "Site.4.Pump"}) {
			t.Errorf("deleted %d, and left %v", deleted, left)
		}
	})
}

func TestABadFilterIsRefusedEverywhere(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10, record("plant.Valve_v1", field("open", "boolean")))
		apply(t, w, pumpAt(1, 1))
		const ten = "[0,1,2,3,4,5,6,7,8,9]"
		for where, phrase := range map[string]string{
			`value.rmp > 1`:     "column",
			`value.open`:        "open", // No topic of the pattern holds a valve.
			`value.rpm > "one"`: "column",
			`value.rpm`:         "true or false",
			` `:                 "",
			strings.Repeat(ten+".all(x, ", 6) + "value.rpm > 0" + strings.Repeat(")", 6): "too much work",
		} {
			_, listErr := w.List(t.Context(), statestore.ListOptions{Match: allPumps, Where: where})
			_, countErr := counter(w).Count(t.Context(), statestore.CountOptions{Match: allPumps, Where: where})
			_, deleteErr := w.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, Where: where})
			_, watchErr, _ := watchWhere(t, w, where, "").next()
			for _, err := range []error{listErr, countErr, deleteErr, watchErr} {
				testkit.WantError(t, err, statestore.ErrInvalidExpression, phrase)
			}
		}
		_, err, _ := watchWhere(t, w, "stored_at < now", "").next()
		testkit.WantError(t, err, statestore.ErrInvalidExpression, "now")
		_, err = counter(w).Count(t.Context(), statestore.CountOptions{Type: "Pump", Where: "value.open"})
		testkit.WantError(t, err, statestore.ErrInvalidExpression, "open")
		_, err = w.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, As: "1"})
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "needs a where")

		apply(t, w, pumpAt(2, 1))
		next := testkit.Must(w.List(t.Context(), statestore.ListOptions{Where: "true", Limit: 1})).Next
		_, err = w.List(t.Context(), statestore.ListOptions{Where: "false", Cursor: next})
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "cursor")
	})
}

func TestAFilteredPageDoesBoundedWork(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	putPumps(t, store, 10_002)
	topics, sizes := listAll(t, store, statestore.ListOptions{Where: "value.rpm == 10001"}, func() {})
	if !slices.Equal(topics, []string{"Site.10001.Pump"}) || sizes[0] != 0 {
		t.Errorf("got %v, in pages of %v", topics, sizes)
	}
	topics, _ = listAll(t, store, statestore.ListOptions{Where: "value.rpm % 7 == 0", Limit: 37}, func() {})
	if len(topics) != 1429 || !slices.IsSorted(topics) || len(slices.Compact(topics)) != 1429 {
		t.Errorf("got %d topics", len(topics))
	}
}

func TestThePagesOfACountAddUp(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{Partitions: 3})
		teststore.Register(t, store.Registry(), pump10)
		putPumps(t, store, 60)
		for where, want := range map[string]int{"": 60, "value.rpm < 25": 25} {
			for _, pageSize := range []int{1, 7, 20} {
				opts := statestore.CountOptions{Where: where}
				total, pages := 0, 0
				for ; pages == 0 || opts.Cursor != ""; pages++ {
					page := testkit.Must(store.CountAtMost(t.Context(), opts, pageSize))
					total += page.Count
					opts.Cursor = page.Next
				}
				if total != want || pages < 2 {
					t.Errorf("%q by %d: counted %d in %d pages, want %d", where, pageSize, total, pages, want)
				}
			}
		}

		// A client goes on from a page to the end.
		opts := statestore.CountOptions{Where: "value.rpm >= 0"}
		opts.Cursor = testkit.Must(store.CountAtMost(t.Context(), opts, 7)).Next
		if rest := count(t, teststore.Connect(t, teststore.Serve(t, store)), opts); rest.Count != 53 {
			t.Errorf("got %+v", rest)
		}
		_, err := restrict(t, store, "a", "read:Site.00001.>").Count(t.Context(), opts)
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "cursor")
	})
}

func TestScopesBindFiltersAndCounts(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	for site := range 4 {
		apply(t, store, pumpAt(site, 1))
	}
	const where = "value.rpm == 1"
	limited := restrict(t, store, "a", "read:Site.1.>", "read:Site.2.>", "write:Site.2.>", "write:Site.3.>")
	topics, _ := listAll(t, limited, statestore.ListOptions{Where: where}, func() {})
	all, passing := count(t, limited, statestore.CountOptions{}), count(t, limited, statestore.CountOptions{Where: where})
	if !slices.Equal(topics, []string{"Site.1.Pump", "Site.2.Pump"}) || all.Count != 2 || passing.Count != 2 {
		t.Errorf("listed %v, and counted %+v and %+v", topics, all, passing)
	}
	watchWhere(t, limited, where, "").want("put Site.1.Pump", "put Site.2.Pump", "synced")

	writeOnly := topicpath.MustParsePattern("Site.3.>")
	_, err := limited.Count(t.Context(), statestore.CountOptions{Match: writeOnly})
	testkit.WantError(t, err, statestore.ErrForbidden)
	_, err = limited.DeleteAll(t.Context(), statestore.DeleteOptions{Match: writeOnly, Where: where, DryRun: true})
	testkit.WantError(t, err, statestore.ErrForbidden, "read")
	deleted := testkit.Must(limited.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, Where: where}))
	if deleted != 1 {
		t.Errorf("deleted %d, but only Site.2 may be both read and written", deleted)
	}
	wantAbsent(t, store, topicpath.MustParse("Site.2.Pump"))
}

func TestAFilteredDeleteSparesAValueThatHasStoppedMatching(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), pump10)
		putPumps(t, store, 3)
		// The policy is asked after the values were read, and before any is deleted.
		replace := sync.OnceFunc(func() { apply(t, store, pumpAt("00001", 1000)) })
		racing := store.Restrict(policyWithHook{Unrestricted: access.Local, beforeRead: replace})
		deleted := testkit.Must(racing.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, Where: "value.rpm < 9"}))
		left, _ := listAll(t, store, statestore.ListOptions{}, func() {})
		if deleted != 2 || !slices.Equal(left, []string{"Site.00001.Pump"}) {
			t.Errorf("deleted %d, and left %v", deleted, left)
		}
	})
}

type policyWithHook struct {
	access.Unrestricted
	beforeRead func()
}

func (p policyWithHook) CheckRead(topicpath.Topic) error {
	p.beforeRead()
	return nil
}

func TestAFilterReportsDamagedValues(t *testing.T) {
	e := teststore.Miniredis(t)
	store := e.Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	putPumps(t, store, 2)
	e.TamperWithTopic(teststore.Records, "Site.00001.Pump", func(stored []byte) []byte { return stored[:len(stored)-1] })
	const where = "value.rpm > 5"
	page := testkit.Must(store.List(t.Context(), statestore.ListOptions{Where: where}))
	counted := count(t, store, statestore.CountOptions{Where: where})
	if len(page.Entries) != 0 || len(page.Damaged) != 1 || counted != (statestore.Count{Unreadable: 1}) {
		t.Errorf("got %+v and %+v", page, counted)
	}
	deleted := testkit.Must(store.DeleteAll(t.Context(), statestore.DeleteOptions{Match: allPumps, Where: "true"}))
	if deleted != 1 {
		t.Errorf("deleted %d", deleted)
	}
	watch := watchWhere(t, store, where, "")
	watch.want("unreadable Site.00001.Pump", "synced")
	apply(t, store, pumpAt("00001", 0))
	watch.want("delete Site.00001.Pump")
}
