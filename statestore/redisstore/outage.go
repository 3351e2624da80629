package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/storage"
)

// This file lets a store open while some shards of its Cluster are down. Nothing is created or
// upgraded then, because only all the shards together can tell what exists.

// stateKeyEnd follows the partition count in the state key of a partition. See keysOf.
const stateKeyEnd = "}:state"

// shardTimeout is how long a shard has to answer while a store or a tenant is opened.
const shardTimeout = 2 * time.Second

// isDown reports whether an error means that a node is not serving. A node that refuses our
// password or whose certificate is wrong is not down: waiting would not mend it.
func isDown(err error) bool {
	if unsent, ok := errors.AsType[unsentError](err); ok {
		opErr, isNetwork := errors.AsType[*net.OpError](unsent.error)
		if isNetwork && opErr.Op == "dial" {
			return true
		}
	}
	return isTimeout(err) || errors.Is(err, errStalled) || errors.Is(err, redis.ErrClusterTopologyUnhealthy) ||
		isReply(err, "LOADING", "CLUSTERDOWN")
}

// An outage is the nodes of a Cluster that were found to be down during one task. It saves the task
// from waiting for the same node again. It is safe for concurrent use, and its zero value is ready.
type outage struct {
	mu     sync.Mutex
	causes map[string]error // by the node's address
	last   error            // the latest cause, in words for the user
}

// try calls ask with a time limit. If the node turns out to be down, try notes that and returns nil.
func (o *outage) try(ctx context.Context, node *redis.Client, ask func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, shardTimeout)
	defer cancel()
	err := ask(limited)
	if !isDown(err) || ctx.Err() != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.causes == nil {
		o.causes = map[string]error{}
	}
	o.causes[node.Options().Addr] = err
	o.last = fmt.Errorf("the node %s is down: %w", node.Options().Addr, err)
	return nil
}

// masterOf returns the master of a key, or nil if that is known to be down. The Cluster itself may know so.
func (o *outage) masterOf(ctx context.Context, r *router, key string) (*redis.Client, error) {
	node, err := r.masterOf(ctx, key)
	if errors.Is(err, redis.ErrClusterTopologyUnhealthy) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.last = fmt.Errorf("a shard is down: %w", readError(err))
		return nil, nil
	}
	if err != nil || o.causeOf(node) != nil {
		return nil, readError(err)
	}
	return node, nil
}

// causeOf returns the error that showed a node to be down, or nil.
func (o *outage) causeOf(node *redis.Client) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.causes[node.Options().Addr]
}

// err returns the cause of one of the nodes, or nil if none is down.
func (o *outage) err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}

// findOutage pings every node of a Cluster, and logs those that are down. Elsewhere it finds none.
func (e *engine) findOutage(ctx context.Context) (*outage, error) {
	down := new(outage)
	if !e.commands.isCluster() {
		return down, nil
	}
	ping := func(ctx context.Context, node *redis.Client) error {
		// The checks that follow report any other failure.
		_ = down.try(ctx, node, func(ctx context.Context) error { return readError(node.Ping(ctx).Err()) })
		if cause := down.causeOf(node); cause != nil {
			e.log.Warn("a node of the Cluster is down, so its settings are not checked; "+
				"if it is a master, its partitions are unavailable until it is back or replaced",
				"node", describeNode(node), "error", cause)
		}
		return nil
	}
	if err := e.commands.eachMaster(ctx, ping); err != nil {
		return nil, readError(err)
	}
	return down, readError(e.commands.cluster.ForEachSlave(ctx, ping))
}

// skipping returns a visitor of nodes that passes over those which are down.
func (o *outage) skipping(
	visit func(context.Context, *redis.Client) error,
) func(context.Context, *redis.Client) error {
	return func(ctx context.Context, node *redis.Client) error {
		if o.causeOf(node) != nil {
			return nil //nolint:nilerr // The cause has been logged, and the other nodes can still be visited.
		}
		return visit(ctx, node)
	}
}

// inferFormat stands in for the format record while the shard that holds it is down. The keys of
// every partition name the partition count, and a partition has a registry hash only in format 2.
// If a later format has taken over the store, its registry stops this build, as it stops one that runs.
//
// wanted is the partition count that the caller asks for, or 0.
func (e *engine) inferFormat(ctx context.Context, down *outage, wanted int) ([]byte, error) {
	keyByCount, err := e.findPartitionCounts(ctx, down)
	if err != nil {
		return nil, err
	}
	counts := slices.Sorted(maps.Keys(keyByCount))
	if slices.Contains(counts, wanted) {
		counts = []int{wanted}
	}
	switch {
	case len(counts) == 0:
		return nil, fmt.Errorf("no other shard has a part of the store, and %w", down.err())
	case len(counts) > 1:
		return nil, fmt.Errorf("the other shards have keys of stores with %v partitions; "+
			"choose one with --partitions, because %w", counts, down.err())
	}
	hash, err := e.ask(ctx, "hget", keyByCount[counts[0]], "events-hash")
	if err != nil {
		return nil, err
	}
	if hash == nil {
		return nil, fmt.Errorf("upgrading the store needs every shard, and %w", down.err())
	}
	return storage.NewFormat(counts[0])
}

// findPartitionCounts returns the partition counts in the state keys on the masters that are up,
// each with one such key. There are several counts only if an earlier store has left keys behind.
func (e *engine) findPartitionCounts(ctx context.Context, down *outage) (map[int]string, error) {
	var mu sync.Mutex
	keyByCount := map[int]string{}
	err := e.commands.eachMaster(ctx, down.skipping(func(ctx context.Context, node *redis.Client) error {
		keys := node.Scan(ctx, 0, e.prefix+":{*"+stateKeyEnd, keysPerScan).Iterator()
		for key := range keys.Vals(ctx) {
			_, countText, _ := strings.Cut(strings.TrimSuffix(key, stateKeyEnd), "/")
			if count, err := strconv.Atoi(countText); err == nil && count > 0 {
				mu.Lock()
				keyByCount[count] = key
				mu.Unlock()
			}
		}
		return keys.Err()
	}))
	return keyByCount, readError(err)
}

// registryHashUnlessDown is RegistryHash, but returns "" for a partition on a shard that is down.
func (e *engine) registryHashUnlessDown(
	ctx context.Context, down *outage, partition int,
) (hash storage.RegistryHash, err error) {
	if !e.commands.isCluster() {
		return e.RegistryHash(ctx, partition)
	}
	node, err := down.masterOf(ctx, e.commands, e.partitions[partition].state)
	if node == nil {
		return "", err
	}
	err = down.try(ctx, node, func(ctx context.Context) (err error) {
		hash, err = e.RegistryHash(ctx, partition)
		return err
	})
	return hash, err
}
