// Package tenant is one tenant's way to its storage: its engine, its registry and its
// partitions. The store and the other packages under internal/store are built on it.
//
// A [Tenant] batches reads and commits, decodes stored records, and removes expired
// values. It does not know who is calling, and checks no permissions.
package tenant

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/observe"
	"github.com/statestored/statestored/internal/store/parallel"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// ErrClosed is the error of a call on a store that has been closed.
var ErrClosed = errcode.Unavailable.Errorf("the store is closed")

// Rules is the registry at one instant.
type Rules = rules.Snapshot[*schemareg.Schema]

// A Tenant is safe for concurrent use. Its fields do not change after Open.
type Tenant struct {
	Name   string
	Engine storage.Engine
	// Compiler compiles filters. All tenants share it.
	Compiler expression.Compiler
	// Registry and Rules are the same registry, as users see it and as the store does.
	Registry *schemareg.Registry
	Rules    rules.Source[*schemareg.Schema]
	// Partitions has one element for each of the engine's, by index.
	Partitions []*Partition
	Log        *slog.Logger
	Observer   *observe.Slot

	lastDamageAt atomic.Int64 // when damage was last logged, in Unix seconds

	turns    turns
	pings    coalesce.Queue[struct{}, struct{}]
	lastPoll atomic.Pointer[Poll]
	upkeep   []upkeep // by partition; only Maintain uses it
}

// Open opens a tenant of an engine, creating it if there is none, and reads its registry.
// It starts nothing in the background: the caller runs [Tenant.Maintain].
func Open(
	ctx context.Context, root Backend, name string, log *slog.Logger, observer *observe.Slot,
) (*Tenant, error) {
	engine, err := root.Tenant(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &Tenant{Name: name, Engine: engine, Compiler: root.Compiler, Observer: observer}
	t.Log = log.With("tenant", name)
	t.pings.Run = t.runPings
	t.lastPoll.Store(&Poll{Next: make(chan struct{})})
	t.upkeep = make([]upkeep, engine.Partitions())
	for index := range engine.Partitions() {
		t.Partitions = append(t.Partitions, newPartition(t, index))
	}
	_ = t.RestoreRegistry(ctx) // If the registry cannot be read, the next step says so.
	reportLoss := func(message string) { t.reportLoss(observe.Registry, message) }
	t.Registry, t.Rules, err = schemareg.New(ctx, engine, usage{t}, t.Compiler, reportLoss)
	if err != nil {
		return nil, t.explainRegistryError(ctx, err)
	}
	return t, nil
}

// PartitionOf returns the partition that holds a topic.
func (t *Tenant) PartitionOf(topic topicpath.Topic) *Partition {
	return t.Partitions[storage.PartitionOf(topic.Root(), len(t.Partitions))]
}

// EachPartition calls visit for every partition, several at once, and returns the first
// error. It goes on after an error, so that the outage of one shard spares the others.
func (t *Tenant) EachPartition(visit func(*Partition) error) error {
	return parallel.Each(t.Partitions, visit)
}
