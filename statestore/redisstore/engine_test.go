package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/storage/storagetest"
	"github.com/statestored/statestored/internal/storage/testhook"
	"github.com/statestored/statestored/internal/testing/testkit"
	_ "github.com/statestored/statestored/statestore/boltstore" // It sets testhook.OpenFileEngine.
)

func TestEngineOnMiniredis(t *testing.T) { storagetest.Run(t, miniredisBackend) }

func TestEngineOnRedis(t *testing.T) {
	testkit.Program(t, "redis-server")
	storagetest.Run(t, redisBackend)
}

func TestFileAgreesWithMiniredis(t *testing.T) {
	testkit.Check(t, storagetest.Compare(t.Context(), 0, fileBackend(t), miniredisBackend(t)))
}

func TestFileAgreesWithRedis(t *testing.T) {
	seeds := uint64(5)
	if testing.Short() {
		seeds = 1
	}
	for seed := uint64(1); seed <= seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testkit.Check(t, storagetest.Compare(t.Context(), seed, fileBackend(t), redisBackend(t)))
		})
	}
}

// Each case plants one small fault in a script, which the comparison must find.
func TestComparisonFindsFaults(t *testing.T) {
	for name, fault := range plantedFaults {
		t.Run(name, func(t *testing.T) {
			err := storagetest.Compare(t.Context(), 1, fileBackend(t), editedRedisBackend(t, fault))
			testkit.WantError(t, err, storagetest.ErrDisagreement)
		})
	}
}

var plantedFaults = map[string]scriptEdit{
	"a stale sequence passes":      {"if lastSequence and not", "if false and not"},
	"a failed transaction applies": {"if not options.continuesTxn then", "if true then"},
	"the shortcut skips revisions": {"revision = revision + opCount", "revision = revision + opCount + 1"},
	"a dedup key is missed":        {"(nextDedupSlot(index) - age)", "(nextDedupSlot(index) - 1)"},
	"a scan shows expired values":  {"anyExpired and hasExpired(topic)", "false"},
	"a lease lasts too long":       {"tonumber(item.due) > now", "tonumber(item.due) >= now"},
	"a plain lease lasts too long": {"tonumber(leaseEnd) <= now", "tonumber(leaseEnd) < now"},
	"a completion counts twice":    {" or isCompleted[topics[i]]", ""},
	"a plain lease is too large":   {" or bytes >= maxBytes", ""},
	"a plain lease has expired":    {"if isExpiredPut(change, now) then break end", ""},
	"a past is not trimmed":        {"if length > options.maxPast then", "if false then"},
	"a session is not woken":       {"if first.due == NONE then", "if false then"},
	"a replaced record is lost":    {"item.record = replaced or ''", "item.record = ''"},
}

func fileBackend(t *testing.T) storagetest.Backend {
	path := filepath.Join(t.TempDir(), "store.db")
	var clock storagetest.Clock
	open := func(tenant string, partitions int, _ storage.LogLimits) (storage.Engine, error) {
		e, err := testhook.OpenFileEngine(path, partitions, clock.Now)
		if err != nil {
			return nil, err
		}
		return e.Tenant(t.Context(), tenant)
	}
	return storagetest.Backend{Open: open, SetClock: clock.Set}
}

// newBackend returns a backend whose engines connect to url, and send their commands through the hooks.
func newBackend(t *testing.T, url string, setClock func(time.Time), hooks ...redis.Hook) storagetest.Backend {
	open := func(tenant string, partitions int, limits storage.LogLimits) (storage.Engine, error) {
		opts := quiet
		opts.Partitions = partitions
		e, err := connect(t.Context(), url, opts)
		if err != nil {
			return nil, err
		}
		for _, hook := range hooks {
			e.commands.single.AddHook(hook)
		}
		e.limits = cmp.Or(limits, e.limits)
		return e.Tenant(t.Context(), tenant)
	}
	return storagetest.Backend{Open: open, SetClock: setClock}
}

func miniredisBackend(t *testing.T) storagetest.Backend {
	server := miniredis.RunT(t)
	return newBackend(t, "redis://"+server.Addr(), server.SetTime)
}

func redisBackend(t *testing.T) storagetest.Backend { return editedRedisBackend(t) }

// A scriptEdit replaces a piece of text in the scripts.
type scriptEdit struct{ old, new string }

// editedRedisBackend starts a real Redis, and has it run edited copies of the scripts. Nothing can
// set the clock of a real Redis, so one edit is always made: scripts read the time from a hash.
func editedRedisBackend(t *testing.T, edits ...scriptEdit) storagetest.Backend {
	server := testkit.StartRedis(t)
	sources := map[string]string{} // by the hash of the original
	for _, s := range []*script{
		commitScript, workScript, registryScript, sweepScript, scanScript, changesScript, inspectScript, sizesScript,
		upgradeScript, getScript, readHistoryScript, updateHistoriesScript,
	} {
		sources[s.sha] = s.source
	}
	clockEdit := scriptEdit{"call('TIME')", "call('HMGET', 'test-clock', 'seconds', 'micros')"}
	for _, edit := range append(edits, clockEdit) {
		found := false
		for sha, source := range sources {
			found = found || strings.Contains(source, edit.old)
			sources[sha] = strings.ReplaceAll(source, edit.old, edit.new)
		}
		if !found {
			t.Fatalf("no script contains %q", edit.old)
		}
	}
	hook := &editingHook{editedSHAs: map[string]any{}}
	for sha, source := range sources {
		hook.editedSHAs[sha] = server.Do(t, "script", "load", source)
	}
	setClock := func(now time.Time) {
		hook.clock.Set(now)
		server.Do(t, "hset", "test-clock", "seconds", now.Unix(), "micros", now.Nanosecond()/1000)
	}
	return newBackend(t, server.URL(), setClock, hook)
}

// An editingHook redirects calls of scripts to their edited copies, and answers TIME from its own clock.
type editingHook struct {
	editedSHAs map[string]any
	clock      storagetest.Clock
}

func (h *editingHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *editingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" {
			args := cmd.Args()
			args[1] = h.editedSHAs[args[1].(string)]
		}
		err := next(ctx, cmd)
		h.replaceTime(cmd)
		return err
	}
}

func (h *editingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			h.replaceTime(cmd)
		}
		return err
	}
}

func (h *editingHook) replaceTime(cmd redis.Cmder) {
	if cmd.Name() == "time" {
		now := h.clock.Now()
		cmd.(noRetryCmd).SetVal([]any{strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond() / 1000)})
	}
}
