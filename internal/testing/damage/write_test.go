package damage_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func putPump(id string) statestore.Op {
	op := teststore.JSON("Site."+id+".Pump", `{"rpm": 1}`)
	op.Envelope.Producer.ID = "p"
	return op
}

func deletePump(id string) statestore.Op {
	return statestore.Op{Action: statestore.Delete, Envelope: avroenv.Envelope{Topic: pumpTopic(id)}}
}

func pumpTopic(id string) topicpath.Topic { return topicpath.MustParse("Site." + id + ".Pump") }

// applyAll applies a batch, and fails the test unless every operation succeeds.
func applyAll(t *testing.T, store *statestore.Store, ops ...statestore.Op) (results []statestore.Result) {
	t.Helper()
	for i, item := range testkit.Must(store.ApplyBatch(t.Context(), ops)) {
		if item.Err != nil {
			t.Fatalf("%s: %v", ops[i].Envelope.Topic, item.Err)
		}
		results = append(results, item.Value)
	}
	return results
}

// openForPumps opens a store in which pumps have a TTL, or none if ttl is 0.
func openForPumps(t *testing.T, e *teststore.Engine, ttl time.Duration) *statestore.Store {
	store := e.Open(statestore.Options{Partitions: 1})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	_, _, err := store.Registry().Define(t.Context(), schemareg.Definition{
		Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Type: "plant.Pump",
		Producer: "p", TTL: schemareg.Duration(ttl),
	})
	testkit.Check(t, err)
	return store
}

// reopenAfter closes a store, calls tamper, and opens the store again.
func reopenAfter(t *testing.T, e *teststore.Engine, store *statestore.Store, tamper func()) *statestore.Store {
	testkit.Check(t, store.Close())
	tamper()
	return e.Open(statestore.Options{})
}

// garble returns a change for Tamper that overwrites the topics whose ids start with "bad".
func garble(garbage string) func(string, []byte) []byte {
	return func(topic string, stored []byte) []byte {
		if strings.HasPrefix(topic, "Site.bad") {
			return []byte(garbage)
		}
		return stored
	}
}

func flipLastBit(topic string, stored []byte) []byte {
	if strings.HasPrefix(topic, "Site.bad") {
		stored[len(stored)-1] ^= 1
	}
	return stored
}

// Each topic has one bit flipped, each in another byte of its record.
func TestAWriteReplacesARecordWhicheverByteIsDamaged(t *testing.T) {
	const topics = 200 // more than a record has bytes
	for name, c := range map[string]struct {
		ttl   time.Duration
		bit   byte
		write func(string) statestore.Op
	}{
		"put":            {0, 0x01, putPump},
		"put with a TTL": {time.Hour, 0x01, putPump},
		"put, high bit":  {time.Hour, 0x08, putPump},
		"delete":         {time.Hour, 0x10, deletePump},
	} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := openForPumps(t, e, c.ttl)
				var puts, writes []statestore.Op
				var all []topicpath.Topic
				for i := range topics {
					id := fmt.Sprint(i)
					puts, writes, all = append(puts, putPump(id)), append(writes, c.write(id)), append(all, pumpTopic(id))
				}
				applyAll(t, store, puts...)
				isDamaged := make([]bool, topics)
				store = reopenAfter(t, e, store, func() {
					e.Tamper(teststore.Records, func(topic string, stored []byte) []byte {
						if i := slices.Index(all, topicpath.MustParse(topic)); i < len(stored) {
							stored[i] ^= c.bit
							isDamaged[i] = true
						}
						return stored
					})
				})
				if isDamaged[topics-1] {
					t.Fatal("a record has more bytes than there are topics")
				}

				for i, item := range testkit.Must(store.GetBatch(t.Context(), all)) {
					if errors.Is(item.Err, statestore.ErrDamaged) != isDamaged[i] || !isDamaged[i] && item.Err != nil {
						t.Errorf("reading %s, damaged: %t, gives %v", all[i], isDamaged[i], item.Err)
					}
				}
				for i, result := range applyAll(t, store, writes...) {
					if result.Created {
						t.Errorf("%s was taken for absent or expired", all[i])
					}
				}
				for i, item := range testkit.Must(store.GetBatch(t.Context(), all)) {
					if writes[i].Action == statestore.Delete {
						testkit.WantError(t, item.Err, statestore.ErrTopicNotFound)
					} else {
						testkit.Check(t, item.Err)
					}
				}
			})
		})
	}
}

func TestConditionsOnADamagedRecord(t *testing.T) {
	for name, damage := range map[string]func(string, []byte) []byte{
		"garbage": garble("garbage"), "empty": garble(""), "payload": flipLastBit,
	} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := openForPumps(t, e, 0)
				revision := applyAll(t, store, putPump("bad"))[0].Revision
				store = reopenAfter(t, e, store, func() { e.Tamper(teststore.Records, damage) })

				for _, condition := range []statestore.Condition{statestore.IfAbsent(), statestore.IfRevision(revision - 1)} {
					op := putPump("bad")
					op.If = condition
					items := testkit.Must(store.ApplyBatch(t.Context(), []statestore.Op{op, putPump("good")}))
					testkit.WantError(t, items[0].Err, statestore.ErrDamaged, "Site.bad.Pump", "without a condition")
					testkit.Check(t, items[1].Err)
				}
				op := putPump("bad")
				op.If = statestore.IfPresent()
				applyAll(t, store, op)
				testkit.Must(store.Get(t.Context(), pumpTopic("bad")))
			})
		})
	}
}

func TestAnImportReplacesDamagedRecords(t *testing.T) {
	for name, damage := range map[string]func(string, []byte) []byte{"garbage": garble("x"), "payload": flipLastBit} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := openForPumps(t, e, 0)
				revision := applyAll(t, store, putPump("bad"), putPump("good"))[0].Revision
				var backup bytes.Buffer
				testkit.Must(store.Export(t.Context(), &backup, statestore.ExportOptions{}))
				store = reopenAfter(t, e, store, func() { e.Tamper(teststore.Records, damage) })

				report := testkit.Must(store.Import(t.Context(), &backup, statestore.ImportOptions{}))
				if report.Restored != 1 || report.Skipped != 1 {
					t.Errorf("the import reports %+v", report)
				}
				if entry := testkit.Must(store.Get(t.Context(), pumpTopic("bad"))); entry.Revision != revision {
					t.Errorf("the revision is %d, and was %d", entry.Revision, revision)
				}
			})
		})
	}
}

func TestDamagedSequencesAndDedupKeysAreForgotten(t *testing.T) {
	numbered := func(id string, sequence int64) statestore.Op {
		op := putPump(id)
		op.Envelope.MessageID = fmt.Sprint("m", sequence)
		op.Envelope.Sequence = sequence
		return op
	}
	for _, garbage := range []string{"garbage", " p 00000000000000x0001", strings.Repeat("x", 35)} {
		teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
			store := openForPumps(t, e, 0)
			applyAll(t, store, numbered("bad", 1), numbered("good", 1))
			store = reopenAfter(t, e, store, func() {
				e.Tamper(teststore.Sequences, garble(garbage))
				e.Tamper(teststore.DedupKeys, garble(garbage))
			})

			applyAll(t, store, numbered("bad", 3), numbered("good", 3))
			// Both guards hold again from that write on.
			if result := applyAll(t, store, numbered("bad", 3))[0]; result.Outcome != statestore.Duplicate {
				t.Errorf("a repeat is %s", result.Outcome)
			}
			_, err := store.Apply(t.Context(), numbered("bad", 2))
			testkit.WantError(t, err, statestore.ErrStaleSequence)
		})
	}
}

// There is more damage of each kind than one sweep takes.
func TestExpiryGoesOnBesideDamage(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := openForPumps(t, e, time.Hour)
		ops := []statestore.Op{putPump("healthy")}
		strays := []string{"Site.healthy.Pump"}
		for i := range 260 {
			ops = append(ops, putPump(fmt.Sprint("bad", i)))
			strays = append(strays,
				fmt.Sprint("not a topic ", i), fmt.Sprintf("Site.absent%d.Pump", i), fmt.Sprintf("Site.bad%d.Pump", i))
		}
		applyAll(t, store, ops...)
		store = reopenAfter(t, e, store, func() {
			e.Tamper(teststore.Records, func(topic string, stored []byte) []byte {
				if strings.HasSuffix(topic, "0.Pump") { // The expiry in the header is centuries late.
					return bytes.Replace(stored, []byte(" 1"), []byte(" 9"), 1)
				}
				return garble("garbage")(topic, stored)
			})
			e.AddExpiries(strays...)
		})

		testkit.Must(store.Registry().Usage(t.Context(), "plant.Pump")) // This sweeps until nothing is due.
		for _, op := range ops[1:] {
			_, err := store.Get(t.Context(), op.Envelope.Topic)
			testkit.WantError(t, err, statestore.ErrTopicNotFound)
		}
		testkit.Must(store.Get(t.Context(), pumpTopic("healthy")))
	})
}
