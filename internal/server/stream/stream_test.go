package stream_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/coder/websocket"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/stream"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

var (
	getPump     = wire.AppendTopics(nil, []topicpath.Topic{topicpath.MustParse("Site.1.Pump")})
	putPump     = wire.AppendOps(nil, [][]byte{testkit.Must(wire.EncodeOp(teststore.JSON("Site.1.Pump", `{"rpm":1}`)))})
	watchAll    = wire.AppendWatchCall(nil, statestore.WatchOptions{})
	longReceive = wire.ReceiveCall{Subscription: "idle", Options: statestore.ReceiveOptions{Wait: time.Minute}}.Append(nil)
)

// openStore returns a store that has the type Pump, and a subscription that never gets a message.
func openStore(t *testing.T) *statestore.Store {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	_, _, err := store.Subscribe(t.Context(), schemareg.Subscription{Name: "idle", Pattern: topicpath.MustParsePattern("Idle.>")})
	testkit.Check(t, err)
	return store
}

// A peer is a client that sends and reads single frames.
type peer struct {
	*testing.T
	socket *websocket.Conn
}

func tryDial(t *testing.T, url string, header http.Header, subprotocol string) (_ peer, status int) {
	opts := &websocket.DialOptions{HTTPHeader: header, Host: header.Get("Host"), Subprotocols: []string{subprotocol}}
	socket, resp, err := websocket.Dial(t.Context(), url+wire.ConnectPath, opts) //nolint:bodyclose // Dial closes it.
	if resp == nil {
		t.Fatal(err)
	}
	if err == nil {
		socket.SetReadLimit(wire.MaxFrameSize)
		t.Cleanup(func() { _ = socket.CloseNow() }) // The server may have closed it.
	}
	return peer{t, socket}, resp.StatusCode
}

func dial(t *testing.T, url, token string) peer {
	p, status := tryDial(t, url, http.Header{"Authorization": {"Bearer " + token}}, wire.Subprotocol)
	if status != http.StatusSwitchingProtocols {
		t.Fatalf("the handshake got the status %d", status)
	}
	return p
}

func (p peer) send(kind wire.FrameKind, id uint64, body []byte) {
	frame := wire.Frame{Kind: kind, ID: id, Body: body}
	testkit.Check(p, p.socket.Write(p.Context(), websocket.MessageBinary, frame.Append(nil)))
}

func (p peer) next() wire.Frame {
	p.Helper()
	frame, err := wire.NextFrame(p.socket, new(bytes.Buffer))
	testkit.Check(p, err)
	return frame
}

// want reads the next frame, and returns its body.
func (p peer) want(kind wire.FrameKind, id uint64) []byte {
	p.Helper()
	frame := p.next()
	if frame.Kind != kind || frame.ID != id {
		p.Fatalf("got the kind %d for call %d, want %d for %d: %q", frame.Kind, frame.ID, kind, id, frame.Body)
	}
	return frame.Body
}

func (p peer) wantProblem(id uint64, code error, phrases ...string) {
	p.Helper()
	var problem wire.Problem
	testkit.Check(p, json.Unmarshal(p.want(wire.FrameProblem, id), &problem))
	testkit.WantError(p, problem.Err(), code, phrases...)
}

// ping returns once the server has read every earlier frame.
func (p peer) ping() {
	p.Helper()
	p.send(wire.FramePing, 0, nil)
	p.want(wire.FramePong, 0)
}

func (p peer) wantClosed(status websocket.StatusCode) {
	p.Helper()
	_, _, err := p.socket.Read(p.Context())
	if err == nil || websocket.CloseStatus(err) != status {
		p.Errorf("got %v, want the connection to close with the status %d", err, status)
	}
}

// cut is the status of a connection that closed without one.
const cut websocket.StatusCode = -1

func TestWhoMayConnect(t *testing.T) {
	store := openStore(t)
	open, guarded := teststore.Serve(t, store), teststore.ServeTo(t, store, teststore.NewTokens(t).Access)
	for name, c := range map[string]struct {
		url, subprotocol string
		header           http.Header
		want             int
	}{
		"a program":       {open, wire.Subprotocol, nil, 101},
		"its own page":    {open, wire.Subprotocol, http.Header{"Origin": {open}}, 101},
		"another page":    {open, wire.Subprotocol, http.Header{"Origin": {"http://other.example"}}, 403},
		"another name":    {open, wire.Subprotocol, http.Header{"Host": {"other.example"}}, 403},
		"another version": {open, "statestored.v2", nil, 400},
		"no token":        {guarded, wire.Subprotocol, nil, 401},
		"a wrong token":   {guarded, wire.Subprotocol, http.Header{"Authorization": {"Bearer sst_guess"}}, 401},
	} {
		if _, status := tryDial(t, c.url, c.header, c.subprotocol); status != c.want {
			t.Errorf("%s: got the status %d, want %d", name, status, c.want)
		}
	}
}

func TestEachCallNeedsItsScope(t *testing.T) {
	tokens := teststore.NewTokens(t)
	p := dial(t, teststore.ServeTo(t, openStore(t), tokens.Access), tokens.For("scraper", "metrics"))
	for kind := wire.FrameGet; kind <= wire.FrameSettle; kind++ {
		p.send(kind, uint64(kind), nil)
		p.wantProblem(uint64(kind), errcode.Forbidden, "scraper")
	}
}

func TestATokenStopsWorkingOnAnOpenConnection(t *testing.T) {
	for _, how := range []string{"revoked", "expired"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			tokens := teststore.NewTokens(t)
			url := teststore.ServeTo(t, openStore(t), tokens.Access)
			token := auth.Token{Identity: "r", Scopes: []string{"read:>"}}
			if how == "expired" {
				token.ExpiresAt = time.Now().Add(4 * time.Second)
			}
			p := dial(t, url, tokens.Add(token))
			p.send(wire.FrameWatch, 1, watchAll)
			events := p.want(wire.FrameData, 1)
			if how == "revoked" {
				tokens.Revoke("r")
			}
			for frame := p.next(); frame.Kind == wire.FrameData; frame = p.next() {
				events = frame.Body
			}
			last := testkit.Must(wire.ReadEvent(bufio.NewReader(bytes.NewReader(events))))
			testkit.WantError(t, last.Cause, errcode.Unauthenticated, how)
			p.send(wire.FrameGet, 2, getPump)
			p.wantProblem(2, errcode.Unauthenticated)
		})
	}
}

func TestBadFrames(t *testing.T) {
	url := teststore.Serve(t, openStore(t))
	p := dial(t, url, "")
	p.send(200, 1, nil)
	p.want(wire.FrameRefused, 1)
	for kind := wire.FrameGet; kind <= wire.FrameSettle; kind++ {
		p.send(kind, 10+uint64(kind), []byte{0xff})
		p.wantProblem(10+uint64(kind), errcode.InvalidPayload)
	}
	p.send(wire.FrameCancel, 99, nil)
	p.send(wire.FrameReceive, 2, longReceive)
	p.send(wire.FrameCredit, 2, wire.AppendCredit(nil, 1))
	p.ping()
	p.send(wire.FrameGet, 2, getPump) // The id is in use.
	p.wantClosed(websocket.StatusProtocolError)

	p = dial(t, url, "")
	testkit.Check(t, p.socket.Write(t.Context(), websocket.MessageBinary, []byte{1}))
	p.wantClosed(websocket.StatusProtocolError)

	p = dial(t, url, "")
	p.send(wire.FramePut, 1, make([]byte, wire.MaxFrameBody+1))
	if _, _, err := p.socket.Read(t.Context()); err == nil {
		t.Error("a frame over the limit was answered")
	}
}

func TestWaitingCallsAreBoundedAndCanBeCancelled(t *testing.T) {
	const limit = 1024
	p := dial(t, teststore.Serve(t, openStore(t)), "")
	for id := range uint64(limit + 1) {
		p.send(wire.FrameReceive, 1+id, longReceive)
	}
	p.want(wire.FrameRefused, limit+1)
	p.send(wire.FramePut, 2000, putPump)
	p.want(wire.FrameAnswer, 2000)
	p.send(wire.FrameCancel, 7, nil)
	p.want(wire.FrameProblem, 7)
}

func TestAWatchSendsOnlyWhatItHasCreditFor(t *testing.T) {
	store := openStore(t)
	large := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", wire.WatchWindow/2))
	for site := 2; site <= 5; site++ {
		testkit.Must(store.Apply(t.Context(), teststore.JSON(fmt.Sprintf("Site.%d.Pump", site), large)))
	}
	p := dial(t, teststore.Serve(t, store), "")
	p.send(wire.FrameWatch, 1, watchAll)
	for received := 0; received != wire.WatchWindow; {
		received += len(p.want(wire.FrameData, 1))
	}
	p.send(wire.FrameGet, 2, getPump)
	p.want(wire.FrameAnswer, 2)
	p.send(wire.FrameCredit, 1, wire.AppendCredit(nil, 5))
	if size := len(p.want(wire.FrameData, 1)); size != 5 {
		t.Errorf("got %d bytes for a credit of 5", size)
	}
	p.send(wire.FrameCancel, 1, nil)
	p.want(wire.FrameAnswer, 1)
}

func TestAServerWithoutStorageSendsItsClientsAway(t *testing.T) {
	redis := miniredis.RunT(t)
	store := testkit.Must(redisstore.Open(t.Context(), "redis://"+redis.Addr(), redisstore.Options{}))
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	teststore.Register(t, store.Registry(), teststore.Pump11)
	url := teststore.Serve(t, store)
	watcher := dial(t, url, "")
	watcher.send(wire.FrameWatch, 1, watchAll)
	watcher.want(wire.FrameData, 1)
	redis.Close()

	calls := map[wire.FrameKind][]byte{wire.FrameGet: getPump, wire.FramePut: putPump, wire.FrameTxn: putPump}
	for kind, body := range calls {
		p := dial(t, url, "")
		p.send(kind, 1, body)
		p.want(wire.FrameGoAway, 0)
	}
	for frame := watcher.next(); frame.Kind != wire.FrameGoAway; frame = watcher.next() {
		event, err := wire.ReadEvent(bufio.NewReader(bytes.NewReader(frame.Body)))
		if err != nil || event.Kind == statestore.EventStale {
			t.Fatalf("got %v and %v before the watcher was sent away", event.Kind, err)
		}
	}
}

func TestTheCallsOfAConnectionShareItsFreeMemory(t *testing.T) {
	store := openStore(t)
	value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 60<<10))
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", value)))
	gateway := caller.NewGateway(store, caller.Access{}, slog.New(slog.DiscardHandler))
	web := httptest.NewServer(stream.New(gateway))
	t.Cleanup(web.Close)
	hog := gateway.Begin(t.Context(), gateway.Route("GET /hog"), "GET", "/hog")
	testkit.Check(t, hog.HoldAnswer(caller.DefaultMaxMemory))

	p := dial(t, web.URL, "")
	p.send(wire.FrameGet, 1, getPump)
	p.want(wire.FrameAnswer, 1)

	// The bodies of these waiting calls leave too little for the same answer.
	p = dial(t, web.URL, "")
	const waiting = 500
	for id := range uint64(waiting) {
		p.send(wire.FrameReceive, 1+id, longReceive)
	}
	id := uint64(waiting)
	var last wire.Frame
	testkit.Eventually(t, "a call is refused", func() bool {
		id++
		p.send(wire.FrameGet, id, getPump)
		last = p.next()
		return last.Kind == wire.FrameProblem
	})
	var problem wire.Problem
	testkit.Check(t, json.Unmarshal(last.Body, &problem))
	testkit.WantError(t, problem.Err(), errcode.Overloaded, "large requests and answers")
}

func metrics(t *testing.T, url string) string {
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil))
	resp, err := http.DefaultClient.Do(request)
	testkit.Check(t, err)
	defer func() { testkit.Check(t, resp.Body.Close()) }()
	return string(testkit.Must(io.ReadAll(resp.Body)))
}

func TestConnectionsAndCallsAreCounted(t *testing.T) {
	url := teststore.Serve(t, openStore(t))
	shows := func(line string) {
		testkit.Eventually(t, line, func() bool { return strings.Contains(metrics(t, url), line+"\n") })
	}
	p := dial(t, url, "")
	p.send(wire.FramePut, 1, putPump)
	p.want(wire.FrameAnswer, 1)
	p.send(wire.FrameWatch, 2, watchAll)
	shows(`requests_total{route="POST /v1/batch/put",status="200"} 1`)
	shows("_connections 2")
	shows("_watchers 1")
	testkit.Check(t, p.socket.CloseNow())
	shows("_connections 1")
	shows("_watchers 0")
}

func TestAFullServerClosesAnIdleConnectionButNotABusyOne(t *testing.T) {
	url := teststore.ServeTo(t, openStore(t), caller.Access{MaxConnections: 2})
	busy := dial(t, url, "")
	busy.send(wire.FrameWatch, 1, watchAll)
	busy.want(wire.FrameData, 1)
	idle := dial(t, url, "")
	idle.ping()
	dial(t, url, "").ping()
	idle.wantClosed(cut)
	busy.send(wire.FrameCancel, 1, nil)
	for busy.next().Kind != wire.FrameAnswer {
		continue
	}
}
