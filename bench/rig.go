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

// A rig is the processes and files of one group.
type rig struct {
	ctx      context.Context
	dir      string
	cleanups []func()
}

func withRig(ctx context.Context, run func(*rig)) {
	r := &rig{ctx: ctx, dir: must(os.MkdirTemp("", "statestored-bench"))}
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
		check(os.RemoveAll(r.dir))
	}()
	run(r)
}

func (r *rig) later(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) newDir() string { return must(os.MkdirTemp(r.dir, "")) }

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	check(l.Close())
	return l.Addr().String()
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// start runs a server, and waits until it listens.
func (r *rig) start(addr string, cmd *exec.Cmd) {
	output := must(os.Create(filepath.Join(r.newDir(), "log")))
	cmd.Stdout, cmd.Stderr = output, output
	check(cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	r.later(func() {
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

func (r *rig) await(holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if check(r.ctx.Err()); time.Now().After(deadline) {
			panic("gave up waiting")
		}
	}
}

// startRole runs this program again, as a server.
func (r *rig) startRole(role, addr string, args ...string) {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = []string{roleVariable + "=" + role, profilesVariable + "=" + *profiles}
	r.start(addr, cmd)
}

// redis takes "everysec" or "always".
func (r *rig) redis(fsync string) (addr string) {
	addr = freeAddr()
	r.start(addr, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", portOf(addr), "--dir", r.newDir(), "--save", "", "--appendonly", "yes", "--appendfsync", fsync))
	return addr
}

func (r *rig) statestored(store string) (url string) {
	addr := freeAddr()
	r.startRole("statestored", addr, "serve", "--listen", addr, "--store", store)
	return "http://" + addr
}
