// Package redisstore opens a [statestore.Store] that keeps its data in Redis or Valkey,
// version 7 or later. That may be one server, a Sentinel group or a Cluster. Any number of
// processes may open the same store at once.
//
// A write is as durable as the settings of Redis make it. With "appendfsync always", it is
// on disk before it is acknowledged. docs/redis.md says what each setting can lose.
package redisstore

import (
	"context"
	"crypto/tls"

	"github.com/statestored/statestored/internal/expression/celexpr"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/statestore"
)

// DefaultPrefix is what every key starts with, unless [Options] gives another prefix.
const DefaultPrefix = "statestored"

// Options configure a store. The zero value is ready to use.
type Options struct {
	statestore.Options

	// Prefix is what every key starts with, so that several stores can share one Redis
	// database. It may have up to 100 ASCII letters, digits and the characters _.:-
	// The default is DefaultPrefix.
	Prefix string
	// Replicas is how many replicas must hold a write before it is acknowledged. If fewer
	// hold it after a second, the write fails with [statestore.ErrOutcomeUnknown].
	Replicas int
	// AcceptLoss lets a tenant open although Redis has lost some of its partitions, as when
	// a whole shard comes back empty. Those partitions then start again without values.
	// Without AcceptLoss, opening such a tenant fails with [statestore.ErrUnavailable].
	AcceptLoss bool
	// TLS gives the certificate authorities to trust, and a client certificate if Redis asks
	// for one. It needs a rediss:// URL. If it is nil, such a URL trusts the system's authorities.
	TLS *tls.Config
}

// Open connects to the Redis at a redis:// or rediss:// URL, and opens the store there. Unless
// opts.MustExist is set, it creates the store if there is none. The caller must close the store.
//
//	redis://user:password@host:6379/0                     one server, or any node of a Cluster
//	redis://host:6379?addr=other:6379                     a Cluster, by several of its nodes
//	redis://host:26379?master_name=main&addr=other:26379  a Sentinel group
//
// For a Sentinel group, the options username= and password= are the master's. The URL may also
// have the options of go-redis, such as read_timeout and pool_size.
//
// Open refuses a Redis whose eviction policy may drop the store's keys, unless opts.MustExist is
// set. It logs a warning for settings that would lose writes in a crash.
func Open(ctx context.Context, url string, opts Options) (*statestore.Store, error) {
	e, err := connect(ctx, url, opts)
	if err != nil {
		return nil, err
	}
	return statestore.New(ctx, tenant.Backend{Engine: e, Compiler: celexpr.New()}, opts.Options)
}
