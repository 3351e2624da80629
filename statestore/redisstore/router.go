package redisstore

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/storage"
)

// A command that a Cluster redirects is sent again, with a growing delay, until redirectLimit has passed.
const (
	firstRedirectDelay   = 5 * time.Millisecond
	longestRedirectDelay = 100 * time.Millisecond
	redirectLimit        = 3 * time.Second
)

// A router sends commands to the master that holds a key. Either single or cluster is set.
//
// It uses the Cluster client only to find that master, and not to send. WAIT covers only the writes
// of its own connection, so it must travel with its write. The Cluster client would send the two to
// different nodes.
type router struct {
	single  *redis.Client // one server, or the master that Sentinel names
	cluster *redis.ClusterClient
	stalls  sync.Map // *redis.Client → *stall, for each node that has stopped answering
	// blocks says that the commands are blocking reads, which may take up to storage.MaxAwait.
	blocks bool
}

// A stall marks a node that let a command time out. Commands for that node then fail at once instead
// of each waiting for its own timeout. One read at a time is let through, to find out whether the node
// answers again. A store's periodic upkeep makes such reads even when no caller does.
type stall struct {
	probing atomic.Bool // whether a read has been let through and is still under way
}

var errStalled error = unsentError{errors.New("it has stopped answering")}

func newSingleRouter(client *redis.Client) *router {
	client.AddHook(dialHook{})
	return &router{single: client}
}

func newClusterRouter(cluster *redis.ClusterClient) *router {
	cluster.OnNewNode(func(node *redis.Client) { node.AddHook(dialHook{}) })
	return &router{cluster: cluster}
}

func (r *router) isCluster() bool { return r.cluster != nil }

func (r *router) close() error {
	if r.isCluster() {
		return r.cluster.Close()
	}
	return r.single.Close()
}

// eachMaster calls visit for every master, possibly at the same time.
func (r *router) eachMaster(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if r.isCluster() {
		return r.cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, r.single)
}

func (r *router) masterOf(ctx context.Context, key string) (*redis.Client, error) {
	if !r.isCluster() {
		return r.single, nil
	}
	master, err := r.cluster.MasterForKey(ctx, key)
	if errors.Is(err, redis.ErrClusterTopologyUnhealthy) { // The shard may be back since the layout was read.
		r.cluster.ReloadState(ctx)
	}
	return master, err
}

// A command is the name of a Redis command, followed by its arguments.
type command []any

// A request is commands that go to the master of key, in order and on one connection.
type request struct {
	key      string
	commands []command
	// isWrite says that the first command must not run twice. The others must be safe to repeat.
	isWrite bool
}

// read sends commands that are safe to run twice. It returns the replies that came before the first
// error, with nil for a nil reply.
func (r *router) read(ctx context.Context, key string, commands ...command) ([]any, error) {
	req := request{key: key, commands: commands}
	replies, err := r.followRedirects(ctx, req)
	connectionBroke := err != nil && !isAnyReply(err) && !isTimeout(err) && !errors.Is(err, errUnsent)
	if connectionBroke { // It may have died while it was idle, so try one more.
		return r.followRedirects(ctx, req)
	}
	return replies, err
}

// write is like read, but runs the first command at most once.
func (r *router) write(ctx context.Context, key string, commands ...command) ([]any, error) {
	return r.followRedirects(ctx, request{key: key, commands: commands, isWrite: true})
}

// followRedirects sends a request, and sends it again for as long as a Cluster redirects it.
//
// An ASK redirect is not followed to the other node. It means that the slot is half moved, and a script
// needs all of a partition's keys on one node. The request waits for the move to finish instead.
func (r *router) followRedirects(ctx context.Context, req request) ([]any, error) {
	delay := backoff.Delay{First: firstRedirectDelay, Longest: longestRedirectDelay}
	var firstFailure time.Time
	for {
		replies, err := r.sendUnlessStalled(ctx, req)
		if err == nil || !r.isCluster() {
			return replies, err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now() // A blocking read may have waited for long before its slot moved.
		}
		masterMayHaveChanged := !isAnyReply(err) || isReply(err, "MOVED ", "READONLY", "CLUSTERDOWN")
		if masterMayHaveChanged {
			r.cluster.ReloadState(ctx)
		}
		hasWritten := req.isWrite && len(replies) > 0
		outOfTime := time.Since(firstFailure) > redirectLimit || ctx.Err() != nil
		if !isReply(err, redirects...) || hasWritten || outOfTime {
			return replies, err
		}
		delay.Sleep(ctx)
	}
}

// sendUnlessStalled sends a request once, and keeps track of whether its node answers. See stall.
func (r *router) sendUnlessStalled(ctx context.Context, req request) ([]any, error) {
	node, err := r.masterOf(ctx, req.key)
	if err != nil {
		return nil, unsentError{err}
	}
	if r.blocks { // A blocking read says little about a stall, and as a probe it would hold up all the others.
		return send(ctx, node.WithTimeout(storage.MaxAwait+defaultReadTimeout), req.commands)
	}
	entry, wasStalled := r.stalls.Load(node)
	if wasStalled {
		if req.isWrite {
			return nil, errStalled
		}
		probing := &entry.(*stall).probing
		if alreadyProbing := probing.Swap(true); alreadyProbing {
			return nil, errStalled
		}
		defer probing.Store(false)
	}

	start := time.Now()
	replies, err := send(ctx, node, req.commands)
	if showsStall(node, err, start) {
		r.stalls.LoadOrStore(node, new(stall))
	} else if wasStalled && !isTimeout(err) && ctx.Err() == nil {
		r.stalls.Delete(node)
	}
	return replies, err
}

// showsStall reports whether a request that began at start has run into one of the node's own timeouts.
// A caller's shorter deadline says nothing about the node.
func showsStall(node *redis.Client, err error, start time.Time) bool {
	if !isTimeout(err) {
		return false
	}
	elapsed := time.Since(start)
	options := node.Options()
	return elapsed >= options.ReadTimeout || errors.Is(err, errUnsent) && elapsed >= options.DialTimeout
}

// A noRetryCmd is a command that go-redis must not send again when its reply is lost. go-redis otherwise
// might, and so apply a write twice.
type noRetryCmd struct{ *redis.Cmd }

func (noRetryCmd) NoRetry() bool { return true }

// send sends commands on one connection, and returns the replies that came before the first error.
func send(ctx context.Context, node *redis.Client, commands []command) ([]any, error) {
	cmds := make([]*redis.Cmd, len(commands))
	for i, c := range commands {
		cmds[i] = redis.NewCmd(ctx, c...)
	}
	if len(cmds) == 1 {
		cmds[0].SetErr(node.Process(ctx, noRetryCmd{cmds[0]}))
	} else {
		pipeline := node.Pipeline()
		for _, cmd := range cmds {
			_ = pipeline.Process(ctx, noRetryCmd{cmd}) // It only queues the command.
		}
		_, _ = pipeline.Exec(ctx) // Each command has its own error.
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

// A dialHook makes every failure to connect match errUnsent, whether Sentinel, TCP or TLS has failed.
type dialHook struct{}

func (dialHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil {
			return nil, unsentError{err}
		}
		return conn, nil
	}
}

func (dialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (dialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
