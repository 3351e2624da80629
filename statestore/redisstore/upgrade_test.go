package redisstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// startFormat1 starts a Redis with the fixed store of format 1, which has two tenants of two partitions.
func startFormat1(t *testing.T) *testkit.Redis {
	dir := t.TempDir()
	fixture := testkit.Read(t, testkit.Root("testdata", "format1", "redis.rdb"))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "dump.rdb"), fixture, 0o600))
	return testkit.StartRedis(t, "--dir", dir, "--enable-debug-command", "yes")
}

// A dyingHook lets some trips to Redis through. After that nothing reaches Redis, as if the process were killed.
type dyingHook struct{ tripsLeft int }

var errKilled = errors.New("killed")

func (h *dyingHook) trip() error {
	if h.tripsLeft == 0 {
		return errKilled
	}
	h.tripsLeft--
	return nil
}

func (h *dyingHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *dyingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := h.trip(); err != nil {
			cmd.SetErr(err)
			return err
		}
		return next(ctx, cmd)
	}
}

func (h *dyingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := h.trip(); err != nil {
			cmds[0].SetErr(err)
			return err
		}
		return next(ctx, cmds)
	}
}

// openFor opens the store, and is killed after some trips to Redis. -1 lets it finish.
func openFor(t *testing.T, server *testkit.Redis, trips int) error {
	e := &engine{prefix: DefaultPrefix, log: quiet.Logger}
	testkit.Must(e.dial(t.Context(), server.URL(), nil))
	defer func() { testkit.Check(t, e.Close()) }()
	e.commands.single.AddHook(&dyingHook{tripsLeft: trips})
	return e.openStore(t.Context(), quiet.Options)
}

// Wherever an upgrade is cut off, the next start ends with exactly the data of an upgrade that was not.
func TestAnUpgradeSurvivesAKillAtEveryStep(t *testing.T) {
	whole := startFormat1(t)
	testkit.Check(t, openFor(t, whole, -1))
	want := whole.Do(t, "debug", "digest")

	states := map[any]bool{}
	finished := false
	for trips := 0; !finished; trips++ {
		t.Run(fmt.Sprint(trips, " trips"), func(t *testing.T) {
			finished = true // if the test stops early
			server := startFormat1(t)
			killed := openFor(t, server, trips) != nil
			states[server.Do(t, "debug", "digest")] = true

			testkit.Check(t, openFor(t, server, -1))
			if got := server.Do(t, "debug", "digest"); got != want {
				t.Errorf("the digest is %v, want %v", got, want)
			}
			finished = !killed
		})
	}
	// The states are: untouched, begun, each of the four partitions done, and finished.
	if len(states) != 7 {
		t.Errorf("the kills left %d different states", len(states))
	}
}

// A failover can bring back a partition as it was before the upgrade, and an old server may then copy the fence to it.
func TestAnUpgradeThatWasLostIsMadeAgain(t *testing.T) {
	for _, fenceWasCopied := range []bool{false, true} {
		server := startFormat1(t)
		const base = "statestored:{default:1/2}:"
		oldHash := storage.RegistryHash(server.Do(t, "hget", base+"state", "registry").(string))
		root := testkit.Must(connect(t.Context(), server.URL(), quiet))
		e := testkit.Must(root.Tenant(t.Context(), storage.DefaultTenant))
		records := testkit.Must(e.ReadRegistry(t.Context(), 1, 0))

		server.Do(t, "del", base+"events")
		server.Do(t, "hdel", base+"state", "events-hash")
		if !fenceWasCopied {
			server.Do(t, "rpop", base+"registry")
			server.Do(t, "hset", base+"state", "registry", string(oldHash))
		}

		check := storage.Op{Action: storage.Check, Topic: topicpath.MustParse("A.1.X"), RegistryHash: oldHash}
		if got := testkit.Must(e.Commit(t.Context(), 1, []storage.Txn{{check}}))[0][0]; got.Verdict != storage.RegistryChanged {
			t.Errorf("a commit before the new upgrade got %+v", got)
		}
		_, err := e.QueueSize(t.Context(), 1, storage.Queue{ID: "any"})
		testkit.WantError(t, err, errcode.Unavailable)

		hash := testkit.Must(e.RegistryHash(t.Context(), 1))
		if got := testkit.Must(e.ReadRegistry(t.Context(), 1, 0)); hash != oldHash || len(got) != len(records) {
			t.Errorf("got %d records with the hash %s, want %d with %s", len(got), hash, len(records), oldHash)
		}
		if fenced := server.Do(t, "llen", base+"registry"); fenced != int64(len(records)+1) {
			t.Errorf("the old registry has %v records, want %d and one fence", fenced, len(records))
		}
		testkit.Check(t, root.Close())
	}
}

// All 64 dedup keys that format 1 kept for a topic count, in their order, and are freed in the end.
func TestDedupKeysOfFormat1(t *testing.T) {
	const base, topic = "statestored:{default:0/1}:", "A.1.X"
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	deadline := now.Add(time.Hour).UnixMilli()
	withKey := func(n int) storage.Op {
		return storage.Op{
			Action: storage.Put, Topic: topicpath.MustParse(topic), SchemaName: "P_v1", Fingerprint: "f",
			Dedup: &storage.Dedup{Key: [16]byte{byte(n)}, Window: 2 * time.Hour},
		}
	}
	var entries strings.Builder
	for n := range storage.MaxDedupKeys {
		fmt.Fprintf(&entries, " %s%016d%013d", appendDedup(nil, withKey(n).Dedup), 1000+n, deadline)
	}

	server := miniredis.RunT(t)
	server.SetTime(now)
	testkit.Check(t, server.Set("statestored:format", `{"format":1,"partitions":1}`))
	server.HSet(base+"state", "head", "2000")
	for _, name := range []string{topic, "A.untouched.X"} {
		server.HSet(base+"once", name, entries.String())
		testkit.Must(server.ZAdd(base+"once-expiry", float64(deadline), name))
	}
	root := testkit.Must(connect(t.Context(), "redis://"+server.Addr(), quiet))
	defer func() { testkit.Check(t, root.Close()) }()
	e := testkit.Must(root.Tenant(t.Context(), storage.DefaultTenant))
	want := func(n int, verdict storage.Verdict) int64 {
		t.Helper()
		got := testkit.Must(e.Commit(t.Context(), 0, []storage.Txn{{withKey(n)}}))[0][0]
		if got.Verdict != verdict {
			t.Errorf("key %d got %+v, want the verdict %d", n, got, verdict)
		}
		return got.Revision
	}

	want(0, storage.Duplicate)
	want(100, storage.Passed) // This converts the keys, and pushes out the oldest.
	for n := 1; n < storage.MaxDedupKeys; n++ {
		if revision := want(n, storage.Duplicate); revision != int64(1000+n) {
			t.Errorf("key %d has the revision %d", n, revision)
		}
	}
	want(0, storage.Passed)

	server.SetTime(now.Add(time.Hour))
	testkit.Must(e.Sweep(t.Context(), 0, 10))
	want(100, storage.Duplicate)
	server.SetTime(now.Add(2 * time.Hour))
	testkit.Must(e.Sweep(t.Context(), 0, 10))
	if keys := fmt.Sprint(server.Keys()); strings.Contains(keys, "dedup") || strings.Contains(keys, "once") {
		t.Errorf("dedup keys are left in %s", keys)
	}
}
