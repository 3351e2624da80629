package boltstore

import (
	"bytes"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var pump = topicpath.MustParse("Site.1.Pump")

// openDamaged returns an engine whose first partition the function has damaged.
func openDamaged(t *testing.T, damage func(*partition)) *engine {
	file := testkit.Must(openFile(filepath.Join(t.TempDir(), "store.db"), statestore.Options{}))
	t.Cleanup(func() { testkit.Check(t, file.Close()) })
	e := testkit.Must(file.Tenant(t.Context(), storage.DefaultTenant)).(*engine)
	testkit.Check(t, e.update(0, func(p *partition) bool {
		damage(p)
		return true
	}))
	return e
}

// A number that is cut short gives an error that names it, and never a panic.
func TestTruncatedDataIsReported(t *testing.T) {
	e := openDamaged(t, func(p *partition) { p.put(usageBucket, []byte("f"), []byte{1, 0}) })
	_, err := e.Commit(t.Context(), 0, []storage.Txn{{{
		Action: storage.Put, Topic: pump, SchemaName: "Pump_v1", Fingerprint: "f",
	}}})
	testkit.WantError(t, err, errcode.Damaged, "damaged number")
}

func TestTruncatedSessionEntryBlocksNothing(t *testing.T) {
	jobs := storage.Queue{ID: "jobs", Lease: time.Minute, MaxDeliveries: 1}
	sessionKey := bytes.Repeat([]byte("s"), storage.SessionKeySize)
	e := openDamaged(t, func(p *partition) { p.findOrCreateQueue(jobs.ID).put(sessionsBucket, sessionKey, nil) })
	testkit.Must(e.Commit(t.Context(), 0, []storage.Txn{{{
		Action: storage.Put, Topic: pump, SchemaName: "Pump_v1", Fingerprint: "f",
		Queues: []string{jobs.ID}, SessionKey: string(sessionKey),
	}}}))
	deliveries, _, err := e.Lease(t.Context(), 0, jobs, "token", 1, 1)
	if err != nil || len(deliveries) != 1 {
		t.Errorf("got %+v, %v", deliveries, err)
	}
}

func FuzzParseLogEntry(f *testing.F) {
	entry := appendLogChange(encodeInt(7), pump, []byte("8 0 Pump_v1 f body"))
	f.Add(appendLogChange(entry, pump, []byte("d9")))
	f.Add(entry[:len(entry)-1])
	f.Add([]byte{1})
	f.Fuzz(func(t *testing.T, data []byte) {
		first := readLogEntry(9, data)
		if first.Prev == first.ID { // The entry is lost.
			return
		}
		written := encodeInt(first.Prev)
		for _, change := range first.Changes {
			stored := change.Append(nil)
			written = appendLogChange(written, change.Topic, stored)
		}
		if second := readLogEntry(9, written); !reflect.DeepEqual(first, second) {
			t.Fatalf("%q parses to %+v, and that to %+v", data, first, second)
		}
	})
}

func FuzzParseSequences(f *testing.F) {
	f.Add(encodeSequences([]storage.Sequence{{Producer: "p", Value: 7}, {Producer: "q", Value: 1 << 62}}))
	f.Add([]byte{1, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := parseSequences(data)
		if err != nil {
			testkit.WantError(t, err, errcode.Damaged)
			return
		}
		second, err := parseSequences(encodeSequences(first))
		if err != nil || !slices.Equal(first, second) {
			t.Fatalf("%q parses to %+v, and that to %+v, %v", data, first, second, err)
		}
	})
}

// Each entry can be rebuilt from its fields.
func FuzzParseDedupEntries(f *testing.F) {
	seed := &storage.Dedup{Key: [16]byte{1}, Digests: [2][8]byte{{2}, {3}}, Fingerprint: [8]byte{4}}
	entry := newDedupEntry(seed, 5, 6)
	f.Add([]byte(slices.Concat(entry, entry)))
	f.Add([]byte(entry[1:]))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parseDedupEntries(data)
		if err != nil {
			testkit.WantError(t, err, errcode.Damaged)
			return
		}
		var rebuilt []byte
		for _, entry := range entries {
			first := entry.firstWrite()
			d := &storage.Dedup{Key: [16]byte(entry), Digests: first.Digests, Fingerprint: first.Fingerprint}
			if !entry.hasKey(d) {
				t.Errorf("%q does not match its own fields", entry)
			}
			rebuilt = append(rebuilt, newDedupEntry(d, first.Revision, entry.deadline())...)
		}
		if !bytes.Equal(rebuilt, data) {
			t.Fatalf("%q is rebuilt as %q", data, rebuilt)
		}
	})
}
