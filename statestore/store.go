package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/internal/store/feed"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/schemareg"
)

// Defaults and limits.
const (
	// DefaultMaxEnvelope is the limit on a binary envelope if Options sets none, in bytes.
	DefaultMaxEnvelope = 1 << 20
	// MaxPageEntries is the most entries in a page of a listing, and the most elements in a batch.
	MaxPageEntries = 1000
	// MaxPageBytes bounds the total size of the values in a page or a batch.
	MaxPageBytes = 16 << 20

	minEnvelopeLimit = 1 << 10
	maxEnvelopeLimit = 8 << 20
)

// Options are the settings that all engines share. The zero value is ready to use.
type Options struct {
	// MaxEnvelope is the limit on a binary envelope, from 1 KiB to 8 MiB.
	// 0 stands for DefaultMaxEnvelope.
	MaxEnvelope int
	// DedupWindow is how long a message id is remembered, up to a year. The setting is
	// stored, so it applies to every server that shares the storage. 0 leaves the stored
	// setting as it is, which is an hour in a new store.
	DedupWindow time.Duration
	// StrictTopics refuses a put to a topic that no definition matches.
	StrictTopics bool
	// ChangeLogEntries and ChangeLogBytes roughly bound the log of commits from which
	// watchers resume. A watcher that is further behind gets EventReset.
	// 0 stands for 100,000 entries, and for 64 MiB.
	ChangeLogEntries, ChangeLogBytes int64
	// Partitions is the number of partitions of a new store. It cannot be changed later.
	// 0 stands for 1, or for 64 on a Redis Cluster.
	Partitions int
	// MustExist makes it an error to open a store that does not exist yet.
	MustExist bool
	// Logger gets warnings about storage. nil stands for slog.Default.
	Logger *slog.Logger
}

func (o *Options) validate() error {
	if o.MaxEnvelope < minEnvelopeLimit || o.MaxEnvelope > maxEnvelopeLimit {
		return fmt.Errorf("the envelope limit must be from 1 KiB to 8 MiB, not %d bytes", o.MaxEnvelope)
	}
	if o.ChangeLogEntries < 0 || o.ChangeLogBytes < 0 {
		return errors.New("the change log's limits cannot be negative")
	}
	return nil
}

// A Store holds one tenant's values and their schemas. It is safe for concurrent use,
// and concurrent calls share their trips to storage, so a program needs only one.
type Store struct {
	tenant *tenant.Tenant
	hub    *feed.Hub
	queues *queue.Manager

	shared *shared
	policy access.Policy
	// upstream is nil unless another registry gives the schema ids.
	upstream subjects.Registry
	// close is nil unless New returned this Store.
	close func() error
}

// New makes a store on an engine, and closes the engine if that fails. Programs call
// boltstore.Open or redisstore.Open instead: the engine's type is internal to this module.
func New(ctx context.Context, engine storage.Engine, opts Options) (*Store, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	opts.MaxEnvelope = cmp.Or(opts.MaxEnvelope, DefaultMaxEnvelope)
	if err := opts.validate(); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	backend, ok := engine.(tenant.Backend)
	if !ok {
		return nil, errors.Join(errors.New("open a store with boltstore.Open or redisstore.Open"), engine.Close())
	}
	shared := newShared(ctx, backend, opts)
	defaultTenant, err := shared.openTenant(ctx, DefaultTenant)
	if err != nil {
		return nil, errors.Join(err, shared.close())
	}
	owner := *defaultTenant
	owner.close = sync.OnceValue(shared.close)
	return &owner, nil
}

// Close releases the storage, for every tenant, and ends their watches. Later calls fail
// with ErrUnavailable. On a store that came from [Store.Tenant], Close does nothing.
func (s *Store) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
}

// Registry returns the registry of the store's schemas and topic definitions.
func (s *Store) Registry() *schemareg.Registry {
	return s.tenant.Registry.As(s.policy.Actor())
}

// Schema returns the registered schema with a fingerprint, or schemareg.ErrSchemaNotFound.
// Use it to decode the payload of an [Entry]. Known schemas come from memory.
func (s *Store) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error) {
	return s.tenant.Registry.Schema(ctx, fp)
}

// MaxEnvelope returns the limit on a binary envelope, in bytes.
func (s *Store) MaxEnvelope() int { return s.shared.opts.MaxEnvelope }

// Ping checks that storage still holds the store, and would take a write in each
// partition. It writes nothing, and waits two seconds at most.
func (s *Store) Ping(ctx context.Context) error { return s.tenant.Ping(ctx) }
