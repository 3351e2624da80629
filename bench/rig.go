package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A rig owns the processes and the temporary files of one group.
type rig struct {
	ctx      context.Context
	group    string
	dir      string
	servers  int // how many statestored servers it has started
	cleanups []func()

	newestProcess *os.Process // the server that was started last
}

// withRig runs a group with a new rig, and then stops its processes and removes its files.
func withRig(ctx context.Context, g group) {
	r := &rig{ctx: ctx, group: g.name, dir: must(os.MkdirTemp("", "statestored-bench"))}
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		check(os.RemoveAll(r.dir))
	}()
	stopProfile := startProfile(r.profilePath("callers"))
	defer stopProfile()
	g.run(r)
}

// profilePath returns the file for the CPU profile of one of the group's processes, or "" without -profiles.
func (r *rig) profilePath(process string) string {
	if *profileDir == "" {
		return ""
	}
	return filepath.Join(*profileDir, r.group+"-"+process+".prof")
}

// cleanUp registers a function to call when the group ends. The last one registered is called first.
func (r *rig) cleanUp(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) newDir() string { return must(os.MkdirTemp(r.dir, "")) }

// freeAddr returns a loopback address on which nothing listens.
func freeAddr() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(listener.Close())
	return listener.Addr().String()
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// start runs a server, and waits until it listens on addr.
func (r *rig) start(addr string, cmd *exec.Cmd) {
	output := must(os.Create(filepath.Join(r.newDir(), "log")))
	cmd.Stdout = output
	cmd.Stderr = output
	check(cmd.Start())
	r.newestProcess = cmd.Process
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	r.cleanUp(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended.
		<-exited
		check(output.Close())
	})
	r.await(func() bool {
		if len(exited) > 0 {
			panic(fmt.Sprintf("%s ended:\n%s", cmd, must(os.ReadFile(output.Name()))))
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// await polls until a condition holds, for up to a minute.
func (r *rig) await(holds func() bool) {
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		check(r.ctx.Err())
		if time.Now().After(deadline) {
			panic("gave up waiting")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// roleCommand returns a command that runs this program again, as the server that role names.
func roleCommand(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = []string{roleVariable + "=" + role}
	return cmd
}

// An fsyncPolicy is a value of Redis's setting appendfsync.
type fsyncPolicy string

const (
	fsyncEverySecond fsyncPolicy = "everysec"
	fsyncAlways      fsyncPolicy = "always"
)

// startRedis starts a Redis with an append-only file.
func (r *rig) startRedis(fsync fsyncPolicy) (addr string) {
	addr = freeAddr()
	r.start(addr, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", portOf(addr),
		"--dir", r.newDir(), "--save", "", "--appendonly", "yes", "--appendfsync", string(fsync)))
	return addr
}

// startRedisStore starts a Redis that syncs once a second, and returns its URL.
func (r *rig) startRedisStore() (url string) { return "redis://" + r.startRedis(fsyncEverySecond) }

// startStatestored starts a server. The store is a file's path or a Redis URL, and flags are those of "serve".
// The servers' profiles are numbered in the order of their start.
func (r *rig) startStatestored(store string, flags ...string) (url string) {
	r.servers++
	profile := r.profilePath(fmt.Sprint("server", r.servers))

	addr := freeAddr()
	cmd := roleCommand(roleStatestored, "serve", "--listen", addr, "--store", store)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Env = append(cmd.Env, profileVariable+"="+profile)
	r.start(addr, cmd)
	return "http://" + addr
}
