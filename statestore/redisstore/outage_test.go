//go:build unix

package redisstore_test

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

// failed finds the flag of a failed node in CLUSTER NODES.
var failed = regexp.MustCompile(`,fail[ ,]`)

// Each shard takes its turn, so one turn is without the format record, and one without the registry's leader.
func TestAStoreOpensWhileAShardIsDown(t *testing.T) {
	t.Parallel()
	const sites = 40
	cluster := testkit.StartCluster(t, nil, append([]string{
		"--cluster-require-full-coverage", "no", "--cluster-replica-no-failover", "yes",
	}, testkit.Durable...)...)
	first := teststore.At(t, cluster.URL).Open(statestore.Options{})
	teststore.Register(t, first.Registry(), teststore.Pump10)
	puts := make([]statestore.Op, sites)
	shardOf := map[topicpath.Topic]*testkit.Shard{}
	for i := range puts {
		puts[i] = teststore.JSON(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1}`)
		wantPut(t, first, puts[i], nil)
		topic := puts[i].Envelope.Topic
		key := fmt.Sprintf("statestored:{default:%d/64}:state", storage.PartitionOf(topic.Root(), 64))
		shardOf[topic] = cluster.ShardOf(t, key)
	}
	leader := cluster.ShardOf(t, "statestored:{default:0/64}:state")
	testkit.Check(t, first.Close())

	for i, down := range cluster.Shards {
		hangs := down == leader && !testing.Short() // Opening then has to wait for timeouts.
		if hangs {
			down.Master.Signal(t, syscall.SIGSTOP)
		} else {
			down.Master.Kill()
		}
		up := cluster.Shards[(i+1)%len(cluster.Shards)].Master
		if !hangs { // The client is then told by the Cluster, and otherwise has to find out.
			testkit.Eventually(t, "the Cluster knows of the failure", func() bool {
				return failed.MatchString(up.Admin.ClusterNodes(t.Context()).Val())
			})
		}
		url := up.URL() + "?read_timeout=2s"
		opts, log := logged(0)
		opts.DedupWindow = schemareg.DefaultDedupWindow
		store := teststore.At(t, url).Open(opts)
		awaitLog(t, log, "node="+down.Master.Addr)
		for _, put := range puts {
			if shardOf[put.Envelope.Topic] != down {
				wantPut(t, store, put, nil)
				testkit.Must(store.Get(t.Context(), put.Envelope.Topic))
			} else if !hangs {
				wantPut(t, store, put, statestore.ErrUnavailable)
			}
		}
		if !hangs {
			testkit.WantError(t, store.Ping(t.Context()), statestore.ErrUnavailable)
			wantNothingCreated(t, store, url)
		}

		down.Master.Kill()
		down.Master.Restart(t)
		for _, shard := range cluster.Shards { // The client may read the layout from any node, a replica too.
			for _, node := range []*testkit.Redis{shard.Master, shard.Replica} {
				testkit.Eventually(t, "the Cluster is whole", func() bool {
					return !failed.MatchString(node.Admin.ClusterNodes(t.Context()).Val())
				})
			}
		}
		awaitService(t, store)
		if names := testkit.Must(store.Tenants(t.Context())); len(names) != 1 || strings.Contains(log.String(), "lost") {
			t.Fatalf("the tenants are %q, and the log says:\n%s", names, log)
		}
		testkit.Check(t, store.Close())
	}
}

func wantNothingCreated(t *testing.T, store *statestore.Store, url string) {
	t.Helper()
	_, err := store.Tenant(t.Context(), "new")
	testkit.WantError(t, err, statestore.ErrUnavailable, "is down")

	opts := redisstore.Options{}
	opts.Options, _ = logged(8)
	_, err = redisstore.Open(t.Context(), url, opts)
	if err == nil || !strings.Contains(err.Error(), "64") {
		t.Fatalf("with another partition count: %v", err)
	}
}
