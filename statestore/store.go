// Package statestore keeps the latest envelope of each topic, and stores no value
// that cannot be read.
//
// Open a [Store] with package boltstore or redisstore to use it as a library, or
// reach a server's with package client, which shares this package's entries,
// options and errors. Package typed puts Go structs on top of either.
package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
)

// Defaults and limits.
const (
	DefaultMaxEnvelope = 1 << 20
	DefaultDedupWindow = time.Hour
	// MaxPageEntries and MaxPageBytes bound a page of a listing, and a batch.
	MaxPageEntries = 1000
	MaxPageBytes   = 16 << 20

	minEnvelopeLimit = 1 << 10
	maxEnvelopeLimit = 8 << 20
	maxDedupWindow   = 365 * 24 * time.Hour
)

// Options are common to all engines. The zero value is ready to use.
type Options struct {
	// MaxEnvelope bounds a binary envelope, from 1 KiB to 8 MiB; 1 MiB if 0.
	MaxEnvelope int
	// DedupWindow is how long a message id is remembered; an hour if 0.
	DedupWindow time.Duration
	// ChangeLogEntries and ChangeLogBytes bound, roughly, the commits that are kept
	// for watchers to resume from; 100,000 and 64 MiB if 0.
	ChangeLogEntries, ChangeLogBytes int64
	// Partitions is how many a new store gets; 1 if 0. It cannot change later.
	Partitions int
	// Logger gets warnings about storage; slog.Default if nil.
	Logger *slog.Logger
}

// A Store holds values and their schemas. It is safe for concurrent use, and
// concurrent calls share their trips to storage.
type Store struct {
	engine      storage.Engine
	registry    *schemareg.Registry
	partitions  []*partition
	hub         *hub
	maxEnvelope int
	dedupWindow time.Duration
	log         *slog.Logger

	stop       context.CancelFunc
	background sync.WaitGroup
	closeOnce  func() error
}

// New makes a store of an engine, and closes the engine if it fails. It is for
// packages boltstore and redisstore: the engine's type is internal to this module.
func New(ctx context.Context, engine storage.Engine, opts Options) (*Store, error) {
	s := &Store{
		engine: engine, log: cmp.Or(opts.Logger, slog.Default()),
		maxEnvelope: cmp.Or(opts.MaxEnvelope, DefaultMaxEnvelope), dedupWindow: cmp.Or(opts.DedupWindow, DefaultDedupWindow),
	}
	var err error
	switch {
	case s.maxEnvelope < minEnvelopeLimit || s.maxEnvelope > maxEnvelopeLimit:
		err = fmt.Errorf("the envelope limit must be from 1 KiB to 8 MiB, not %d bytes", s.maxEnvelope)
	case s.dedupWindow < time.Millisecond || s.dedupWindow > maxDedupWindow:
		err = fmt.Errorf("the dedup window must be from 1 ms to a year, not %s", s.dedupWindow)
	case opts.ChangeLogEntries < 0 || opts.ChangeLogBytes < 0:
		err = errors.New("the change log's limits cannot be negative")
	default:
		s.registry, err = schemareg.New(ctx, engine)
	}
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	for i := range engine.Partitions() {
		s.partitions = append(s.partitions, newPartition(engine, i))
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.hub = &hub{engine: engine, ctx: ctx, reads: semaphore.NewWeighted(maxLogReads), feeds: make([]*feed, len(s.partitions))}
	s.repeat(ctx, "following the registry", s.registry.Refresh)
	s.repeat(ctx, "removing expired values", s.sweep)
	s.closeOnce = sync.OnceValue(func() error {
		s.stop()
		s.background.Wait()
		defer s.hub.wait() // closing the engine is what interrupts a tail
		return engine.Close()
	})
	return s, nil
}

// Close releases the storage. Calls after it fail with ErrUnavailable.
func (s *Store) Close() error { return s.closeOnce() }

// Registry returns the store's schemas.
func (s *Store) Registry() *schemareg.Registry { return s.registry }

// Schema is Registry().Schema, so that a Store and a client are used alike.
func (s *Store) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error) {
	return s.registry.Schema(ctx, fp)
}

// MaxEnvelope returns the limit on a binary envelope, in bytes.
func (s *Store) MaxEnvelope() int { return s.maxEnvelope }

// Ping checks that storage answers and still holds the store.
func (s *Store) Ping(ctx context.Context) error {
	if _, err := s.engine.Head(ctx, 0); err != nil {
		return err
	}
	return s.registry.Refresh(ctx)
}

const backgroundInterval = 200 * time.Millisecond

// repeat runs a chore until ctx ends, and logs when it starts and stops failing.
func (s *Store) repeat(ctx context.Context, chore string, run func(context.Context) error) {
	s.background.Go(func() {
		ticker := time.NewTicker(backgroundInterval)
		defer ticker.Stop()
		for failing := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			err := run(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				s.log.Warn(chore+" fails", "error", err)
			} else if err == nil && failing {
				s.log.Info(chore + " works again")
			}
			failing = err != nil
		}
	})
}
