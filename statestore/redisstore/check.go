package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// serverInfo reads INFO rather than CONFIG, which hosted servers often forbid.
// What a server does not tell, it is not blamed for.
func serverInfo(ctx context.Context, node *redis.Client) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(node.Info(ctx).Val()) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[key] = value
	}
	return info
}

// checkServers refuses settings that would lose data while all goes well, and
// warns of those that would lose it in a crash.
func (e *engine) checkServers(ctx context.Context) error {
	err := e.commands.eachMaster(ctx, e.checkMaster)
	if err != nil || e.commands.cluster == nil {
		return err
	}
	return e.commands.cluster.ForEachSlave(ctx, func(ctx context.Context, node *redis.Client) error {
		return e.checkEviction(node, serverInfo(ctx, node))
	})
}

func (e *engine) checkMaster(ctx context.Context, node *redis.Client) error {
	if err := node.Ping(ctx).Err(); err != nil {
		return readError(err)
	}
	info, log := serverInfo(ctx, node), e.log
	if e.commands.cluster != nil {
		log = log.With("node", node.Options().Addr)
	}
	switch major, _, _ := strings.Cut(info["redis_version"], "."); {
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel":
		return errors.New("it is a Sentinel; add ?master_name=NAME to the URL")
	case len(major) == 1 && major < "7":
		return fmt.Errorf("it runs Redis %s, and 7 or later is needed", info["redis_version"])
	case info["role"] == "slave" && e.commands.cluster == nil:
		return fmt.Errorf("it is a replica; name its master, %s:%s", info["master_host"], info["master_port"])
	case info["aof_enabled"] == "0":
		log.Warn("Redis has appendonly off, so a restart loses every write since its last snapshot; set appendonly yes")
	case node.ConfigGet(ctx, "appendfsync").Val()["appendfsync"] == "no":
		log.Warn("Redis has appendfsync no, so a power cut can lose half a minute of writes; set it to everysec or always")
	}
	if connected, err := strconv.Atoi(info["connected_slaves"]); err == nil && connected < e.replicas {
		log.Warn("Redis has too few replicas, so writes will end in outcome_unknown", "connected", connected, "required", e.replicas)
	}
	return e.checkEviction(node, info)
}

// checkEviction lets the volatile policies pass, as none of our keys has a TTL.
// Whoever only opens a store that exists may be there to get the data out.
func (e *engine) checkEviction(node *redis.Client, info map[string]string) error {
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys-") && !e.mustExist {
		return fmt.Errorf("the maxmemory-policy of %s, %s, can drop stored values in silence; set it to noeviction", describeNode(node), policy)
	}
	return nil
}

func describeNode(node *redis.Client) string {
	return strings.Replace(node.Options().Addr, "FailoverClient", "the master", 1)
}
