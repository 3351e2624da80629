package redisstore

import (
	"context"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// getsWithClockAfterTTL is how many calls of Get ask for the time after one has seen a value with a TTL.
const getsWithClockAfterTTL = 100

// Get needs Redis's time to tell whether a value has expired, but most values have no TTL. So it asks
// for the time only in a partition where a recent Get has seen a TTL. If it meets a TTL without
// having asked, it reads again.
func (e *engine) Get(ctx context.Context, partition int, topics []topicpath.Topic) ([]storage.Record, error) {
	key := e.partitions[partition].values
	hmget := make(command, 0, 2+len(topics))
	hmget = append(hmget, "hmget", key)
	for _, topic := range topics {
		hmget = append(hmget, topic.String())
	}
	commands := []command{hmget}

	getsWithClock := &e.getsWithClock[partition]
	withClock := getsWithClock.Load() > 0
	if withClock {
		// TIME comes first. If it came after HMGET, a value that was renewed between the two could
		// look expired, although it was never absent.
		commands = []command{{"time"}, hmget}
		getsWithClock.Add(-1)
	}
	replies, err := e.commands.read(ctx, key, commands...)
	if err != nil {
		return nil, readError(err)
	}
	records, err := parseRecords(asList(replies[len(replies)-1]), len(topics))
	if err != nil {
		return nil, err
	}
	anyAbsent := slices.ContainsFunc(records, func(r storage.Record) bool { return !r.Exists() })
	anyTTL := slices.ContainsFunc(records, func(r storage.Record) bool { return r.ExpiresAt != 0 })

	if anyTTL {
		getsWithClock.Store(getsWithClockAfterTTL)
		if !withClock {
			return e.Get(ctx, partition, topics)
		}
		now, err := parseTime(replies[0])
		if err != nil {
			return nil, err
		}
		clearExpired(records, now.UnixMilli())
	}
	if anyAbsent {
		return records, e.checkExists(ctx, partition)
	}
	return records, nil
}

// maxUnmeasured is how many records a tenant's partitions together fetch at once without knowing their sizes.
const maxUnmeasured = 64

// GetWithin needs a script to keep large records in Redis, and a script costs Redis more than HMGET.
// So it fetches a few records whatever their sizes, and applies the limits afterwards.
func (e *engine) GetWithin(ctx context.Context, partition int, reads []storage.Read) ([]storage.Record, error) {
	areFew := len(reads) <= max(maxUnmeasured/len(e.partitions), 2)
	if !areFew && slices.ContainsFunc(reads, func(read storage.Read) bool { return read.MaxBytes > 0 }) {
		return e.getByScript(ctx, partition, reads)
	}
	topics := make([]topicpath.Topic, len(reads))
	for i, read := range reads {
		topics[i] = read.Topic
	}
	records, err := e.Get(ctx, partition, topics)
	if err != nil {
		return nil, err
	}
	for i, read := range reads {
		if !read.Lenient {
			records[i] = read.Limit(records[i])
		}
	}
	return records, nil
}

func (e *engine) getByScript(ctx context.Context, partition int, reads []storage.Read) ([]storage.Record, error) {
	args := make([]any, 2*len(reads))
	for i, read := range reads {
		args[i] = read.Topic.String()
		args[len(reads)+i] = read.MaxBytes
	}
	k := &e.partitions[partition]
	reply, err := e.runRepeatable(ctx, getScript, []string{k.state, k.values}, args...)
	if err != nil {
		return nil, err
	}
	if len(reply) != 1+len(reads) {
		return nil, unexpectedReply("get.lua", reply)
	}
	now := asInt(reply[0])
	records := make([]storage.Record, len(reads))
	for i, stored := range reply[1:] {
		if size, isSize := stored.(int64); isSize {
			records[i].Withheld = int(size)
		} else if record := asRecord(stored); record.LiveAt(now) {
			records[i] = record
		}
	}
	return records, nil
}

// parseRecords reads a reply to HMGET of count topics.
func parseRecords(reply []any, count int) ([]storage.Record, error) {
	if len(reply) != count {
		return nil, unexpectedReply("HMGET", reply)
	}
	records := make([]storage.Record, count)
	for i, stored := range reply {
		records[i] = asRecord(stored)
	}
	return records, nil
}

func clearExpired(records []storage.Record, now int64) {
	for i := range records {
		if !records[i].LiveAt(now) {
			records[i] = storage.Record{}
		}
	}
}

func (e *engine) Scan(ctx context.Context, partition int, scan storage.Scan) (storage.ScanResult, error) {
	k := &e.partitions[partition]
	index := k.topics
	if scan.Index == storage.ByShape {
		index = k.shapes
	}
	// In a bound of ZRANGEBYLEX, "[" includes the key that follows it, and "(" excludes that key.
	lowerBound := "[" + scan.Prefix
	if scan.After >= scan.Prefix {
		lowerBound = "(" + scan.After
	}
	upperBound := "(" + scan.Prefix + storage.AfterAll
	maxBytes := 0
	if scan.Records {
		maxBytes = scan.MaxBytes
	}
	args := []any{
		lowerBound, upperBound, len(scan.Prefix), luaPattern(scan.Match), scan.Group,
		scan.Limit, storage.MaxExamined, maxBytes,
	}
	if scan.ViaShapes {
		shapes := storage.ShapePatternOf(scan.Match)
		args = append(args, "^"+toLuaPattern.Replace(string(shapes))+"$", shapes.Prefix(), storage.MaxShapes)
	} else {
		args = append(args, "", "", 0)
	}
	args = append(args, scan.WithExpired)
	for _, fingerprint := range scan.Fingerprints {
		args = append(args, fingerprint)
	}
	reply, err := e.runRepeatable(ctx, scanScript, []string{k.state, k.values, index, k.expiry, k.shapes}, args...)
	if err != nil {
		return storage.ScanResult{}, err
	}
	return parseScan(reply, scan)
}

func parseScan(reply []any, scan storage.Scan) (storage.ScanResult, error) {
	if len(reply) < 2 || len(reply)%2 != 0 {
		return storage.ScanResult{}, unexpectedReply("scan.lua", reply)
	}
	head, err := parseDecimal(reply[0])
	if err != nil {
		return storage.ScanResult{}, err
	}
	result := storage.ScanResult{Head: head, Resume: asString(reply[1])}
	keysAndValues := reply[2:]
	result.Items = slices.Grow(result.Items, len(keysAndValues)/2)
	for pair := range slices.Chunk(keysAndValues, 2) {
		item := storage.Item{Key: asString(pair[0]), Size: int(asInt(pair[1]))}
		if scan.Records {
			item.Size = len(asString(pair[1]))
			item.Record = asRecord(pair[1])
		}
		result.Items = append(result.Items, item)
	}
	return result, nil
}

// toLuaPattern translates the wildcards of a topic pattern. It also escapes "." and "-", the only
// other characters of a topic pattern that are special in a Lua pattern.
var toLuaPattern = strings.NewReplacer(".", "%.", "-", "%-", "*", "[^.]+", ">", ".+")

// luaPattern returns a Lua pattern that matches the same topics as p, or "" for the zero Pattern.
func luaPattern(p topicpath.Pattern) string {
	if !p.IsValid() {
		return ""
	}
	return "^" + toLuaPattern.Replace(p.String()) + "$"
}
