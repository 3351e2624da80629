package backup

import (
	"context"
	"hash/maphash"
	"math"
	"unique"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
)

// A census counts a partition's values by fingerprint, as of one instant, while writes go on.
//
// The caller walks through the values and notes each. That takes a while, so the census also replays the
// change log from where it stood before the walk. Whichever of the two sees a topic last, the topic's last
// change up to the end of the replay is what stays noted.
type census struct {
	engine    storage.Engine
	partition int

	// fingerprints is by a hash of the topic, which keeps the census to some 40 bytes for each value.
	fingerprints map[uint64]unique.Handle[string]
	seed         maphash.Seed
	replayed     int64 // the ID of the last log entry that has been replayed
	hasGap       bool  // The log lacks some changes, so the census is worthless.
}

func startCensus(ctx context.Context, engine storage.Engine, partition int) (*census, error) {
	head, err := engine.Head(ctx, partition)
	return &census{
		engine: engine, partition: partition, replayed: head,
		fingerprints: map[uint64]unique.Handle[string]{}, seed: maphash.MakeSeed(),
	}, err
}

// note records a topic's fingerprint, which is "" if the topic has no value.
func (c *census) note(topic, fingerprint string) {
	key := maphash.String(c.seed, topic)
	if fingerprint == "" {
		delete(c.fingerprints, key)
	} else {
		c.fingerprints[key] = unique.Make(fingerprint)
	}
}

// keepUp replays a page of the log, so that a long walk does not outlast the log.
func (c *census) keepUp(ctx context.Context) error {
	_, err := c.replayPage(ctx, math.MaxInt64)
	return err
}

func (c *census) replayPage(ctx context.Context, last int64) (advanced bool, err error) {
	entries, err := c.engine.Changes(ctx, c.partition, c.replayed, scan.BulkBytes)
	for _, entry := range entries {
		if entry.ID > last {
			break
		}
		c.hasGap = c.hasGap || entry.Prev != c.replayed
		for _, change := range entry.Changes {
			c.hasGap = c.hasGap || change.Record.Damaged != nil
			c.note(change.Topic.String(), change.Record.Fingerprint)
		}
		c.replayed = entry.ID
		advanced = true
	}
	return advanced, err
}

// finish returns what must be added to the engine's usage counters to make them right. Later commits
// change the counters and the truth alike, so the answer stays valid. ok is false if the log had a gap.
func (c *census) finish(ctx context.Context) (deltas map[string]int64, head int64, ok bool, err error) {
	sizes, err := c.engine.Sizes(ctx, c.partition)
	for advanced := true; err == nil && advanced && c.replayed < sizes.Head; {
		advanced, err = c.replayPage(ctx, sizes.Head)
	}
	if err != nil || c.hasGap || c.replayed != sizes.Head {
		return nil, sizes.Head, false, err
	}
	deltas = map[string]int64{}
	for _, fingerprint := range c.fingerprints {
		deltas[fingerprint.Value()]++
	}
	for fingerprint, count := range sizes.Usage {
		deltas[fingerprint] -= count
		if deltas[fingerprint] == 0 && count != 0 {
			delete(deltas, fingerprint)
		}
	}
	return deltas, sizes.Head, true, nil
}
