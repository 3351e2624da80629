package caller_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

// A fakeConn only notes that it has been closed.
type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestAFullServerClosesTheLongestIdleConnection(t *testing.T) {
	store := openStore(t)
	synctest.Test(t, func(t *testing.T) {
		gateway := caller.NewGateway(store, caller.Access{MaxConnections: 3}, quiet)
		var conns []*fakeConn
		accept := func() context.Context {
			time.Sleep(time.Second)
			conns = append(conns, new(fakeConn))
			return gateway.Accept(t.Context(), conns[len(conns)-1])
		}
		// want has a character for each connection so far: o if it is open, x if it is closed.
		wantConns := func(want string) {
			t.Helper()
			var got strings.Builder
			for _, conn := range conns {
				got.WriteString(map[bool]string{false: "o", true: "x"}[conn.closed])
			}
			if got.String() != want {
				t.Fatalf("the connections are %s, want %s", &got, want)
			}
		}

		first := begin(accept(), gateway)
		accept()
		third := accept()
		wantConns("ooo")
		fourth := accept()
		wantConns("oxoo") // The first is older, but busy.

		slowSender := begin(third, gateway)
		slowReader := begin(fourth, gateway)
		accept()
		wantConns("oxoox") // All are busy, so the newcomer goes.
		gateway.Forget(conns[4])

		// A client that keeps the server waiting for its body, or to read a large answer, is idle.
		body, sender := io.Pipe()
		go func() { testkit.Must(slowSender.ReadBody(body, -1, nil)) }()
		synctest.Wait()
		begin(accept(), gateway)
		wantConns("oxxoxo")
		testkit.Check(t, sender.Close())

		testkit.Check(t, slowReader.HoldAnswer(1<<20))
		begin(accept(), gateway)
		wantConns("oxxxxoo")

		first.End(http.StatusOK)
		accept()
		wantConns("xxxxxooo")
	})
}

func TestTheMemoryBudgetShedsOnlyLargeBodiesAndReads(t *testing.T) {
	t.Parallel() // Each refusal comes after a wait.
	gateway := caller.NewGateway(openStore(t), caller.Access{}, quiet)
	const small, large = 64 << 10, 1 << 20
	// try runs one request, and returns its error.
	try := func(request func(*caller.Caller) error) error {
		c := login(t, gateway, "")
		defer c.End(http.StatusOK)
		return request(c)
	}
	sending := func(size int) func(*caller.Caller) error {
		return func(c *caller.Caller) error {
			_, err := c.ReadBody(strings.NewReader(strings.Repeat("x", size)), 1<<40, nil) // The claim costs nothing.
			return err
		}
	}
	reading := func(size int) func(*caller.Caller) error {
		return func(c *caller.Caller) error { return c.HoldAnswer(size) }
	}
	writing := func(c *caller.Caller) error {
		_, err := c.Apply(t.Context(), teststore.JSON("Site.1.Pump", "{}"))
		testkit.WantError(t, err, errcode.TypeNotFound)
		return c.HoldAnswer(large)
	}

	for range 2 { // The second round shows that every request gave back what it held.
		hog := login(t, gateway, "")
		testkit.Check(t, hog.HoldAnswer(caller.DefaultMaxMemory))
		testkit.WantError(t, try(sending(small+1)), errcode.Overloaded)
		testkit.WantError(t, try(reading(small+1)), errcode.Overloaded)
		testkit.Check(t, try(sending(small)))
		testkit.Check(t, try(reading(small)))
		testkit.Check(t, try(writing))

		hog.End(http.StatusOK)
		testkit.Check(t, try(sending(large)))
		testkit.Check(t, try(reading(large)))
	}
}

func TestStreamsLeaveATenthOfTheConnections(t *testing.T) {
	gateway := caller.NewGateway(openStore(t), caller.Access{MaxConnections: 10}, quiet)
	open := func() (*caller.Stream, error) { return login(t, gateway, "").OpenStream(t.Context()) }
	var last *caller.Stream
	for range 9 {
		last = testkit.Must(open())
	}
	_, err := open()
	testkit.WantError(t, err, errcode.Overloaded, "--max-connections")
	last.Close()
	_, err = open()
	testkit.Check(t, err)
}

func TestAStreamEndsWithItsTokenOrItsServer(t *testing.T) {
	store := openStore(t)
	synctest.Test(t, func(t *testing.T) {
		expiring := credential(t, "guest", "read:>")
		expiring.ExpiresAt = time.Now().Add(time.Hour)
		revocable := credential(t, "leaver", "read:>")
		revoked, revoke := context.WithCancel(t.Context())
		revocable.Revoked = revoked
		tokens := fakeTokens{"expiring": expiring, "revocable": revocable, "lasting": credential(t, "ops", "admin")}
		gateway := caller.NewGateway(store, caller.Access{Auth: tokens}, quiet)

		streams := map[string]*caller.Stream{}
		for token := range tokens {
			streams[token] = testkit.Must(login(t, gateway, token).OpenStream(t.Context()))
		}
		// wantEnded checks that one stream has ended, and that the remaining ones have not.
		wantEnded := func(token string, cause error, reported bool) {
			t.Helper()
			synctest.Wait()
			stream := streams[token]
			delete(streams, token)
			err := context.Cause(stream.Context())
			testkit.WantError(t, err, cause)
			if stream.ShouldReport(err) != reported {
				t.Errorf("%v is reported: %t, want %t", err, !reported, reported)
			}
			stream.Close()
			for other, stream := range streams {
				if stream.Context().Err() != nil {
					t.Errorf("the stream of %q has ended too", other)
				}
			}
		}

		revoke()
		wantEnded("revocable", caller.ErrRevoked, true)
		time.Sleep(time.Hour)
		wantEnded("expiring", caller.ErrExpired, true)
		gateway.StopStreams()
		wantEnded("lasting", errcode.Unavailable, false)
	})
}
