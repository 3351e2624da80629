package statestore_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/boltstore"
	"github.com/statestored/statestored/topicpath"
)

const (
	repairKey    = "statestored:{default:0/1}:"
	repairValues = 6
)

// furnishForRepair puts something in every part of a partition and of a queue. Site.0.Pump has a dead letter,
// Site.1.Pump is leased, Site.2.Pump and Site.3.Pump share a session, Site.4.Pump has a TTL, and Site.5.Pump
// has a sequence.
func furnishForRepair(t *testing.T, store *statestore.Store) {
	teststore.Register(t, store.Registry(), pump10, pump20)
	q := subscribe(t, store, schemareg.Subscription{Lease: schemareg.Duration(time.Hour)})
	lasting := jsonOp("Site.4.Pump", `{"rpm":4}`)
	lasting.Envelope.TTL = time.Hour
	apply(t, store, jsonOp("Site.0.Pump", `{"rpm":0}`))
	q.settle(q.want("put Site.0.Pump #1")[0], statestore.MoveToDeadLetters, 0, nil)
	apply(t, store, jsonOp("Site.1.Pump", `{"rpm":1}`))
	q.want("put Site.1.Pump #1")
	for _, op := range []statestore.Op{
		inSession("Site.2.Pump", "s"), inSession("Site.3.Pump", "s"), lasting, sequenced("Site.5.Pump", 1),
	} {
		apply(t, store, op)
	}
}

// wantRepaired checks that an export and a repair both keep the given number of values, and leave a sound store.
func wantRepaired(t *testing.T, store *statestore.Store, kept int) (saved []statestore.DamagedData) {
	t.Helper()
	var file bytes.Buffer
	testkit.Must(store.Export(t.Context(), &file, statestore.ExportOptions{Damaged: func(error) {}}))
	testkit.Must(teststore.Miniredis(t).Open(statestore.Options{}).Import(t.Context(), &file, statestore.ImportOptions{}))
	testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{}))

	opts := statestore.RepairOptions{Save: func(damaged []statestore.DamagedData) error {
		saved = append(saved, damaged...)
		return nil
	}}
	testkit.Must(store.Repair(t.Context(), opts))
	teststore.WantSound(t, store)
	if again := testkit.Must(store.Repair(t.Context(), opts)); again != (statestore.RepairReport{}) {
		t.Errorf("a second repair gives %+v", again)
	}
	page := testkit.Must(store.List(t.Context(), statestore.ListOptions{Match: topicpath.MustParsePattern("Site.*.Pump")}))
	if len(page.Entries) != kept {
		t.Errorf("%d values are left, want %d", len(page.Entries), kept)
	}
	return saved
}

// wantWork checks that the subscription of furnishForRepair delivers each topic that was waiting.
func wantWork(t *testing.T, store *statestore.Store) {
	t.Helper()
	q := queue{store, t}
	receive := func() []statestore.Message {
		return testkit.Must(store.Receive(t.Context(), "jobs", statestore.ReceiveOptions{Max: 10}))
	}
	delivered := map[string]bool{}
	for messages := receive(); len(messages) > 0; messages = receive() {
		for _, message := range messages {
			delivered[message.Entry.Envelope.Topic.String()] = true
			q.complete(message)
		}
	}
	for i := 2; i < repairValues; i++ {
		if topic := fmt.Sprintf("Site.%d.Pump", i); !delivered[topic] {
			t.Errorf("%s was not delivered, only %v", topic, delivered)
		}
	}
}

func TestRepairRebuildsEachKeyOfRedis(t *testing.T) {
	redis := testkit.StartRedis(t)
	damages := map[string]string{
		"lost":       `redis.call('DEL', key)`,
		"wrong type": `redis.call('SET', key, 'garbage')`,
		"stray":      `if isHash then redis.call('HSET', key, 'a b', 'garbage') else redis.call('ZADD', key, 0, 'a b') end`,
		"overwritten": `if isHash then
				for _, field in ipairs(redis.call('HKEYS', key)) do redis.call('HSET', key, field, 'garbage') end
			else
				for _, member in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('ZADD', key, 9e12, member) end
			end`,
	}
	for _, name := range strings.Fields("topics shapes expiry usage counters " +
		"*:entries *:schedule *:since *:leased *:lanes *:dead *:dead-list") {
		for kind, damage := range damages {
			t.Run(name+" "+kind, func(t *testing.T) {
				redis.Do(t, "flushall")
				store := teststore.At(t, redis.URL()).Open(statestore.Options{})
				furnishForRepair(t, store)
				redis.Do(t, "eval", `local key = redis.call('KEYS', ARGV[1])[1]
					local isHash = redis.call('TYPE', key).ok == 'hash'
					`+damage+` return 1`, 0, repairKey+name)
				wantRepaired(t, store, repairValues)
				wantWork(t, store)
			})
		}
	}
}

func TestRepairRebuildsEachBucketOfAFile(t *testing.T) {
	open := func(t *testing.T, path string) *statestore.Store {
		opts := boltstore.Options{Options: statestore.Options{Logger: slog.New(slog.DiscardHandler)}}
		return testkit.Must(boltstore.Open(t.Context(), path, opts))
	}
	sound := filepath.Join(t.TempDir(), "store.db")
	store := open(t, sound)
	furnishForRepair(t, store)
	testkit.Check(t, store.Close())

	damages := map[string]func(b *bbolt.Bucket, key []byte) error{
		"lost":        (*bbolt.Bucket).Delete,
		"stray":       func(b *bbolt.Bucket, key []byte) error { return b.Put(append(key, " x"...), []byte("garbage")) },
		"overwritten": func(b *bbolt.Bucket, key []byte) error { return b.Put(key, []byte("garbage")) },
	}
	for _, name := range strings.Fields("shapes expiry usage counters items due since leased lanes dead") {
		for kind, damage := range damages {
			t.Run(name+" "+kind, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "store.db")
				source := testkit.Must(bbolt.Open(sound, 0, &bbolt.Options{ReadOnly: true}))
				testkit.Check(t, source.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path, 0o600) }))
				db := testkit.Must(bbolt.Open(path, 0, &bbolt.Options{NoSync: true}))
				testkit.Check(t, db.Update(func(tx *bbolt.Tx) error {
					partition := tx.Bucket([]byte("tenant:default")).Bucket([]byte("0"))
					bucket := partition.Bucket([]byte(name))
					if bucket == nil {
						queueName, _ := partition.Cursor().Seek([]byte("queue:"))
						bucket = partition.Bucket(queueName).Bucket([]byte(name))
					}
					last, _ := bucket.Cursor().Last()
					return damage(bucket, bytes.Clone(last))
				}))
				testkit.Check(t, errors.Join(source.Close(), db.Close()))

				store := open(t, path)
				t.Cleanup(func() { testkit.Check(t, store.Close()) })
				wantRepaired(t, store, repairValues)
				wantWork(t, store)
			})
		}
	}
}

// Each byte of a record is flipped in one of the topics.
func TestRepairRemovesEveryFlippedRecord(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		const flipped, sound = 150, 10
		store := e.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), pump10)
		var ops []statestore.Op
		for i := range flipped + sound {
			ops = append(ops, jsonOp(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1}`))
		}
		testkit.Must(store.ApplyBatch(t.Context(), ops))
		testkit.Check(t, store.Close())
		damaged := map[string]string{}
		e.Tamper(teststore.Records, func(topic string, stored []byte) []byte {
			if at := len(damaged); at < flipped {
				stored[at%len(stored)] ^= 1 << (at % 3)
				damaged[topic] = string(stored)
			}
			return stored
		})

		store = e.Open(statestore.Options{})
		if report := testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{})); report.FaultCount != flipped {
			t.Errorf("found %d faults", report.FaultCount)
		}
		full := errors.New("the disk is full")
		_, err := store.Repair(t.Context(), statestore.RepairOptions{Save: func([]statestore.DamagedData) error { return full }})
		testkit.WantError(t, err, full)
		if report := testkit.Must(store.Repair(t.Context(), statestore.RepairOptions{})); report.Removed != 0 {
			t.Errorf("without a place to save them, %d records were removed", report.Removed)
		}
		saved := wantRepaired(t, store, sound)
		for _, data := range saved {
			if damaged[data.Topic] != string(data.Data) {
				t.Errorf("saved %+v, want %q", data, damaged[data.Topic])
			}
		}
		if len(saved) != flipped {
			t.Errorf("saved %d records", len(saved))
		}
	})
}

// The records are as they would be if the registry had been lost, and their schema registered under another major.
func TestAValueIsKeptIfOnlyTheRegistryDisagrees(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), pump10)
		apply(t, store, jsonOp("Site.1.Pump", `{"rpm":1}`))
		testkit.Check(t, store.Close())
		e.Tamper(teststore.Records, func(_ string, stored []byte) []byte {
			record := testkit.Must(storage.ParseRecord(stored))
			record.SchemaName = "plant.Pump_v2"
			return record.Append(nil)
		})

		store = e.Open(statestore.Options{})
		opts := statestore.RepairOptions{Save: func([]statestore.DamagedData) error { return nil }}
		if report := testkit.Must(store.Repair(t.Context(), opts)); report != (statestore.RepairReport{}) {
			t.Errorf("the repair gives %+v", report)
		}
		faults := testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{})).Faults
		if len(faults) != 1 || !strings.Contains(faults[0], `registered as version 2.x of "plant.Pump"`) {
			t.Errorf("the faults are %q", faults)
		}

		var file bytes.Buffer
		testkit.Must(store.Export(t.Context(), &file, statestore.ExportOptions{}))
		restored := teststore.Bolt(t).Open(statestore.Options{})
		testkit.Must(restored.Import(t.Context(), &file, statestore.ImportOptions{}))
		testkit.Must(restored.Get(t.Context(), topicpath.MustParse("Site.1.Pump")))
		teststore.WantSound(t, restored)
	})
}

func TestRepairBesideARunningServer(t *testing.T) {
	redis := testkit.StartRedis(t)
	server, repairer := teststore.At(t, redis.URL()).Open(statestore.Options{}), teststore.At(t, redis.URL()).Open(statestore.Options{})
	teststore.Register(t, server.Registry(), pump10, pump20)
	const sites = 1200 // more than two pages
	var ops []statestore.Op
	for i := range sites {
		ops = append(ops, jsonOp(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1}`))
	}
	testkit.Must(server.ApplyBatch(t.Context(), ops[:sites/2]))
	testkit.Must(server.ApplyBatch(t.Context(), ops[sites/2:]))
	w := startWatch(t, server, "Site.1.Pump", "")
	w.want("put Site.1.Pump", "synced")
	redis.Do(t, "hset", repairKey+"values", "Site.0.Pump", "garbage", "Site.1.Pump", "garbage")
	redis.Do(t, "hset", repairKey+"usage", "0000000000000001", 7)

	// After each page, the server changes topics both behind and ahead of the repair.
	round := 0
	report, err := repairer.Repair(t.Context(), statestore.RepairOptions{
		Save: func([]statestore.DamagedData) error {
			apply(t, server, jsonOp("Site.0.Pump", `{"rpm":2}`))
			return nil
		},
		Progress: func(int64) {
			round++
			for _, site := range []int{100, 990} {
				apply(t, server, sequenced(fmt.Sprintf("Site.%d.Pump", site+round), 1))
				apply(t, server, deleteOp(fmt.Sprintf("Site.%d.Pump", site-round)))
			}
		},
	})
	if err != nil || report.Removed != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
	testkit.Must(server.Get(t.Context(), topicpath.MustParse("Site.0.Pump")))
	if event := w.news(); event.Kind != statestore.EventDelete {
		t.Errorf("the watcher got %+v", event)
	}
	teststore.WantSound(t, server)
}

func TestADamagedCopyOfTheRegistryIsRestored(t *testing.T) {
	redis := testkit.StartRedis(t)
	for partition := range 2 {
		redis.Do(t, "flushall")
		store := teststore.At(t, redis.URL()).Open(statestore.Options{Partitions: 2})
		furnishForRepair(t, store)
		testkit.Check(t, store.Close())
		redis.Do(t, "lset", fmt.Sprintf("statestored:{default:%d/2}:events", partition), 0, "garbage")
		wantRepaired(t, teststore.At(t, redis.URL()).Open(statestore.Options{}), repairValues)
	}
}
