package boltstore

import (
	"encoding/binary"
	"strconv"
)

// This file has every name that is stored in the file, and the encodings that the buckets
// share. None of them may change. The buckets nest like this:
//
//	statestored           the format record
//	tenant:<name>
//	    <partition>       the partition's own keys
//	        values, ...   the partitionBuckets
//	        history, ...  the historyBuckets, as in history.go
//	        queue:<id>
//	            items, ...   the queueBuckets
//
// Every number is 8 bytes, big-endian, so that keys sort by the numbers they start with.

const (
	tenantPrefix = "tenant:"
	queuePrefix  = "queue:"
)

var (
	metaBucket = []byte("statestored")
	formatKey  = []byte("format")
	trialKey   = []byte("trial") // for a moment, while probe.go tests the disk
)

// The keys in a partition's own bucket.
var (
	headKey         = []byte("head")          // the ID of the last log entry
	registryHashKey = []byte("registry-mark") // absent while the registry is empty
	logEntriesKey   = []byte("log-entries")   // how many entries the log holds
	logBytesKey     = []byte("log-bytes")     // their total size
)

// The buckets of a partition, with what each maps from and to. A bucket that lists only
// a key is a sorted set: its values are empty.
const (
	valuesBucket      = "values"      // topic → record; it is also the index ByTopic
	shapesBucket      = "shapes"      // shape key
	expiryBucket      = "expiry"      // time key of each value's expiry
	usageBucket       = "usage"       // fingerprint → number of values
	logBucket         = "log"         // ID → log entry, as in log.go
	sequencesBucket   = "counters"    // topic → sequences, as in sequences.go
	dedupBucket       = "once"        // topic → dedup entries, as in dedup.go
	dedupExpiryBucket = "once-expiry" // time key of the end of each topic's last dedup window
	registryBucket    = "registry"    // position, from 0 → record
)

var partitionBuckets = []string{
	valuesBucket, shapesBucket, expiryBucket, usageBucket, logBucket,
	sequencesBucket, dedupBucket, dedupExpiryBucket, registryBucket,
}

// The buckets of a queue.
const (
	itemsBucket       = "items"  // topic → queueItem, in JSON
	dueBucket         = "due"    // time key of each item's Due
	sinceBucket       = "since"  // time key of each item's Since
	leasedBucket      = "leased" // time key of the end of each lease
	sessionsBucket    = "lanes"  // the keys that sessionEntry returns
	deadLettersBucket = "dead"   // topic → dead letter
)

var queueBuckets = []string{itemsBucket, dueBucket, sinceBucket, leasedBucket, sessionsBucket, deadLettersBucket}

func partitionName(index int) []byte { return []byte(strconv.Itoa(index)) }

// intSize is the length of an encoded number.
const intSize = 8

func encodeInt(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// cutInt splits data into the number that it starts with, and the rest. It returns false
// if data is too short.
func cutInt(data []byte) (n int64, rest []byte, ok bool) {
	if len(data) < intSize {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint64(data)), data[intSize:], true
}

// timeKey returns a topic's key in a set that is sorted by time: the time in milliseconds,
// then the topic.
func timeKey(millis int64, topic string) []byte { return append(encodeInt(millis), topic...) }

// appendChunk appends a chunk, which is the length of content as a varint, then content.
func appendChunk(dst, content []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(content)))
	return append(dst, content...)
}

// cutChunk splits data into the content of the chunk that it starts with, and the rest. It
// returns false if data does not start with a whole chunk.
func cutChunk(data []byte) (content, rest []byte, ok bool) {
	size, start := binary.Uvarint(data)
	if start <= 0 || size > uint64(len(data)-start) {
		return nil, nil, false
	}
	end := start + int(size)
	return data[start:end:end], data[end:], true
}
