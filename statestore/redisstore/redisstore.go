// Package redisstore opens a [statestore.Store] on Redis or Valkey 7 or later.
// Any number of stores and servers may share one Redis.
//
// A write is as durable as Redis makes it: with "appendfsync always", it is on
// disk before it is acknowledged.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore"
)

// DefaultPrefix starts every key unless Options says otherwise.
const DefaultPrefix = "statestored"

// Options configure a store. The zero value is ready to use.
type Options struct {
	statestore.Options

	// Prefix starts every key, so that several stores can share a database. It
	// holds ASCII letters, digits and _.:- only.
	Prefix string
}

// Open connects to a redis:// or rediss:// URL, and creates the store there if
// there is none. It refuses a Redis that may evict the store's keys.
func Open(ctx context.Context, url string, opts Options) (*statestore.Store, error) {
	e, err := connect(ctx, url, opts)
	if err != nil {
		return nil, err
	}
	return statestore.New(ctx, e, opts.Options)
}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,100}$`)

// connect returns an engine that is of no tenant yet.
func connect(ctx context.Context, rawURL string, opts Options) (*engine, error) {
	prefix := cmp.Or(opts.Prefix, DefaultPrefix)
	if !validPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("the key prefix %s must be up to 100 ASCII letters, digits and _.:-", errcode.Quote(prefix))
	}
	config, err := parseURL(rawURL)
	if err != nil {
		return nil, fmt.Errorf("invalid Redis URL: %w", err)
	}
	blocking := *config
	blocking.PoolSize, blocking.ReadTimeout = storage.MaxPartitions, max(config.ReadTimeout, 3*time.Second)
	e := &engine{client: redis.NewClient(config), tailer: redis.NewClient(&blocking), prefix: prefix}
	err = checkServer(ctx, e.client, cmp.Or(opts.Logger, slog.Default()))
	if err == nil {
		err = e.create(ctx, opts.Options)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store on %s: %w", config.Addr, err), e.Close())
	}
	return e, nil
}

// parseURL never repeats the URL in an error, as it may hold a password.
func parseURL(raw string) (*redis.Options, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, errors.New("write it as redis://[user:password@]host:port[/db], with the password percent-encoded")
	}
	if u.Query().Has("master_name") {
		return nil, errors.New("this build does not support Sentinel; name the primary itself")
	}
	config, err := redis.ParseURL(raw)
	if err != nil {
		return nil, err
	}
	config.Protocol = 2 // replies are parsed as plain arrays
	config.ContextTimeoutEnabled = true
	config.DisableIdentity = true
	config.DialerRetries = 1
	return config, nil
}

// checkServer reads INFO rather than CONFIG, which hosted servers often forbid.
// What a server does not tell, it is not blamed for.
func checkServer(ctx context.Context, client *redis.Client, log *slog.Logger) error {
	if err := client.Ping(ctx).Err(); err != nil {
		return readError(err)
	}
	info := map[string]string{}
	for line := range strings.Lines(client.Info(ctx).Val()) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[key] = value
	}
	major, _, _ := strings.Cut(info["redis_version"], ".")
	switch policy := info["maxmemory_policy"]; {
	case len(major) == 1 && major < "7":
		return fmt.Errorf("it runs Redis %s, and 7 or later is needed", info["redis_version"])
	case info["cluster_enabled"] == "1":
		return errors.New("this build does not support Redis Cluster; use a standalone server")
	case strings.HasPrefix(policy, "allkeys-") && info["maxmemory"] != "0":
		return fmt.Errorf("its maxmemory-policy, %s, would drop stored values in silence; set it to noeviction", policy)
	case info["aof_enabled"] == "0":
		log.Warn("Redis has appendonly off, so a restart loses every write since its last snapshot; set appendonly yes")
	}
	return nil
}

// create records the format, unless that is done.
func (e *engine) create(ctx context.Context, opts statestore.Options) error {
	format, err := storage.NewFormat(opts.Partitions)
	if err != nil {
		return err
	}
	// Reading first lets a store open on a Redis that is too full to take a write.
	key := e.prefix + ":format"
	recorded, err := e.client.Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) {
		if err = e.client.SetNX(ctx, key, format, 0).Err(); err == nil {
			recorded, err = e.client.Get(ctx, key).Bytes()
		}
	}
	if err != nil {
		return readError(err)
	}
	count, err := storage.CheckFormat(recorded, opts.Partitions)
	if err != nil {
		return err
	}
	e.limits, e.partitions = storage.LogLimits{Entries: opts.ChangeLogEntries, Bytes: opts.ChangeLogBytes}.Share(count), make([]keys, count)
	return nil
}
