package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// oldestRedisMajor is the first major version of Redis that runs the scripts.
const oldestRedisMajor = 7

// serverInfo returns the fields of a server's INFO. The checks prefer INFO to CONFIG, which hosted
// servers often forbid. If the server refuses INFO, serverInfo returns the fields that other commands give.
func serverInfo(ctx context.Context, node *redis.Client) map[string]string {
	text, err := node.Info(ctx).Result()
	if isAnyReply(err) {
		return infoFromOtherCommands(ctx, node)
	}
	return parseInfo(text)
}

// infoFromOtherCommands asks HELLO, which no ACL can forbid, and CONFIG. It returns their answers
// as INFO would spell them. A field that the server does not tell is empty.
func infoFromOtherCommands(ctx context.Context, node *redis.Client) map[string]string {
	hello := map[string]string{}
	pairs := asList(node.Do(ctx, "hello", 2).Val())
	for i := 0; i+1 < len(pairs); i += 2 {
		hello[asString(pairs[i])] = asString(pairs[i+1])
	}
	info := map[string]string{
		"redis_version":    hello["version"],
		"redis_mode":       hello["mode"],
		"maxmemory_policy": configValue(ctx, node, "maxmemory-policy"),
	}
	if hello["mode"] == "cluster" {
		info["cluster_enabled"] = "1"
	}
	if hello["role"] == "replica" {
		info["role"] = "slave"
	}
	if configValue(ctx, node, "appendonly") == "no" {
		info["aof_enabled"] = "0"
	}
	return info
}

// parseInfo reads lines of the form "name:value". It skips other lines, such as headings.
func parseInfo(text string) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info
}

// checkServers refuses servers that cannot hold the store, or whose settings would lose data even
// without a failure. It logs a warning for settings that would lose data in a crash.
func (e *engine) checkServers(ctx context.Context, down *outage) error {
	if err := e.commands.eachMaster(ctx, down.skipping(e.checkMaster)); err != nil {
		return err
	}
	if !e.commands.isCluster() {
		return nil
	}
	return e.commands.cluster.ForEachSlave(ctx, down.skipping(func(ctx context.Context, replica *redis.Client) error {
		return e.checkEviction(replica, serverInfo(ctx, replica))
	}))
}

func (e *engine) checkMaster(ctx context.Context, node *redis.Client) error {
	if err := node.Ping(ctx).Err(); err != nil {
		return readError(err)
	}
	info := serverInfo(ctx, node)
	switch {
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel": // Valkey uses the second name.
		return errors.New("it is a Sentinel; add ?master_name=NAME to the URL")
	case isTooOld(info["redis_version"]):
		return fmt.Errorf("it runs Redis %s, and %d or later is needed", info["redis_version"], oldestRedisMajor)
	case info["role"] == "slave" && !e.commands.isCluster():
		if info["master_host"] == "" {
			return errors.New("it is a replica; name its master")
		}
		return fmt.Errorf("it is a replica; name its master, %s:%s", info["master_host"], info["master_port"])
	}
	e.warnOfLosses(ctx, node, info)
	return e.checkEviction(node, info)
}

// isTooOld takes a version such as "6.2.14". A version that does not parse is not too old.
func isTooOld(version string) bool {
	majorText, _, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(majorText)
	return err == nil && major < oldestRedisMajor
}

// warnOfLosses logs each setting of a master under which a crash would lose writes.
func (e *engine) warnOfLosses(ctx context.Context, node *redis.Client, info map[string]string) {
	log := e.log
	if e.commands.isCluster() {
		log = log.With("node", node.Options().Addr)
	}
	if info["aof_enabled"] == "0" {
		log.Warn("Redis has appendonly off, so a restart loses every write since its last snapshot; " +
			"set appendonly yes")
	} else if configValue(ctx, node, "appendfsync") == "no" {
		log.Warn("Redis has appendfsync no, so a power cut can lose half a minute of writes; " +
			"set it to everysec or always")
	}
	connected, err := strconv.Atoi(info["connected_slaves"])
	if err == nil && connected < e.replicas {
		log.Warn("Redis has too few replicas, so writes will end in outcome_unknown",
			"connected", connected, "required", e.replicas)
	}
}

// configValue returns a setting that INFO does not show, or "" if the server forbids CONFIG.
func configValue(ctx context.Context, node *redis.Client, name string) string {
	return node.ConfigGet(ctx, name).Val()[name]
}

// checkEviction refuses a policy that may evict any key. The volatile-* policies pass, because they
// evict only keys with a Redis TTL, and the store's keys have none. With MustExist every policy passes,
// because the caller may have come to export the data from such a server. If the server does not tell its
// policy, checkEviction logs a warning.
func (e *engine) checkEviction(node *redis.Client, info map[string]string) error {
	policy := info["maxmemory_policy"]
	if policy == "" && !e.mustExist {
		e.log.Warn("Redis does not tell its maxmemory-policy, and an allkeys policy would drop stored values; "+
			"make sure that it is noeviction, or allow the store's user to run INFO", "node", describeNode(node))
	}
	if !strings.HasPrefix(policy, "allkeys-") || e.mustExist {
		return nil
	}
	return fmt.Errorf("the maxmemory-policy of %s, %s, can drop stored values in silence; set it to noeviction",
		describeNode(node), policy)
}

// describeNode names a node for a message. go-redis gives a master behind Sentinel the address "FailoverClient".
func describeNode(node *redis.Client) string {
	return strings.Replace(node.Options().Addr, "FailoverClient", "the master", 1)
}
