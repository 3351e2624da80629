// Package foreign reads another schema registry through Confluent's REST API. It serves the command
// 'schema import' and a server's upstream registry, and changes nothing in the registry that it reads.
//
// No error and no text that this package returns contains the credentials.
package foreign

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

const (
	// requestTimeout bounds one request, with its repeats.
	requestTimeout = 30 * time.Second
	// maxAnswerBytes bounds one answer. The largest is the list of all subjects.
	maxAnswerBytes = 16 << 20
	// rateLimitPause is how long to wait before repeating a request that got the status 429.
	rateLimitPause = time.Second
)

// errNotFound matches the error for an id, a subject or a version that the registry says it does not have.
// Every other failure of a request has the code errcode.Unavailable.
var errNotFound = errors.New("not found")

// Options say where a registry is, and how to reach it.
type Options struct {
	// URL is the registry's base URL. It may have Basic credentials.
	URL string
	// UserInfo is Basic credentials as USER:PASSWORD, with nothing escaped, or "".
	UserInfo string
	// TLS may be nil.
	TLS *tls.Config
}

// A Client reads one registry. It is safe for concurrent use.
type Client struct {
	baseURL       string // without credentials
	authorization string // the value of that header, or ""
	secrets       *strings.Replacer
	http          *http.Client
}

// New checks the options, and returns a client. It does not connect yet.
func New(opts Options) (*Client, error) {
	// These errors do not quote the URL: in a URL that is malformed, the password could be anywhere.
	u, err := url.Parse(opts.URL)
	switch {
	case err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return nil, errors.New("the registry's URL is malformed; in a password, write / as %2F, ? as %3F and # as %23")
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the registry's URL must be like https://registry.example:8081, with no query")
	case u.User != nil && opts.UserInfo != "":
		return nil, errors.New("the registry's credentials are given twice: in its URL, and apart from it")
	case opts.UserInfo != "" && !strings.Contains(opts.UserInfo, ":"):
		return nil, errors.New("the registry's credentials must be USER:PASSWORD")
	case opts.TLS != nil && u.Scheme != "https":
		return nil, errors.New("a certificate authority is given for the registry, but its URL is not https://")
	}

	userInfo := opts.UserInfo
	if u.User != nil {
		password, _ := u.User.Password()
		userInfo = u.User.Username() + ":" + password
		u.User = nil
	}
	c := &Client{
		baseURL: strings.TrimRight(u.String(), "/"),
		secrets: strings.NewReplacer(),
		http: &http.Client{
			Transport: &http.Transport{
				Proxy:             http.ProxyFromEnvironment,
				TLSClientConfig:   opts.TLS,
				ForceAttemptHTTP2: true,
				IdleConnTimeout:   time.Minute,
			},
			// Only the registry that the operator named may say what an id means.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if userInfo != "" {
		encoded := base64.StdEncoding.EncodeToString([]byte(userInfo))
		user, password, _ := strings.Cut(userInfo, ":")
		c.authorization = "Basic " + encoded
		c.secrets = strings.NewReplacer(encoded, "***", userInfo, "***", cmp.Or(password, user, userInfo), "***")
	}
	return c, nil
}

// String returns the registry's URL, without credentials.
func (c *Client) String() string { return c.baseURL }

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// get returns the JSON at a path, which is already escaped.
func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var answer T
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, body, err := c.send(ctx, path)
	for err == nil && status == http.StatusTooManyRequests {
		select {
		case <-time.After(rateLimitPause):
			status, body, err = c.send(ctx, path)
		case <-ctx.Done():
			return answer, c.refusal(path, status, body)
		}
	}
	switch {
	case err != nil:
		return answer, errcode.Unavailable.Errorf("the registry at %s cannot be reached: %w", c, err)
	case status != http.StatusOK:
		return answer, c.refusal(path, status, body)
	case len(body) > maxAnswerBytes:
		return answer, c.badAnswer(path, fmt.Sprintf("more than %d bytes", maxAnswerBytes))
	case json.Unmarshal(body, &answer) != nil:
		return answer, c.badAnswer(path, "something that is not a registry's JSON: "+c.quote(string(body)))
	}
	return answer, nil
}

// send makes one request. It reads at most one byte more than maxAnswerBytes.
func (c *Client) send(ctx context.Context, path string) (status int, body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.baseURL+path, nil)
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if c.authorization != "" {
		req.Header.Set("Authorization", c.authorization)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close() //nolint:errcheck // It has been read.
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes+1))
	return resp.StatusCode, body, err
}

// refusal returns the error for an answer whose status is not 200.
func (c *Client) refusal(path string, status int, body []byte) error {
	var problem struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}
	_ = json.Unmarshal(body, &problem) // A proxy's page has neither field.
	statusText := fmt.Sprintf("%d %s", status, http.StatusText(status))
	switch {
	// A registry's codes for what it lacks are 404xx. A plain 404 more likely means that the URL is wrong.
	case status == http.StatusNotFound && problem.Code/100 == http.StatusNotFound:
		return errcode.Tag(errNotFound, c.badAnswer(path, statusText+": "+c.quote(problem.Message)))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return c.badAnswer(path, statusText+"; check the credentials that are given for it")
	}
	return c.badAnswer(path, statusText+": "+c.quote(cmp.Or(problem.Message, string(body))))
}

func (c *Client) badAnswer(path, answer string) error {
	return errcode.Unavailable.Errorf("the registry at %s answers GET %s with %s", c, errcode.Clip(path), answer)
}

// quote renders the registry's text for an error. An error page may repeat the request's credentials.
func (c *Client) quote(text string) string { return errcode.Quote(c.secrets.Replace(text)) }
