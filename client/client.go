// Package client reaches a statestored server. Gets, writes, watches and the work on
// subscriptions share one persistent connection. Other calls use plain HTTP, as all
// calls do where a server, a proxy or a transport does not allow that connection.
//
// A [Client] and a [statestore.Store] both satisfy the small interfaces of package
// statestore, such as [statestore.Reader] and [statestore.Writer]. They take the same
// options and return the same entries and errors, so code that is written against
// those interfaces runs on either, or on a fake. Package typed adds Go structs.
//
// Two errors tell what became of a call that got no answer. After
// [statestore.ErrUnavailable] nothing was written, and the call can be repeated.
// After [statestore.ErrOutcomeUnknown] the write may have been applied.
package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	_ statestore.Reader              = (*Client)(nil)
	_ statestore.Writer              = (*Client)(nil)
	_ statestore.Watcher             = (*Client)(nil)
	_ statestore.Worker              = (*Client)(nil)
	_ statestore.SubscriptionManager = (*Client)(nil)
	_ statestore.DeadLetterManager   = (*Client)(nil)
	_ statestore.Exporter            = (*Client)(nil)
)

// DefaultURL is where a server listens unless it is told otherwise.
const DefaultURL = "http://127.0.0.1:7470"

const (
	defaultTimeout      = 30 * time.Second
	defaultWatchSilence = 10 * time.Second
)

// Options configure a client. The zero value is ready to use.
type Options struct {
	// Token is the bearer token, for a server that asks for one. For OAuth2, give
	// an HTTPClient from golang.org/x/oauth2/clientcredentials instead.
	Token string

	// HTTPClient sends the requests, but is not allowed to follow redirects. If it is
	// nil, the client has its own, which honours HTTP_PROXY and the like. If its
	// Transport is not an *http.Transport, every call is an HTTP request, so that the
	// transport sees each one. Otherwise the first 100 calls are, so that short-lived
	// clients share its connections.
	HTTPClient *http.Client

	// Timeout limits each request, in addition to the call's context. It is 30 seconds
	// if 0. A call that asks the server to wait gets that wait on top. For Export it
	// limits only how long the server may be silent, and it does not apply to Watch.
	Timeout time.Duration

	// WatchSilence is how long a watch may receive nothing before it reconnects. It is
	// 10 seconds if 0. A server sends something every 3 or 4 seconds, and about every
	// 8 seconds while its storage hangs.
	WatchSilence time.Duration

	// NoBatching gives each Get, Put, Delete and Apply a request of its own. Otherwise
	// concurrent calls share a request, which has the context values of its first call.
	NoBatching bool

	// PlainHTTP makes every call an HTTP request, and opens no persistent connection.
	PlainHTTP bool

	// Producer, if it has an ID, is stamped on every put that has neither a producer nor
	// a sequence, together with the topic's next sequence. That holds for Put, Apply,
	// ApplyBatch, Txn and Validate. Republish stamps the producer alone.
	//
	// The client keeps a counter for each topic that it writes, and sends the stamped
	// puts of one topic one call at a time. If its counter is behind the server's, as
	// after a restart, it continues from the server's and sends the put again. The
	// exception is a put that a later write in the same batch has replaced: that put
	// fails with [statestore.ErrStaleSequence].
	Producer avroenv.Producer
}

// A Client talks to one server. It is safe for concurrent use and caches the
// schemas that it has fetched, so a program needs only one. It never repeats a
// write whose outcome is unknown.
type Client struct {
	baseURL      string // without a slash at the end
	token        string
	http         http.Client
	dialer       *dialer // nil if every call uses HTTP
	timeout      time.Duration
	watchSilence time.Duration

	stamper stamper
	reads   *batcher[topicpath.Topic, statestore.Entry]
	writes  *batcher[[]byte, statestore.Result] // of operations from wire.EncodeOp

	schemas       sync.Map // fingerprint.Fingerprint → *schemareg.Schema
	schemasByID   sync.Map // an id → *schemareg.Schema
	schemaFetches singleflight.Group
}

// New returns a client of the server at an http:// or https:// URL, or at
// [DefaultURL] if serverURL is "". It does not connect yet; [Client.Ping] does. A
// malformed URL or token is [statestore.ErrInvalidRequest].
func New(serverURL string, opts Options) (*Client, error) {
	baseURL, err := parseServerURL(cmp.Or(serverURL, DefaultURL))
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(opts.Token)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errcode.InvalidRequest.Errorf("the token holds a space or a character that no token has")
	}
	c := &Client{
		baseURL:      baseURL,
		token:        token,
		http:         httpClientFrom(opts.HTTPClient),
		timeout:      cmp.Or(opts.Timeout, defaultTimeout),
		watchSilence: cmp.Or(opts.WatchSilence, defaultWatchSilence),
		stamper:      stamper{producer: opts.Producer},
	}
	if !opts.PlainHTTP {
		c.dialer = &dialer{url: baseURL + wire.ConnectPath, token: token, http: &c.http, timeout: c.timeout}
		if opts.HTTPClient != nil {
			c.dialer.callsBeforeDial = sharedPoolCalls
		}
		if c.http.Timeout > 0 {
			c.dialer.timeout = min(c.timeout, c.http.Timeout)
		}
	}
	batching := batchOptions{disabled: opts.NoBatching, timeout: c.timeout}
	c.reads = newBatcher(batching, c.GetBatch, unavailable)
	c.writes = newBatcher(batching, c.postBatch, outcomeUnknown)
	return c, nil
}

// parseServerURL returns the text to which a route's path is appended. Its error
// does not quote the URL, which may hold a password.
func parseServerURL(text string) (string, error) {
	u, err := url.Parse(text)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isHTTP || u.Host == "" || u.RawQuery != "" || u.ForceQuery || u.Fragment != "" {
		return "", errcode.InvalidRequest.Errorf("invalid server URL: write it like %s", DefaultURL)
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}

// httpClientFrom returns a copy of the user's HTTP client, or a new one if given is nil.
func httpClientFrom(given *http.Client) http.Client {
	var c http.Client
	if given != nil {
		c = *given
	} else {
		c.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256, // The default of 2 is too few for concurrent callers.
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
			WriteBufferSize:     16 << 10, // Most requests then take one system call.
		}
	}
	// Following a redirect could turn a write into a GET that succeeds.
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// Close closes idle connections, and always returns nil. Calls and watches that
// are under way go on until their contexts end.
func (c *Client) Close() error {
	if c.dialer != nil {
		c.dialer.close()
	}
	c.http.CloseIdleConnections()
	return nil
}

// Ping returns nil if the server and its storage answer.
func (c *Client) Ping(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodGet, path: "/readyz"})
}
