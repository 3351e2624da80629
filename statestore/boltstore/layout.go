package boltstore

import (
	"encoding/binary"

	"go.etcd.io/bbolt"
)

const tenantPrefix = "tenant:"

var (
	metaBucket = []byte("statestored")
	formatKey  = []byte("format")

	// In a partition's own bucket.
	headKey       = []byte("head")
	markKey       = []byte("registry-mark")
	logEntriesKey = []byte("log-entries")
	logBytesKey   = []byte("log-bytes")
)

// The buckets of a partition. Numbers are 8 bytes, big-endian, so that they sort.
const (
	values     = "values"      // topic → record; also the index by topic
	shapes     = "shapes"      // shape key → nothing
	expiry     = "expiry"      // time, topic → nothing
	usage      = "usage"       // tag → count
	changeLog  = "log"         // ID → previous ID, changes
	counters   = "counters"    // topic → counters
	once       = "once"        // topic → once keys
	onceExpiry = "once-expiry" // time of the last deadline, topic → nothing
	registry   = "registry"    // position → record
)

var partitionBuckets = []string{values, shapes, expiry, usage, changeLog, counters, once, onceExpiry, registry}

const intSize = 8

func intKey(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func timeKey(ms int64, topic string) []byte { return append(intKey(ms), topic...) }

// intOf reads the number that b starts with, or 0 if there is no b.
func intOf(b []byte) int64 {
	if b == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(b))
}

// A partition is one partition within one bbolt transaction. What is read from
// it is valid only until that ends. It keeps the first error of its writes.
type partition struct {
	root *bbolt.Bucket
	now  int64 // milliseconds
	err  error

	sawExpired bool
}

func (p *partition) bucket(name string) *bbolt.Bucket { return p.root.Bucket([]byte(name)) }

func (p *partition) head() int64 { return intOf(p.root.Get(headKey)) }

func (p *partition) get(bucket, key string) []byte { return p.bucket(bucket).Get([]byte(key)) }

func (p *partition) note(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *partition) put(bucket string, key, value []byte) { p.note(p.bucket(bucket).Put(key, value)) }

func (p *partition) delete(bucket string, key []byte) { p.note(p.bucket(bucket).Delete(key)) }

// due returns up to limit of a bucket's time keys whose time has come.
func (p *partition) due(bucket string, limit int) (keys []string) {
	c := p.bucket(bucket).Cursor()
	for key, _ := c.First(); key != nil && intOf(key) <= p.now && len(keys) < limit; key, _ = c.Next() {
		keys = append(keys, string(key))
	}
	return keys
}
