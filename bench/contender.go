package main

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	etcd "go.etcd.io/etcd/client/v3"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

// A contender keeps a device for each topic. All its callers share one client, as each one's manual advises.
type contender struct {
	name string
	get  func(topic int) (device, error)
	put  func(topic int, d device) error
	// watch calls seen with each value that matches, and with nil once it has the current ones, until ctx ends.
	watch func(ctx context.Context, pattern string, seen func(*device))
}

// The calls have no deadline, for any contender. NATS's client then gives each its default one.
var background = context.Background()

func ours(name string, backend typed.Backend) (contender, *typed.Type[device]) {
	devices := must(typed.Bind[device](backend, schemaText))
	return contender{
		name: name,
		get: func(topic int) (device, error) {
			entry, err := devices.Get(background, topics[topic])
			return entry.Value, err
		},
		put: func(topic int, d device) error {
			_, err := devices.Put(background, topics[topic], d)
			return err
		},
		watch: func(ctx context.Context, pattern string, seen func(*device)) {
			for e, err := range devices.Watch(ctx, statestore.WatchOptions{Match: topicpath.MustParsePattern(pattern)}) {
				if ctx.Err() != nil {
					return
				}
				switch check(cmp.Or(err, e.Err)); e.Kind {
				case statestore.EventPut:
					seen(&e.Value)
				case statestore.EventSynced:
					seen(nil)
				}
			}
		},
	}, devices
}

func (r *rig) connect(url string) *client.Client {
	c := must(client.New(url, client.Options{}))
	r.later(func() { check(c.Close()) })
	must(c.Registry().Register(r.ctx, schemaText))
	return c
}

func (r *rig) served(name, store string) contender {
	c, _ := ours(name, r.connect(r.statestored(store)))
	return c
}

func (r *rig) onRedis(name, fsync string) contender { return r.served(name, "redis://"+r.redis(fsync)) }

func (r *rig) onFile(name string) contender {
	return r.served(name, filepath.Join(r.newDir(), "store.db"))
}

func (r *rig) library(addr string) (contender, *typed.Type[device]) {
	store := must(redisstore.Open(r.ctx, "redis://"+addr, redisstore.Options{Options: statestore.Options{Logger: slog.New(slog.DiscardHandler)}}))
	r.later(func() { check(store.Close()) })
	must(store.Registry().Register(r.ctx, schemaText))
	return ours("library", store)
}

func (r *rig) jetStream() jetstream.JetStream {
	addr := freeAddr()
	r.startRole("nats", addr, addr, r.newDir())
	conn := must(nats.Connect("nats://" + addr))
	r.later(conn.Close)
	return must(jetstream.New(conn))
}

func (r *rig) natsKV() contender {
	kv := must(r.jetStream().CreateKeyValue(r.ctx, jetstream.KeyValueConfig{Bucket: "devices", Storage: jetstream.FileStorage}))
	return contender{
		name: "NATS KV",
		get: func(topic int) (device, error) {
			entry, err := kv.Get(background, topics[topic].String())
			if err != nil {
				return device{}, err
			}
			return decode(entry.Value(), nil)
		},
		put: func(topic int, d device) error {
			_, err := kv.Put(background, topics[topic].String(), encode(&d))
			return err
		},
		watch: func(ctx context.Context, pattern string, seen func(*device)) {
			for entry := range must(kv.Watch(ctx, pattern)).Updates() {
				if entry == nil {
					seen(nil)
				} else {
					seen(new(must(decode(entry.Value(), nil))))
				}
			}
		},
	}
}

func (r *rig) redisClient(addr string) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: addr})
	r.later(func() { check(c.Close()) })
	return c
}

func (r *rig) goRedis(addr string) contender {
	c := r.redisClient(addr)
	return contender{
		name: "go-redis",
		get:  func(topic int) (device, error) { return decode(c.Get(background, topics[topic].String()).Bytes()) },
		put:  func(topic int, d device) error { return c.Set(background, topics[topic].String(), encode(&d), 0).Err() },
	}
}

func (r *rig) etcd() contender {
	addr := freeAddr()
	r.startRole("etcd", addr, addr, r.newDir())
	c := must(etcd.New(etcd.Config{Endpoints: []string{addr}}))
	r.later(func() { check(c.Close()) })
	return contender{
		name: "etcd",
		get: func(topic int) (device, error) {
			resp, err := c.Get(background, topics[topic].String())
			if err != nil {
				return device{}, err
			}
			return decode(resp.Kvs[0].Value, nil)
		},
		put: func(topic int, d device) error {
			_, err := c.Put(background, topics[topic].String(), string(encode(&d)))
			return err
		},
	}
}
