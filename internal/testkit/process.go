package testkit

import (
	"bytes"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Eventually waits for something that another process or goroutine brings about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A Process is a program that a test started. It is killed when the test ends.
type Process struct {
	Cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts cmd.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	Check(t, cmd.Start())
	p := &Process{Cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// A Redis is a real redis-server with its own port and folder.
type Redis struct {
	*Process
	Addr string
	args []string
}

// StartRedis starts one. Without config it writes nothing to disk.
func StartRedis(t testing.TB, config ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddr(t)}
	host, port, _ := net.SplitHostPort(r.Addr)
	r.args = append([]string{"--bind", host, "--port", port, "--dir", t.TempDir(), "--save", "", "--logfile", ""}, config...)
	r.Restart(t)
	return r
}

// URL returns the server's redis:// URL.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Client returns a connection of the test's own.
func (r *Redis) Client(t testing.TB) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.Addr})
	t.Cleanup(func() { Check(t, client.Close()) })
	return client
}

// Restart starts the server after Kill. It goes by the server's own log, so it
// cannot mistake another that took the port for it.
func (r *Redis) Restart(t testing.TB) {
	t.Helper()
	cmd := exec.Command(Program(t, "redis-server"), r.args...)
	var log Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	r.Process = Start(t, cmd)
	Eventually(t, "redis-server is ready", func() bool {
		if r.Exited() {
			t.Fatalf("redis-server ended:\n%s", log.String())
		}
		return strings.Contains(log.String(), "Ready to accept connections")
	})
}

// A Buffer collects output while a test reads it.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
