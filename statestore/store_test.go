package statestore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	record, field, jsonOp = testkit.Record, testkit.Field, teststore.JSON

	pump10, pump11, pump20 = teststore.Pump10, teststore.Pump11, teststore.Pump20

	pump = topicpath.MustParse(pumpTopic)
)

const pumpTopic = "Site.köln~2F1.Pump"

type way = teststore.Way

func everywhere(t *testing.T, test func(*testing.T, way)) {
	teststore.Everywhere(t, statestore.Options{}, test)
}

func apply(t *testing.T, w teststore.API, op statestore.Op) statestore.Result {
	t.Helper()
	result, err := w.Apply(t.Context(), op)
	testkit.Check(t, err)
	return result
}

func wantRefused(t *testing.T, w teststore.API, op statestore.Op, want error, phrases ...string) {
	t.Helper()
	_, err := w.Apply(t.Context(), op)
	testkit.WantError(t, err, want, phrases...)
}

func wantAbsent(t *testing.T, w teststore.API, topic topicpath.Topic) {
	t.Helper()
	_, err := w.Get(t.Context(), topic)
	testkit.WantError(t, err, statestore.ErrTopicNotFound, topic.String())
}

func TestPutGetDelete(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		ctx, fp := t.Context(), teststore.Register(t, w.Registry, pump10)
		testkit.Check(t, w.Ping(ctx))
		wantAbsent(t, w, pump)

		env := testkit.WithAllFields(avroenv.Envelope{Topic: pump, Fingerprint: fp, Payload: []byte{0x80, 0x00}}) // an overlong zero
		first := testkit.Must(w.Put(ctx, env))
		version := schemareg.Version{Major: 1}
		if want := (statestore.Result{Topic: pump, Revision: first.Revision, Fingerprint: fp, Version: version, Outcome: statestore.Applied, Created: true}); first != want {
			t.Errorf("got %+v", first)
		}
		got := testkit.Must(w.Get(ctx, pump))
		if want := (statestore.Entry{Envelope: env, Revision: first.Revision, Type: "plant.Pump", Version: version, ExpiresAt: got.ExpiresAt, StoredAt: got.ExpiresAt.Add(-env.TTL)}); !reflect.DeepEqual(got, want) ||
			time.Until(got.ExpiresAt).Round(30*time.Minute) != time.Hour {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		if listed := testkit.Must(w.List(ctx, statestore.ListOptions{})).Entries; !reflect.DeepEqual(listed, []statestore.Entry{got}) {
			t.Errorf("listed %+v", listed)
		}

		second := testkit.Must(w.Put(ctx, avroenv.Envelope{Topic: pump, Fingerprint: fp, DataRef: testkit.DataRef()}))
		got = testkit.Must(w.Get(ctx, pump))
		if second.Created || second.Revision <= first.Revision || got.Envelope.DataRef != testkit.DataRef() || !got.ExpiresAt.IsZero() || time.Since(got.Envelope.ProducedAt) > time.Hour {
			t.Errorf("got %+v, %+v", second, got)
		}

		testkit.Check(t, w.Delete(ctx, pump))
		testkit.Check(t, w.Delete(ctx, pump))
		wantAbsent(t, w, pump)
		if third := apply(t, w, jsonOp(pumpTopic, `{"rpm":1}`)); !third.Created || third.Revision <= second.Revision {
			t.Errorf("got %+v", third)
		}
	})
}

func TestRefusedWritesLeaveTheValueAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		grid := teststore.Register(t, w.Registry, record("plant.Pump_v3", field("grid", testkit.NullArrays)))
		namesake := teststore.Register(t, w.Registry, record("other.Pump_v1"))
		fp := teststore.Register(t, w.Registry, pump10, pump11)
		testkit.Must(w.Registry.Configure(t.Context(), "Pump", schemareg.Config{DefaultMajor: 1}))
		stored := apply(t, w, jsonOp(pumpTopic, `{"rpm":1}`))

		binary := func(fp fingerprint.Fingerprint, payload string) statestore.Op {
			return statestore.Op{Envelope: avroenv.Envelope{Topic: pump, Fingerprint: fp, Payload: []byte(payload)}}
		}
		wantRefused(t, w, binary(fp, "\x02\x06ab"), statestore.ErrInvalidPayload, "field site: truncated", "plant.Pump 1.1")
		wantRefused(t, w, binary(fp, "\x02\x00\x00"), statestore.ErrInvalidPayload, "1 trailing bytes")
		wantRefused(t, w, binary(fp, "\x02\x02\xff"), statestore.ErrInvalidPayload, "field site", "UTF-8")
		wantRefused(t, w, binary(fp, "\xff\xff\xff\xff\x7f\x00"), statestore.ErrInvalidPayload, "field rpm", "out of range")
		wantRefused(t, w, binary(grid, string(testkit.NullArraysPayload())), statestore.ErrInvalidPayload, "field grid[")
		wantRefused(t, w, binary(fingerprint.FromUint64(1), ""), schemareg.ErrSchemaNotFound, "0000000000000001")
		wantRefused(t, w, binary(fingerprint.Fingerprint{}, ""), avroenv.ErrMissingFingerprint)
		wantRefused(t, w, binary(namesake, ""), statestore.ErrTypeMismatch, "holds a plant.Pump")
		wantRefused(t, w, binary(avroenv.SchemaFingerprint(), ""), statestore.ErrTypeMismatch)
		wantRefused(t, w, binary(fp, strings.Repeat("x", statestore.DefaultMaxEnvelope+1)), statestore.ErrTooLarge)
		wantRefused(t, w, jsonOp(pumpTopic, `{"rpm":1,"site":"`+strings.Repeat("x", statestore.DefaultMaxEnvelope-20)+`"}`), statestore.ErrTooLarge, "data_ref")
		wantRefused(t, w, jsonOp(pumpTopic, `{"rpm":1,"sit":""}`), statestore.ErrInvalidPayload, `unknown field "sit"`, "no earlier minor")
		wantRefused(t, w, jsonOp(pumpTopic, `{"rpm":"1"}`), statestore.ErrInvalidPayload, "field rpm: expected int")
		wantRefused(t, w, jsonOp(pumpTopic, `{"rpm":3000000000}`), statestore.ErrInvalidPayload, "field rpm", "out of range")
		wantRefused(t, w, jsonOp(pumpTopic, ``), statestore.ErrInvalidPayload, "not JSON")
		wantRefused(t, w, jsonOp("Site.1.Valve", `{}`), schemareg.ErrTypeNotFound, "Valve_v1")
		wantRefused(t, w, statestore.Op{}, avroenv.ErrMissingTopic)
		unsequenced := jsonOp(pumpTopic, `{"rpm":2}`)
		unsequenced.Envelope.Sequence = 1
		wantRefused(t, w, unsequenced, avroenv.ErrInvalidSequence)

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := w.Apply(cancelled, jsonOp(pumpTopic, `{"rpm":2}`))
		testkit.WantError(t, err, statestore.ErrUnavailable)
		testkit.WantError(t, err, context.Canceled)

		if got := testkit.Must(w.Get(t.Context(), pump)); got.Revision != stored.Revision {
			t.Errorf("the value is now %+v", got)
		}
	})
}

func TestAJSONWritePicksItsSchema(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		withoutSite := record("plant.Pump_v1", field("rpm", "int"), field("spare", `["null","int"]`, `"default":null`))
		fp10 := teststore.Register(t, w.Registry, pump10)
		teststore.Register(t, w.Registry, pump11, withoutSite, pump20)
		op := func(value, version string) statestore.Op {
			op := jsonOp(pumpTopic, value)
			op.Version = version
			return op
		}
		want := func(op statestore.Op, version string) {
			t.Helper()
			if got := apply(t, w, op).Version.String(); got != version {
				t.Errorf("%s was written as %s, want %s", op.JSON, got, version)
			}
		}
		want(op(`{"rpm":1}`, ""), "1.2")
		want(op(`{"rpm":1,"site":"x"}`, ""), "1.1")
		want(op(`{"rpm":1}`, "1.0"), "1.0")
		wantRefused(t, w, op(`{"hertz":1}`, ""), statestore.ErrInvalidPayload)
		wantRefused(t, w, op(`{"rpm":1}`, "1.9"), schemareg.ErrSchemaNotFound)
		want(op(`{"hertz":1}`, "2"), "2.0")
		wantRefused(t, w, op(`{"rpm":1}`, ""), statestore.ErrMajorMismatch, "plant.Pump_v2")

		pinned := op(`{"rpm":1}`, "")
		pinned.Envelope.Fingerprint = fp10
		want(pinned, "1.0")
		pinned.Version = "1.1"
		wantRefused(t, w, pinned, statestore.ErrInvalidRequest)

		tagged := op(`{"rpm":1,"spare":2}`, "")
		tagged.Form = schemareg.AvroJSON
		wantRefused(t, w, tagged, statestore.ErrInvalidPayload, "field spare")

		testkit.Must(w.Registry.Configure(t.Context(), "Pump", schemareg.Config{DefaultMajor: 2}))
		want(jsonOp("Site.2.Pump", `{"hertz":1}`), "2.0")
	})
}

func TestANewMinorDoesNotChangeWhatAPublisherMeans(t *testing.T) {
	store := teststore.Miniredis(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), record("Pump_v1", field("s", "string")),
		`{"x-compatibility":"backward",`+record("Pump_v1", field("s", "bytes"), field("n", "int", `"default":0`))[1:])
	for value, want := range map[string]string{`{"s":"abcd"}`: "1.0", `{"s":"abcd","n":1}`: "1.1"} {
		if got := apply(t, store, jsonOp(pumpTopic, value)).Version.String(); got != want {
			t.Errorf("%s was written as %s", value, got)
		}
	}
}

func TestALargeValueIsNotTriedAgainstEveryMinor(t *testing.T) {
	store := teststore.Miniredis(t).Open(statestore.Options{})
	for i := range 5 {
		teststore.Register(t, store.Registry(), fmt.Sprintf(`{"doc":"%d",%s`, i, pump10[1:]))
	}
	wantRefused(t, store, jsonOp(pumpTopic, strings.Repeat(" ", 7<<20)+"{}"), statestore.ErrInvalidPayload, "field rpm", "name its version")
}

func TestASecondServerCatchesUpBeforeItRefuses(t *testing.T) {
	e := teststore.Miniredis(t)
	a, b := e.Open(statestore.Options{}), e.Open(statestore.Options{})
	teststore.Register(t, a.Registry(), pump10)
	apply(t, b, jsonOp(pumpTopic, `{"rpm":1}`))
	teststore.Register(t, a.Registry(), pump11)
	apply(t, b, jsonOp(pumpTopic, `{"rpm":1,"site":"x"}`))
	testkit.Must(a.Put(t.Context(), avroenv.Envelope{Topic: pump, Fingerprint: teststore.Register(t, a.Registry(), pump20), Payload: make([]byte, 8)}))
	if got := testkit.Must(b.Get(t.Context(), pump)).Version.String(); got != "2.0" {
		t.Errorf("got %s", got)
	}
}

// A write that was checked against an outdated registry is repeated under the new one.
// Here that adds a subscription, whose backlog shows which registry the write went by.
func TestWritesAreRepeatedWhenTheRegistryHasChanged(t *testing.T) {
	const topics = 6
	writes := map[string]func(*testing.T, *statestore.Store, []statestore.Op){
		"alone": func(t *testing.T, store *statestore.Store, ops []statestore.Op) {
			for _, op := range ops {
				apply(t, store, op)
			}
		},
		"batch": func(t *testing.T, store *statestore.Store, ops []statestore.Op) {
			for _, item := range testkit.Must(store.ApplyBatch(t.Context(), ops)) {
				testkit.Check(t, item.Err)
			}
		},
		"transaction": func(t *testing.T, store *statestore.Store, ops []statestore.Op) {
			for pair := range slices.Chunk(ops, 2) {
				testkit.Must(store.Txn(t.Context(), pair))
			}
		},
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			e := teststore.Miniredis(t)
			current := e.Open(statestore.Options{Partitions: 3})
			teststore.Register(t, current.Registry(), pump10)
			outdated := e.Open(statestore.Options{})
			var ops []statestore.Op
			for i := range topics {
				ops = append(ops, jsonOp(fmt.Sprintf("Site.%d.Hall.%d.Pump", i/2, i), `{"rpm":1}`))
			}

			jobs := subscribe(t, current, schemareg.Subscription{Start: schemareg.FromNow})
			write(t, outdated, ops)
			jobs.wantState(topics, 0, 0)
		})
	}
}

func TestConcurrentCallersReadTheirOwnWrites(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{Partitions: 3}, func(t *testing.T, w way) {
		fp := teststore.Register(t, w.Registry, pump10)
		var wg sync.WaitGroup
		for caller := range 32 {
			wg.Go(func() {
				topic := topicpath.MustParse(fmt.Sprintf("Site.%d.Pump", caller))
				for i := range byte(10) {
					put := testkit.Must(w.Put(t.Context(), avroenv.Envelope{Topic: topic, Fingerprint: fp, Payload: []byte{i}}))
					if got := testkit.Must(w.Get(t.Context(), topic)); got.Revision != put.Revision || !bytes.Equal(got.Envelope.Payload, []byte{i}) {
						t.Errorf("put %+v, got %+v", put, got)
					}
				}
			})
		}
		wg.Wait()
	})
}

// Servers that write one topic at once do not get in each other's way: no write fails, and none is repeated.
func TestFourServersOnOneTopic(t *testing.T) {
	const servers, writesEach = 4, 100
	e := teststore.Redis(t)
	teststore.Register(t, e.Open(statestore.Options{}).Registry(), pump10)
	var writers sync.WaitGroup
	for server := range servers {
		store := e.Open(statestore.Options{})
		writers.Go(func() {
			for sequence := int64(1); sequence <= writesEach; sequence++ {
				op := withID(fmt.Sprint(server, "-", sequence), jsonOp(pumpTopic, `{"rpm":1}`))
				op.Envelope.Producer.ID = fmt.Sprint("server", server)
				op.Envelope.Sequence = sequence
				op.Envelope.TTL = time.Hour
				if got, err := store.Apply(t.Context(), op); err != nil || got.Outcome != statestore.Applied || got.Gap != 0 {
					t.Errorf("write %d of server %d: got %+v, %v", sequence, server, got, err)
					return
				}
			}
		})
	}
	writers.Wait()
	teststore.WantSound(t, e.Open(statestore.Options{}))
}

func TestConditions(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		put := func(c statestore.Condition) statestore.Op {
			op := jsonOp(pumpTopic, `{"rpm":1}`)
			op.If = c
			return op
		}
		del := func(c statestore.Condition) statestore.Op {
			return statestore.Op{Action: statestore.Delete, Envelope: avroenv.Envelope{Topic: pump}, If: c}
		}
		wantRefused(t, w, put(statestore.IfPresent()), statestore.ErrRevisionMismatch, "holds no value")
		wantRefused(t, w, del(statestore.IfPresent()), statestore.ErrRevisionMismatch)
		first := apply(t, w, put(statestore.IfAbsent())).Revision
		wantRefused(t, w, put(statestore.IfAbsent()), statestore.ErrRevisionMismatch, fmt.Sprint("is at revision ", first))
		wantRefused(t, w, put(statestore.IfRevision(-1)), statestore.ErrInvalidRequest)
		second := apply(t, w, put(statestore.IfRevision(first))).Revision
		wantRefused(t, w, del(statestore.IfRevision(first)), statestore.ErrRevisionMismatch)
		if deleted := apply(t, w, del(statestore.IfRevision(second))); deleted.Revision <= second {
			t.Errorf("got %+v", deleted)
		}
		wantAbsent(t, w, pump)
	})
}

func TestDeduplication(t *testing.T) {
	tags := field("tags", `{"type":"map","values":"int"}`)
	site := func(fallback string) string { return field("site", "string", `"default":"`+fallback+`"`) }
	everywhere(t, func(t *testing.T, w way) {
		fp := teststore.Register(t, w.Registry, record("Pump_v1", tags, site("a")))
		message := func(value string) statestore.Op {
			op := jsonOp(pumpTopic, value)
			op.If, op.Envelope.MessageID, op.Envelope.Producer.ID, op.Envelope.Sequence = statestore.IfAbsent(), "m1", "p", 1
			return op
		}
		first := apply(t, w, message(`{"tags":{"x":1,"y":2},"site":"a"}`))
		later := apply(t, w, jsonOp(pumpTopic, `{"tags":{}}`))
		wantDuplicate := func(op statestore.Op) {
			t.Helper()
			if got := apply(t, w, op); got.Outcome != statestore.Duplicate || got.Revision != first.Revision || got.Fingerprint != fp || got.Created {
				t.Errorf("got %+v", got)
			}
		}
		binary := func(fp fingerprint.Fingerprint, payload string) statestore.Op {
			op := message("")
			op.JSON, op.Envelope.Fingerprint, op.Envelope.Payload = nil, fp, []byte(payload)
			return op
		}
		wantDuplicate(message(`{"tags": {"y": 2, "x": 1.0}}`))
		wantDuplicate(binary(fp, "\x02\x02y\x04\x02\x02x\x02\x00\x02a"))
		wantRefused(t, w, message(`{"tags":{"x":2,"y":1}}`), statestore.ErrIDReused)

		teststore.Register(t, w.Registry, record("Pump_v1", tags, site("b"), field("n", "int", `"default":1`)), record("Pump_v2", tags, site("a")))
		wantDuplicate(message(`{"site":"a","tags":{"y":2,"x":1}}`))
		wantRefused(t, w, message(`{"site":"b","tags":{"y":2,"x":1}}`), statestore.ErrIDReused)
		otherMajor := message(`{"tags":{"x":1,"y":2},"site":"a"}`)
		otherMajor.Version = "2"
		wantRefused(t, w, otherMajor, statestore.ErrIDReused)

		if got := testkit.Must(w.Get(t.Context(), pump)); got.Revision != later.Revision {
			t.Errorf("the value is now %+v", got)
		}
	})
}

func TestSequences(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		from := func(producer string, sequence int64) statestore.Op {
			op := jsonOp(pumpTopic, `{"rpm":1}`)
			op.Envelope.Producer.ID, op.Envelope.Sequence = producer, sequence
			return op
		}
		for _, c := range [][2]int64{{7, 0}, {8, 0}, {11, 2}, {math.MaxInt64 - 1, math.MaxInt64 - 13}} {
			if got := apply(t, w, from("gate way", c[0])).Gap; got != c[1] {
				t.Errorf("sequence %d: gap %d, want %d", c[0], got, c[1])
			}
		}
		_, err := w.Apply(t.Context(), from("gate way", math.MaxInt64-2))
		if stale, ok := errors.AsType[*statestore.StaleSequenceError](err); !ok || stale.HighWater != math.MaxInt64-1 || !errors.Is(err, statestore.ErrStaleSequence) {
			t.Errorf("got %v", err)
		}
		apply(t, w, from("gate+way", 1))
		testkit.Check(t, w.Delete(t.Context(), pump))
		apply(t, w, from("gate way", 1))
	})
}

func TestAnExpiredValueIsGone(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		op := jsonOp(pumpTopic, `{"rpm":1}`)
		op.Envelope.TTL = time.Millisecond
		apply(t, w, op)
		time.Sleep(5 * time.Millisecond)
		wantAbsent(t, w, pump)
		if page, tree := testkit.Must(w.List(t.Context(), statestore.ListOptions{})), testkit.Must(w.Tree(t.Context(), statestore.TreeOptions{})); len(page.Entries)+len(tree.Children) > 0 {
			t.Errorf("got %+v, %+v", page, tree)
		}
	})
}

func TestAClosedStoreIsUnavailable(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		testkit.Check(t, w.Store.Close())
		testkit.WantError(t, w.Ping(t.Context()), statestore.ErrUnavailable)
		wantRefused(t, w, jsonOp(pumpTopic, `{"rpm":1}`), statestore.ErrUnavailable)
	})
}
