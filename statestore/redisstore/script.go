package redisstore

import (
	"context"
	_ "embed"
	"errors"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
)

var (
	//go:embed commit.lua
	commitSource string
	//go:embed scan.lua
	scanSource string
	//go:embed sweep.lua
	sweepSource string
	//go:embed changes.lua
	changesSource string
	//go:embed append.lua
	appendSource string

	commitScript  = newScript(commitSource, writeError)
	scanScript    = newScript(scanSource, readError)
	sweepScript   = newScript(sweepSource, readError)
	changesScript = newScript(changesSource, readError)
	appendScript  = newScript(appendSource, writeError)
)

type script struct {
	source, sha string
	classify    func(error) error
}

func newScript(source string, classify func(error) error) *script {
	return &script{source, redis.NewScript(source).Hash(), classify}
}

// A singleShot is a command that go-redis must not send again when its reply is
// lost, as it otherwise would, applying a write twice.
type singleShot struct{ *redis.Cmd }

func (singleShot) NoRetry() bool { return true }

func (s *script) run(ctx context.Context, client *redis.Client, keys []string, args []any) (*redis.Cmd, error) {
	all := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", s.sha, len(keys))
	for _, key := range keys {
		all = append(all, key)
	}
	all = append(all, args...)
	cmd := redis.NewCmd(ctx, all...)
	err := client.Process(ctx, singleShot{cmd})
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		all[0], all[1] = "eval", s.source
		cmd = redis.NewCmd(ctx, all...)
		err = client.Process(ctx, singleShot{cmd})
	}
	return cmd, s.classify(err)
}

func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.HasErrorPrefix(err, "DAMAGED"):
		return errcode.Internal.Errorf("the store is damaged: %w", err)
	}
	return errcode.Unavailable.Errorf("storage is unavailable: Redis: %w", err)
}

// refusals start the replies that Redis and the scripts give before any write.
var refusals = []string{
	"GONE", "DAMAGED", "OOM", "READONLY", "LOADING", "BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN",
	"NOAUTH", "WRONGPASS", "NOPERM", "max number of clients",
}

// writeError tells a write that certainly did nothing from one that may have.
func writeError(err error) error {
	dial, _ := errors.AsType[*net.OpError](err)
	if err == nil || dial != nil && dial.Op == "dial" || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolTimeout) ||
		slices.ContainsFunc(refusals, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) {
		return readError(err)
	}
	return errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: Redis: %w", err)
}
