package redisstore

import (
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var luaFiles embed.FS

// The scripts. A library comes before the files that use it.
var (
	commitScript = newScript("common.lua", "commit.lua", "archive.lua", "replace.lua",
		// Lua creates a script's functions anew on every call. In this order, the shortcut does not pay for these.
		"dedup.lua", "sequences.lua", "queue.lua", "damage.lua", "apply.lua", "save.lua")
	workScript     = newScript("common.lua", "queue.lua", "plain.lua", "work.lua")
	registryScript = newScript("common.lua", "registry.lua")
	sweepScript    = newScript("common.lua", "dedup.lua", "sweep.lua")
	upgradeScript  = newScript("common.lua", "upgrade.lua")
	scanScript     = newScript("common.lua", "shapes.lua", "scan.lua")
	getScript      = newScript("common.lua", "get.lua")
	trimScript     = newScript("common.lua", "logtrim.lua")
	changesScript  = newScript("common.lua", "changes.lua")
	inspectScript  = newScript("common.lua", "inspect.lua")
	sizesScript    = newScript("common.lua", "sizes.lua")
)

// replicaWait is how long a write waits for its replicas.
const replicaWait = time.Second

// A script is Lua that Redis runs atomically. Every script of this package returns a list.
type script struct {
	source string
	sha    string // the name under which Redis caches the source
}

// newScript joins Lua files into one script. Redis has no require, so this is how scripts
// share code: each file sees the top-level locals of the files before it.
func newScript(files ...string) *script {
	var source strings.Builder
	for _, name := range files {
		content, err := luaFiles.ReadFile(name)
		if err != nil {
			panic(err)
		}
		source.Write(content)
	}
	return &script{source: source.String(), sha: redis.NewScript(source.String()).Hash()}
}

// run calls send with a command that runs the script by its hash. If the server has not
// cached the script, run calls send again with the source.
func (s *script) run(keys []string, args []any, send func(command) ([]any, error)) ([]any, error) {
	call := make(command, 0, 3+len(keys)+len(args))
	call = append(call, "evalsha", s.sha, len(keys))
	for _, key := range keys {
		call = append(call, key)
	}
	call = append(call, args...)
	replies, err := send(call)
	if !isReply(err, "NOSCRIPT") {
		return replies, err
	}
	call[0] = "eval"
	call[1] = s.source
	return send(call)
}

// runRepeatable runs a script that is safe to run twice, and returns the script's list.
func (e *engine) runRepeatable(ctx context.Context, s *script, keys []string, args ...any) ([]any, error) {
	replies, err := s.run(keys, args, func(call command) ([]any, error) {
		return e.commands.read(ctx, keys[0], call)
	})
	if err != nil {
		return nil, readError(err)
	}
	return asList(replies[0]), nil
}

// runOnce runs a script at most once, waits until the required replicas have its writes, and
// returns the script's list.
func (e *engine) runOnce(ctx context.Context, s *script, keys []string, args ...any) ([]any, error) {
	replies, err := s.run(keys, args, func(call command) ([]any, error) {
		return e.commands.write(ctx, keys[0], e.withWait(call)...)
	})
	if len(replies) == 0 {
		return nil, writeError(err)
	}
	// The script has run, so any error from here on is the WAIT's.
	if err == nil {
		err = e.checkReplicas(replies)
	}
	if err != nil {
		return nil, unknownOutcome(err)
	}
	return asList(replies[0]), nil
}

// withWait returns the commands, followed by a WAIT if writes must reach replicas.
func (e *engine) withWait(commands ...command) []command {
	if e.replicas == 0 {
		return commands
	}
	return append(commands, command{"wait", e.replicas, replicaWait.Milliseconds()})
}

// checkReplicas takes the replies to the commands of withWait, and fails if too few replicas answered.
func (e *engine) checkReplicas(replies []any) error {
	if e.replicas == 0 {
		return nil
	}
	reached := asInt(replies[len(replies)-1])
	if reached < int64(e.replicas) {
		return fmt.Errorf("%d of the %d replicas required answered within %s", reached, e.replicas, replicaWait)
	}
	return nil
}
