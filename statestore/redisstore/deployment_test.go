//go:build unix

package redisstore_test

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
)

// startLoneNode starts a Cluster whose one node has all the slots.
func startLoneNode(t *testing.T, config ...string) *testkit.Redis {
	_, busPort, err := net.SplitHostPort(testkit.FreeAddr(t))
	testkit.Check(t, err)
	config = append(config, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1")
	node := testkit.StartRedis(t, config...)
	node.Do(t, "cluster", "addslotsrange", 0, 16383)
	testkit.Eventually(t, "the Cluster is up", func() bool {
		return strings.Contains(node.Admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	return node
}

// wantOpenToFail checks that Open fails with a message that has the phrase.
func wantOpenToFail(t *testing.T, url string, opts redisstore.Options, phrase string) {
	t.Helper()
	store, err := redisstore.Open(t.Context(), url, opts)
	if err == nil {
		testkit.Check(t, store.Close())
	}
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("opening %s: got %v, want %q", url, err, phrase)
	}
}

func TestTheDatabasesOfAValkeyClusterShareNothing(t *testing.T) {
	testkit.UseRedis(t, testkit.Valkey9)
	node := startLoneNode(t, "--cluster-databases", "4")
	open := func(suffix string) *statestore.Store {
		return teststore.At(t, node.URL()+suffix).Open(statestore.Options{Partitions: 2})
	}
	store := open("/1")
	teststore.Register(t, store.Registry(), teststore.Pump10)
	wantPut(t, store, site1, nil)

	for suffix, want := range map[string]error{
		"":                     statestore.ErrTopicNotFound,
		"/2":                   statestore.ErrTopicNotFound,
		"/3?addr=" + node.Addr: statestore.ErrTopicNotFound,
		"/1?addr=" + node.Addr: nil,
	} {
		_, err := open(suffix).Get(t.Context(), site1.Envelope.Topic)
		testkit.WantError(t, err, want)
	}
	wantOpenToFail(t, node.URL()+"/4?addr="+node.Addr, redisstore.Options{}, "out of range")
	wantOpenToFail(t, node.URL()+"/one?addr="+node.Addr, redisstore.Options{}, "invalid database")
}

func TestARedisClusterRefusesADatabase(t *testing.T) {
	testkit.UseRedis(t, testkit.Redis8)
	node := startLoneNode(t)
	for _, suffix := range []string{"/1", "/1?addr=" + node.Addr} {
		wantOpenToFail(t, node.URL()+suffix, redisstore.Options{}, "SELECT is not allowed in cluster mode")
	}
}

func TestTheCertificatesOfACluster(t *testing.T) {
	t.Parallel()
	authority := testkit.Certify(t, t.TempDir())
	cluster := testkit.StartCluster(t, authority)
	certify := func(node *testkit.Redis, hosts ...string) {
		certFile, keyFile := authority.Issue(t, hosts...)
		node.Do(t, "config", "set", "tls-cert-file", certFile, "tls-key-file", keyFile)
	}
	// The URL names the first node as localhost, and the nodes name each other as 127.0.0.1.
	url := strings.Replace(cluster.URL, "127.0.0.1", "localhost", 1)
	opts := redisstore.Options{TLS: authority.Config}
	wantService := func() {
		t.Helper()
		store := teststore.At(t, url).With(opts).Open(statestore.Options{Partitions: 8})
		testkit.Check(t, store.Ping(t.Context()))
	}

	// Only the first node's certificate has the URL's host. The others have their own address.
	certify(cluster.Shards[0].Master, "localhost", "127.0.0.1")
	wantService()

	// A server name that the user gives is the only one that counts.
	named := redisstore.Options{TLS: authority.Config.Clone()}
	named.TLS.ServerName = "redis.test"
	wantOpenToFail(t, url, named, "certificate")

	// The nodes share the URL's host, and no certificate has an address.
	for _, shard := range cluster.Shards {
		certify(shard.Master, "localhost")
	}
	wantService()

	for _, shard := range cluster.Shards {
		certify(shard.Master, "other.test")
	}
	wantOpenToFail(t, url, opts, "certificate")
}

func TestPingFindsAHungReplica(t *testing.T) {
	t.Run("on the PATH", testPingFindsAHungReplica)
	for _, release := range []string{testkit.Redis8, testkit.Valkey9} {
		t.Run(release, func(t *testing.T) {
			testkit.UseRedis(t, release)
			testPingFindsAHungReplica(t)
		})
	}
}

func testPingFindsAHungReplica(t *testing.T) {
	master := testkit.StartRedis(t)
	host, port, err := net.SplitHostPort(master.Addr)
	testkit.Check(t, err)
	replica := testkit.StartRedis(t, "--replicaof", host, port)
	teststore.At(t, master.URL()).Open(statestore.Options{}) // creates the store without waiting for the replica
	testkit.Eventually(t, "the replica follows", func() bool { return replica.Says(t, "master_link_status:up") })
	store := teststore.At(t, master.URL()).With(redisstore.Options{Replicas: 1}).Open(statestore.Options{})
	isReady := func() bool { return store.Ping(t.Context()) == nil }
	testkit.Eventually(t, "the store is ready", isReady)

	// No write comes between the hang and the ping.
	replica.Signal(t, syscall.SIGSTOP)
	testkit.WantError(t, store.Ping(t.Context()), statestore.ErrUnavailable)
	replica.Signal(t, syscall.SIGCONT)
	testkit.Eventually(t, "the store is ready again", isReady)
	if left := master.Admin.Keys(t.Context(), "*probe").Val(); len(left) > 0 {
		t.Errorf("the pings left %q", left)
	}
}

func TestChecksWhereInfoIsForbidden(t *testing.T) {
	t.Parallel()
	// urlFor adds a user who may run all but the given commands, and returns that user's URL.
	urlFor := func(node *testkit.Redis, user string, forbidden ...any) string {
		node.Do(t, append([]any{"acl", "setuser", user, "on", ">pw", "~*", "&*", "+@all"}, forbidden...)...)
		return "redis://" + user + ":pw@" + node.Addr
	}
	evicting := testkit.StartRedis(t, "--maxmemory-policy", "allkeys-lru")
	wantOpenToFail(t, urlFor(evicting, "config-only", "-info"), redisstore.Options{}, "noeviction")

	opts, log := logged(0)
	teststore.At(t, urlFor(evicting, "neither", "-info", "-config")).Open(opts)
	if !strings.Contains(log.String(), "does not tell its maxmemory-policy") {
		t.Errorf("no warning in %q", log)
	}

	host, port, err := net.SplitHostPort(evicting.Addr)
	testkit.Check(t, err)
	replica := testkit.StartRedis(t, "--replicaof", host, port)
	wantOpenToFail(t, urlFor(replica, "neither", "-info", "-config"), redisstore.Options{}, "name its master")

	// A Cluster is still recognised, and so gets its default number of partitions.
	node := startLoneNode(t)
	teststore.At(t, urlFor(node, "neither", "-info", "-config")).Open(statestore.Options{})
	if format := node.Admin.Get(t.Context(), "statestored:format").Val(); !strings.Contains(format, ":64") {
		t.Errorf("the format record is %s", format)
	}
}

func TestAnIdleWatchFollowsItsSlot(t *testing.T) {
	t.Parallel()
	cluster := testkit.StartCluster(t, nil)
	store := teststore.At(t, cluster.URL).Open(statestore.Options{Partitions: 1})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	wantPut(t, store, site1, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	hasMoved := false
	for event, err := range store.Watch(ctx, statestore.WatchOptions{}) {
		testkit.Check(t, err)
		switch {
		case event.Kind == statestore.EventStale:
			t.Fatalf("got %+v", event)
		case event.Kind == statestore.EventPut && hasMoved:
			return
		case event.Kind == statestore.EventSynced:
			time.Sleep(3500 * time.Millisecond) // The blocking read outlasts the limit on redirects.
			cluster.MoveSlot(t, "statestored:{default:0/1}:state", func() {})
			hasMoved = true
			time.AfterFunc(time.Second, func() { _, _ = store.Apply(ctx, site1) }) // The watch shows if it fails.
		}
	}
	t.Error("the watch has missed the put")
}
