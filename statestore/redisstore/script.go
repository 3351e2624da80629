package redisstore

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var sources embed.FS

var (
	commitScript, registryScript, sweepScript = load("shape", "queue", "commit"), load("registry"), load("sweep")
	scanScript, changesScript                 = load("scan"), load("changes")
	inspectScript, censusScript               = load("shape", "inspect"), load("census")
	workScript                                = load("queue", "work")
)

// replicaWait is how long a write waits for its replicas.
const replicaWait = time.Second

type script struct{ source, sha string }

func load(parts ...string) *script {
	source := ""
	for _, name := range parts {
		part, err := sources.ReadFile(name + ".lua")
		if err != nil {
			panic(err)
		}
		source += string(part)
	}
	return &script{source, redis.NewScript(source).Hash()}
}

// run sends a script by its hash, and by its source if the server does not know that.
func (s *script) run(keys []string, args []any, send func(command) ([]any, error)) ([]any, error) {
	call := append(make(command, 0, 3+len(keys)+len(args)), "evalsha", s.sha, len(keys))
	for _, key := range keys {
		call = append(call, key)
	}
	call = append(call, args...)
	replies, err := send(call)
	if hasPrefix(err, "NOSCRIPT") {
		call[0], call[1] = "eval", s.source
		return send(call)
	}
	return replies, err
}

// query runs a script that is safe to repeat.
func (e *engine) query(ctx context.Context, s *script, keys []string, args ...any) ([]any, error) {
	replies, err := s.run(keys, args, func(call command) ([]any, error) { return e.commands.read(ctx, keys[0], call) })
	if err != nil {
		return nil, readError(err)
	}
	return list(replies[0]), nil
}

// write runs a script at most once, and waits until the replicas have it.
func (e *engine) write(ctx context.Context, s *script, keys []string, args ...any) ([]any, error) {
	replies, err := s.run(keys, args, func(call command) ([]any, error) { return e.commands.send(ctx, keys[0], true, e.withWait(call)) })
	if len(replies) == 0 {
		return nil, writeError(err)
	}
	if err == nil {
		err = e.checkReplicas(replies)
	}
	if err != nil {
		return nil, unknownOutcome(err)
	}
	return list(replies[0]), nil
}

func (e *engine) withWait(commands ...command) []command {
	if e.replicas == 0 {
		return commands
	}
	return append(commands, command{"wait", e.replicas, replicaWait.Milliseconds()})
}

// checkReplicas takes the replies to what withWait returned.
func (e *engine) checkReplicas(replies []any) error {
	if reached := integer(replies[len(replies)-1]); e.replicas > 0 && reached < int64(e.replicas) {
		return fmt.Errorf("%d of the %d replicas required answered within %s", reached, e.replicas, replicaWait)
	}
	return nil
}
