package redisstore

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/backoff"
)

// redirectLimit is how long a command waits for its slot to finish moving.
const redirectLimit = 3 * time.Second

// A router sends commands to the master of a key. It uses a Cluster's client only
// to find that one: WAIT speaks only for its own connection, so it must travel
// with its write, and the client would send the two to different nodes.
type router struct {
	single  *redis.Client // one server, or the master that Sentinel names
	cluster *redis.ClusterClient
	stalls  sync.Map // *redis.Client → *atomic.Bool, which says that a read is testing it
}

func routeTo(client *redis.Client) *router {
	client.AddHook(dialHook{})
	return &router{single: client}
}

func routeWithin(cluster *redis.ClusterClient) *router {
	cluster.OnNewNode(func(node *redis.Client) { node.AddHook(dialHook{}) })
	return &router{cluster: cluster}
}

func (r *router) close() error {
	if r.cluster != nil {
		return r.cluster.Close()
	}
	return r.single.Close()
}

// eachMaster may call visit concurrently.
func (r *router) eachMaster(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if r.cluster != nil {
		return r.cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, r.single)
}

// A command is a name and its arguments.
type command []any

// A singleShot is a command that go-redis must not send again when its reply is
// lost, as it otherwise might, applying a write twice.
type singleShot struct{ *redis.Cmd }

func (singleShot) NoRetry() bool { return true }

// read runs commands that are safe to repeat, on one connection, and returns
// their replies; nil for a nil.
func (r *router) read(ctx context.Context, key string, commands ...command) ([]any, error) {
	replies, err := r.send(ctx, key, false, commands)
	if _, answered := errors.AsType[redis.Error](err); err != nil && !answered && !isTimeout(err) && !errors.Is(err, errUnsent) {
		replies, err = r.send(ctx, key, false, commands) // The connection may have died while it was idle.
	}
	return replies, err
}

// send returns the replies before the first error. It repeats the commands only if
// a Cluster has refused one, so a write must come first.
func (r *router) send(ctx context.Context, key string, writes bool, commands []command) ([]any, error) {
	delay, start := backoff.Delay{First: 5 * time.Millisecond, Longest: 100 * time.Millisecond}, time.Now()
	for {
		replies, err := r.sendOnce(ctx, key, writes, commands)
		if err == nil || r.cluster == nil {
			return replies, err
		}
		if _, answered := errors.AsType[redis.Error](err); !answered || hasPrefix(err, "MOVED ", "READONLY", "CLUSTERDOWN") {
			r.cluster.ReloadState(ctx)
		}
		// A partition's keys are of use only together, so ASK is not followed.
		if !hasPrefix(err, redirects...) || writes && len(replies) > 0 || time.Since(start) > redirectLimit || ctx.Err() != nil {
			return replies, err
		}
		delay.Sleep(ctx)
	}
}

var errStalled = error(unsent{errors.New("it has stopped answering")})

// sendOnce fails at once while a node does not answer, and lets one read at a time
// find out whether it does again. A store's chores are such reads.
func (r *router) sendOnce(ctx context.Context, key string, writes bool, commands []command) (replies []any, err error) {
	node := r.single
	if node == nil {
		if node, err = r.cluster.MasterForKey(ctx, key); err != nil {
			return nil, unsent{err}
		}
	}
	stall, stalled := r.stalls.Load(node)
	if stalled {
		testing := stall.(*atomic.Bool) // Nothing else is stored.
		if writes || !testing.CompareAndSwap(false, true) {
			return nil, errStalled
		}
		defer testing.Store(false)
	}
	start := time.Now()
	replies, err = exchange(ctx, node, commands)
	limits := node.Options()
	switch { // A caller's own, shorter deadline says nothing about the node.
	case isTimeout(err) && (time.Since(start) >= limits.ReadTimeout || errors.Is(err, errUnsent) && time.Since(start) >= limits.DialTimeout):
		r.stalls.LoadOrStore(node, new(atomic.Bool))
	case stalled && !isTimeout(err) && ctx.Err() == nil:
		r.stalls.Delete(node)
	}
	return replies, err
}

func exchange(ctx context.Context, node *redis.Client, commands []command) ([]any, error) {
	cmds := make([]*redis.Cmd, len(commands))
	for i, c := range commands {
		cmds[i] = redis.NewCmd(ctx, c...)
	}
	if len(cmds) == 1 {
		cmds[0].SetErr(node.Process(ctx, singleShot{cmds[0]}))
	} else {
		pipe := node.Pipeline()
		for _, cmd := range cmds {
			_ = pipe.Process(ctx, singleShot{cmd}) // It only queues.
		}
		_, _ = pipe.Exec(ctx) // Each command has its own error.
	}
	replies := make([]any, 0, len(cmds))
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return replies, err
		}
		replies = append(replies, cmd.Val())
	}
	return replies, nil
}

func hasPrefix(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// A dialHook marks the errors of connecting, whether of Sentinel, TCP or TLS.
type dialHook struct{}

func (dialHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil {
			return nil, unsent{err}
		}
		return conn, nil
	}
}

func (dialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (dialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
