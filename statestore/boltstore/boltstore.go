// Package boltstore opens a [statestore.Store] that keeps its data in one file, with
// the embedded database bbolt. Every write is on disk before it is acknowledged.
//
// Only one process at a time can have the file open. To share a store between
// servers, use package redisstore.
package boltstore

import (
	"context"
	"fmt"

	"github.com/statestored/statestored/internal/expression/celexpr"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/statestore"
)

// Options configure a store. The zero value is ready to use.
type Options struct {
	statestore.Options
}

// Open opens the store in the file at path. Unless opts.MustExist is set, it creates the
// file if there is none, with access for its owner only. The caller must close the store.
//
// Open fails if the file is not a store, if it has a newer storage format than this build
// reads, or if it is open elsewhere and is not closed within a second. A store of an older
// format is upgraded, and older builds then refuse it.
//
// Open reads the whole file once. If the file is cut off or its structure is damaged, the error
// matches statestore.ErrDamaged, and [Salvage] saves what is left.
func Open(ctx context.Context, path string, opts Options) (*statestore.Store, error) {
	e, err := checkAndOpen(ctx, path, opts.Options)
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	return statestore.New(ctx, tenant.Backend{Engine: e, Compiler: celexpr.New()}, opts.Options)
}
