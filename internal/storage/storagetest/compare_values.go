package storagetest

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file has the steps of a comparison that write and read values and the registry.

// comparedTopics are few, so that operations often meet on one topic.
var comparedTopics = []string{"A.1.X", "A.1.Y", "A.1.B.1.X", "A.1.B.2.Y", "A.1-a.X", "A.10.X", "A.é.Y", "B.1.X"}

// distinctTopics returns between 1 and most topics, in random order.
func (c *comparison) distinctTopics(most int) []topicpath.Topic {
	topics := make([]topicpath.Topic, 1+c.random.IntN(most))
	order := c.random.Perm(len(comparedTopics))
	for i := range topics {
		topics[i] = topicpath.MustParse(comparedTopics[order[i]])
	}
	return topics
}

func (c *comparison) get(topics ...topicpath.Topic) []storage.Record {
	records := ask(c, fmt.Sprint("Get ", topics), func(e storage.Engine) ([]storage.Record, error) {
		return e.Get(c.ctx, c.partition, topics)
	})
	if c.err != nil {
		return make([]storage.Record, len(topics))
	}
	return records
}

// registryHash returns the partition's registry hash, or now and then an outdated one.
func (c *comparison) registryHash() storage.RegistryHash {
	if c.oneIn(12) {
		return "outdated"
	}
	return ask(c, "RegistryHash", func(e storage.Engine) (storage.RegistryHash, error) {
		return e.RegistryHash(c.ctx, c.partition)
	})
}

func (c *comparison) commit() {
	txns := make([]storage.Txn, 1+c.random.IntN(4))
	for i := range txns {
		for _, topic := range c.distinctTopics(pick(c, 1, 1, 3)) {
			txns[i] = append(txns[i], c.randomOp(topic))
		}
	}
	c.send(txns)
}

// commitPlainPuts aims at an engine's fast path: puts with no TTL, no queue and no guard but the registry hash.
func (c *comparison) commitPlainPuts() {
	hash := c.registryHash()
	txns := make([]storage.Txn, 1+c.random.IntN(3))
	for i := range txns {
		op := put(pick(c, "P.1.X", "P.2.X", "P.3.X"), fmt.Sprint(c.random.IntN(100)))
		op.RegistryHash = hash
		op.History = c.historyLimits(op.Topic)
		op.SameSchemaName = c.oneIn(2)
		if c.oneIn(8) {
			op.Fingerprint = "f2"
		}
		if c.oneIn(12) {
			op.TTL = 4 * tick
		}
		txns[i] = storage.Txn{op}
	}
	c.send(txns)
}

func (c *comparison) send(txns []storage.Txn) {
	results := ask(c, fmt.Sprintf("Commit %+v", txns), func(e storage.Engine) ([][]storage.Result, error) {
		return e.Commit(c.ctx, c.partition, txns)
	})
	for _, txnResults := range results {
		for _, result := range txnResults {
			c.see(verdictOutcome(result.Verdict), true)
		}
	}
}

func (c *comparison) randomOp(topic topicpath.Topic) storage.Op {
	op := storage.Op{
		Action: pick(c,
			storage.Put, storage.Put, storage.Put, storage.Put, storage.Delete, storage.Check, storage.Restore),
		Topic:     topic,
		Queues:    queuesOf(topic),
		History:   c.historyLimits(topic),
		WrittenBy: "d:e f",
	}
	if c.oneIn(2) {
		op.RegistryHash = c.registryHash()
	}
	if c.oneIn(4) {
		current := storage.Condition(c.get(topic)[0].Revision)
		op.IfRevision = pick(c, storage.IfAbsent, storage.IfPresent, current, current, current+1)
	}
	if op.Action == storage.Delete || op.Action == storage.Check && c.oneIn(2) {
		return op
	}

	op.SchemaName = pick(c, "Pump_v1", "Pump_v1", "Pump_v1", "Pump_v1", "Pump_v10", "Valve_v1")
	op.SameSchemaName = c.oneIn(4)
	if op.Action != storage.Check {
		op.Fingerprint = pick(c, "f1", "f1", "f11", "f2")
		op.Body = []byte(pick(c, "", "1", "a b", "\x00\xff\n", strings.Repeat("x", 100)))
		op.SessionKey = c.randomSessionKey()
		op.WrittenBy = pick(c, "", "", "a:b c")
	}
	if op.Action == storage.Restore {
		op.Backup = c.randomBackup(topic)
		return op
	}

	op.TTL = pick(c, 0, 0, 0, tick, 4*tick, time.Hour)
	op.KeepExpiry = c.oneIn(4)
	if c.oneIn(3) {
		op.Dedup = putOnce(pick[byte](c, 1, 2), pick[byte](c, 1, 2), pick[byte](c, 1, 2), pick(c, tick, 40*tick)).Dedup
	}
	if c.oneIn(3) {
		op.Sequence = &storage.Sequence{
			Producer: pick(c, "p", "p%20"),
			Value:    pick[int64](c, 1, 2, 10, 1<<53, 1<<53+1, math.MaxInt64),
		}
	}
	return op
}

func (c *comparison) randomBackup(topic topicpath.Topic) *storage.Backup {
	stored := c.get(topic)[0].Revision
	now := c.now.UnixMilli()
	backup := &storage.Backup{
		Revision:  pick(c, 7, max(stored, 1), stored+1, c.now.UnixMicro()+100),
		ExpiresAt: pick(c, 0, 0, now, now+tick.Milliseconds()),
		StoredAt:  pick(c, 0, now),
	}
	for i := range pick(c, 0, 0, 1, storage.MaxSequences+1) {
		backup.Sequences = append(backup.Sequences, storage.Sequence{Producer: "p" + strings.Repeat("q", i), Value: 2})
	}
	return backup
}

// scan compares every page of a random scan.
func (c *comparison) scan() {
	scan := storage.Scan{
		Prefix:       pick(c, "", "", "A.", "A.1", "A.1.", "A.1.X", "Z"),
		After:        pick(c, "", "", "", "A.1.X", "A.10"),
		Group:        pick(c, "", "", "."),
		Fingerprints: pick(c, nil, nil, []string{"f1"}, []string{"f11", "f2"}),
		Limit:        pick(c, 1, 2, 100),
		Records:      c.oneIn(2),
		MaxBytes:     pick(c, 1, 100, manyBytes),
	}
	if c.oneIn(3) {
		scan.Index = storage.ByShape
		scan.Prefix = pick(c, "", "A.", "A.X ")
		scan.Group = pick(c, "", storage.ShapeEnd, ".")
	}
	if c.oneIn(3) {
		scan.Match = topicpath.MustParsePattern(pick(c, "*.1.X", "A.1.>", "A.*.B.*.*", "A.1-a.*", "*.é.>", "A.*.*", ">"))
		scan.ViaShapes = scan.Index == storage.ByTopic && c.oneIn(2)
	}
	for c.err == nil {
		page := ask(c, fmt.Sprintf("Scan %+v", scan), func(e storage.Engine) (storage.ScanResult, error) {
			return e.Scan(c.ctx, c.partition, scan)
		})
		if page.Resume == "" {
			return
		}
		c.see("resumed scan", true)
		scan.After = page.Resume
	}
}

// readLog reads either one entry or all the recent ones, because engines may measure entries differently.
func (c *comparison) readLog() {
	head := ask(c, "Head", func(e storage.Engine) (int64, error) { return e.Head(c.ctx, c.partition) })
	after := head - pick(c, 0, 1, 5, 8*tick.Microseconds())
	maxBytes := pick(c, 1, manyBytes, manyBytes)
	entries := ask(c, fmt.Sprint("Changes ", after, maxBytes), func(e storage.Engine) ([]storage.LogEntry, error) {
		return e.Changes(c.ctx, c.partition, after, maxBytes)
	})
	if len(entries) > 0 { // Otherwise the call would wait.
		ask(c, fmt.Sprint("AwaitChanges ", after), func(e storage.Engine) ([]storage.LogEntry, error) {
			return e.AwaitChanges(c.ctx, c.partition, after, time.Second)
		})
	}
}

func (c *comparison) readPartition() {
	c.get(c.distinctTopics(len(comparedTopics))...)
	ask(c, "Usage", func(e storage.Engine) (map[string]int64, error) { return e.Usage(c.ctx, c.partition) })
	ask(c, "Sizes", func(e storage.Engine) (storage.PartitionSizes, error) { return e.Sizes(c.ctx, c.partition) })

	after := pick(c, "", "", "A.1.X")
	limit := pick(c, 1, 2, 100, 100)
	maxBytes := pick(c, 100, manyBytes, manyBytes)
	ask(c, fmt.Sprintln("Inspect", after, limit, maxBytes), func(e storage.Engine) ([]storage.InspectedTopic, error) {
		return e.Inspect(c.ctx, c.partition, after, limit, maxBytes)
	})
	ask(c, fmt.Sprint("Sweep ", limit), func(e storage.Engine) (storage.SweepResult, error) {
		result, err := e.Sweep(c.ctx, c.partition, limit)
		// How much work an engine has with dedup keys is its own affair.
		result.More = result.More && len(result.Expired) == limit
		return result, err
	})
}

func (c *comparison) changeRegistry() {
	hash := c.registryHash()
	records := make([][]byte, c.random.IntN(3))
	for i := range records {
		records[i] = fmt.Append(nil, "record ", c.random.IntN(100))
	}
	if c.oneIn(4) {
		ask(c, "ReplaceRegistry", func(e storage.Engine) (bool, error) {
			return e.ReplaceRegistry(c.ctx, c.partition, hash, records)
		})
	} else {
		ask(c, "AppendRegistry", func(e storage.Engine) (bool, error) {
			return e.AppendRegistry(c.ctx, c.partition, hash, records)
		})
	}
	from := c.random.IntN(4)
	ask(c, fmt.Sprint("ReadRegistry ", from), func(e storage.Engine) ([][]byte, error) {
		return e.ReadRegistry(c.ctx, c.partition, from)
	})
}
