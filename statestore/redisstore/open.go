package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore"
)

// clusterPartitions is the default partition count on a Cluster. It is high enough for a store to
// spread over the shards, and over shards that are added later.
const clusterPartitions = 64

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,100}$`)

// connect connects to Redis, and opens or creates the store there. The engine that it returns
// belongs to no tenant: call its Tenant method to get one that does.
func connect(ctx context.Context, rawURL string, opts Options) (*engine, error) {
	prefix := cmp.Or(opts.Prefix, DefaultPrefix)
	if !validPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("the key prefix %s must be up to 100 ASCII letters, digits and _.:-",
			errcode.Quote(prefix))
	}
	if opts.Replicas < 0 {
		return nil, errors.New("the number of replicas cannot be negative")
	}
	e := &engine{
		prefix:     prefix,
		replicas:   opts.Replicas,
		mustExist:  opts.MustExist,
		acceptLoss: opts.AcceptLoss,
		log:        cmp.Or(opts.Logger, slog.Default()),
	}
	addr, err := e.dial(ctx, rawURL, opts.TLS)
	if err != nil {
		return nil, err
	}
	if err := e.openStore(ctx, opts.Options); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store on %s: %w", addr, err), e.Close())
	}
	return e, nil
}

// openStore checks the servers and the store's format, and sets the engine's partition count and log
// limits. It creates a store that does not exist, and upgrades one that has an older format.
func (e *engine) openStore(ctx context.Context, opts statestore.Options) error {
	e.tenants = new(sync.Map)
	down, err := e.findOutage(ctx)
	if err != nil {
		return err
	}
	if err := e.checkServers(ctx, down); err != nil {
		return err
	}
	format, err := e.readOrCreateFormat(ctx, down, opts.Partitions)
	if err != nil {
		return err
	}
	partitions, err := storage.CheckFormat(format, opts.Partitions)
	if err != nil {
		return err
	}
	e.partitions = make([]partitionKeys, partitions)
	e.limits = storage.LogLimits{Entries: opts.ChangeLogEntries, Bytes: opts.ChangeLogBytes}.WithDefaults()
	return e.upgradeStore(ctx, format)
}

// readOrCreateFormat returns the store's format record. If there is none, it first writes the record of a
// new store with the given partition count, or with the default count if that is 0.
func (e *engine) readOrCreateFormat(ctx context.Context, down *outage, partitions int) ([]byte, error) {
	holder, err := down.masterOf(ctx, e.commands, e.formatKey())
	if err != nil {
		return nil, err
	}
	if holder == nil {
		return e.inferFormat(ctx, down, partitions)
	}
	if e.commands.isCluster() {
		partitions = cmp.Or(partitions, clusterPartitions)
	}
	newFormat, err := storage.NewFormat(partitions)
	if err != nil {
		return nil, err
	}
	// Reading first lets a store open on a Redis that is too full to take a write.
	stored, err := e.ask(ctx, "get", e.formatKey())
	if err != nil || stored != nil {
		return asBytes(stored), err
	}
	if e.mustExist {
		return nil, storage.ErrNoStore
	}
	if _, err := e.ask(ctx, "set", e.formatKey(), newFormat, "nx"); err != nil {
		return nil, err
	}
	// Another server may have been quicker, so read whose record it is.
	stored, err = e.ask(ctx, "get", e.formatKey())
	return asBytes(stored), err
}
