// Package client reaches a statestored server over HTTP.
//
// A [Client] has the methods of a [statestore.Store], and shares its entries,
// options and errors, so errors.Is works alike with both. Package typed puts Go
// structs on top.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// DefaultURL is where a server listens unless it is told otherwise.
const DefaultURL = "http://127.0.0.1:7470"

const (
	defaultTimeout = 30 * time.Second
	defaultSilence = 10 * time.Second
	// maxAnswer is above any page, and keeps a wrong server from filling memory.
	maxAnswer = 128 << 20
)

// Options configure a client. The zero value is ready to use.
type Options struct {
	// Token is the bearer token, for a server that asks for one. For OAuth2, give
	// an HTTPClient from golang.org/x/oauth2/clientcredentials instead.
	Token string
	// HTTPClient sends the requests. Its redirects are not followed.
	HTTPClient *http.Client
	// Timeout bounds each request but a watch, besides its context; 30 seconds if 0.
	Timeout time.Duration
	// WatchSilence is how long a watch may hear nothing before it takes its
	// connection for dead; 10 seconds if 0. A server sends something every
	// 3 or 4 seconds, and about every 8 while its storage hangs.
	WatchSilence time.Duration
	// NoBatching gives each Get, Put, Delete and Apply a request of its own. Otherwise
	// concurrent ones share a request, which has the context values of the first.
	NoBatching bool

	// Producer, if set, is stamped on every put that has none, together with the
	// topic's next sequence. The client then sends such puts of one topic one at a
	// time. If it is behind the server, as after a restart, it goes on from the
	// server's count; only a put that a later write in its own batch has replaced
	// stays ErrStaleSequence. It keeps a counter for each topic that it writes.
	Producer avroenv.Producer
}

// A Client talks to one server. It is safe for concurrent use, and keeps the
// schemas that it has fetched, so a program needs only one. It never repeats a
// write whose outcome is unknown.
type Client struct {
	base    string
	token   string
	http    http.Client
	timeout time.Duration
	silence time.Duration
	stamper stamper
	reads   *sharer[topicpath.Topic, statestore.Entry]
	writes  *sharer[[]byte, statestore.Result]

	schemas sync.Map // fingerprint.Fingerprint → *schemareg.Schema
	fetches singleflight.Group
}

// New returns a client of the server at an http:// or https:// URL, or at
// DefaultURL if that is "". It does not connect yet.
func New(serverURL string, opts Options) (*Client, error) {
	if serverURL == "" {
		serverURL = DefaultURL
	}
	u, err := url.Parse(serverURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errcode.InvalidRequest.Errorf("invalid server URL: write it like %s", DefaultURL)
	}
	c := &Client{base: strings.TrimSuffix(u.String(), "/"), timeout: cmp.Or(opts.Timeout, defaultTimeout), silence: cmp.Or(opts.WatchSilence, defaultSilence)}
	c.stamper.producer, c.token = opts.Producer, strings.TrimSpace(opts.Token)
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errcode.InvalidRequest.Errorf("the token holds a space or a character that no token has")
	}
	c.reads, c.writes = newSharer(c, opts.NoBatching, true, c.GetBatch), newSharer(c, opts.NoBatching, false, c.postBatch)
	if opts.HTTPClient != nil {
		c.http = *opts.HTTPClient
	} else {
		// The default transport keeps two idle connections, too few for concurrent callers.
		c.http.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
			DisableCompression: true, WriteBufferSize: 16 << 10, // so that most requests take one write
		}
	}
	// A redirect could turn a write into a read that succeeds.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Close closes idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Ping checks that the server and its storage answer.
func (c *Client) Ping(ctx context.Context) error {
	return c.do(ctx, call{method: http.MethodGet, path: "/readyz"})
}

// A call is one request.
type call struct {
	method, path string
	query        url.Values // those that are "" are left out
	header       http.Header
	body         []byte
	readOnly     bool          // although it is no GET
	wait         time.Duration // that the server is asked to take
}

type answer struct {
	status int
	body   []byte
}

// lost is the error of a call that may have reached the server but got no
// answer from it.
func (r call) lost(err error) error {
	if r.method == http.MethodGet || r.readOnly {
		return errcode.Unavailable.Errorf("the server is unavailable: %w", err)
	}
	return errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: %w", err)
}

// open sends a call, and returns the response if it is a success.
func (c *Client) open(ctx context.Context, r call) (*http.Response, error) {
	maps.DeleteFunc(r.query, func(_ string, values []string) bool { return values[0] == "" })
	if isRegistry := strings.HasPrefix(r.path, "/v1/types/") || strings.HasPrefix(r.path, "/v1/topics/") || strings.HasPrefix(r.path, "/v1/subscriptions/"); isRegistry && strings.Contains(r.path+"/", "//") {
		return nil, errcode.InvalidRequest.Errorf("a name is missing in %s", errcode.Quote(r.path))
	}
	target := c.base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf("%w", err)
	}
	maps.Copy(req.Header, r.header)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.readOnly {
		req.Header["X-Idempotency-Key"] = nil // It is not sent, but lets net/http replace a connection that died while idle.
	}
	resp, err := c.http.Do(req)
	if err != nil {
		// Only net/http's own transport is known to report its connections.
		_, reports := c.http.Transport.(*http.Transport)
		dial, _ := errors.AsType[*net.OpError](err)
		if !connected.Load() && (reports || c.http.Transport == nil || dial != nil && dial.Op == "dial") {
			r.readOnly = true
		}
		return nil, r.lost(err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp, nil
	}
	var text bytes.Buffer
	_ = readBody(resp, &text) // What has come will do.
	body := text.Bytes()
	var p wire.Problem
	if json.Unmarshal(body, &p) == nil && p.Code != "" {
		return nil, p.Err()
	}
	err = fmt.Errorf("%s came from something that is not statestored: %s", errcode.Quote(resp.Status), errcode.Quote(body))
	r.readOnly = r.readOnly || resp.StatusCode < http.StatusInternalServerError
	return nil, r.lost(err)
}

func readBody(resp *http.Response, body *bytes.Buffer) error {
	defer resp.Body.Close() //nolint:errcheck // It has been read.
	_, err := body.ReadFrom(io.LimitReader(resp.Body, maxAnswer+1))
	if body.Len() > maxAnswer {
		return fmt.Errorf("the answer is larger than %d bytes", maxAnswer)
	}
	return err
}

func (c *Client) do(ctx context.Context, r call) error {
	_, err := exchange(ctx, c, r, func(answer) (struct{}, error) { return struct{}{}, nil })
	return err
}

// exchange runs a call and decodes its answer, whose body must not be kept.
func exchange[T any](ctx context.Context, c *Client, r call, decode func(answer) (T, error)) (zero T, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout+max(r.wait, 0))
	defer cancel()
	resp, err := c.open(ctx, r)
	if err != nil {
		return zero, err
	}
	body := scratch.Get()
	defer scratch.Put(body)
	if err := readBody(resp, body); err != nil {
		return zero, r.lost(err)
	}
	v, err := decode(answer{resp.StatusCode, body.Bytes()})
	if err != nil {
		return zero, r.lost(fmt.Errorf("the answer cannot be read: %v", err)) //nolint:errorlint // Its code would blame the caller.
	}
	return v, nil
}

func fromJSON[T any](a answer) (v T, err error) {
	err = json.Unmarshal(a.body, &v)
	return v, err
}
