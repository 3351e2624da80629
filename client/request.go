package client

import (
	"bytes"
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
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// maxAnswerSize is above any page. It keeps a misbehaving server from filling memory.
const maxAnswerSize = 128 << 20

// A request is one HTTP request to the server.
type request struct {
	method string
	path   string     // already escaped
	query  url.Values // A parameter whose value is "" is left out.
	header http.Header
	body   []byte

	// readOnly says that the request is safe to repeat, although its method is not GET.
	readOnly bool
	// wait is how long the server is asked to hold its answer. It adds to the timeout.
	wait time.Duration
}

func contentType(f wire.Format) http.Header { return http.Header{"Content-Type": {f.MediaType}} }

func accept(f wire.Format) http.Header { return http.Header{"Accept": {f.MediaType}} }

// countParam returns a query parameter for a limit, which is left out if it is 0.
func countParam(n int) []string {
	if n == 0 {
		return []string{""}
	}
	return []string{strconv.Itoa(n)}
}

// A jsonBody is a type that is sent as JSON. Marshalling any of them cannot fail,
// except for a time beyond the year 9999, and the client sends no times. The examples of a
// Conversion are checked first.
type jsonBody interface {
	schemareg.Config | schemareg.Definition | schemareg.StateChange | schemareg.StatusChange |
		schemareg.Subscription | schemareg.Conversion | schemareg.ForeignSubjects |
		wire.Settlements | wire.Republication
}

func jsonRequest[T jsonBody](method, path string, v T) request {
	body, _ := jsontext.Marshal(v) // See jsonBody.
	return request{method: method, path: path, header: contentType(wire.JSON), body: body}
}

// url returns the request's URL at a server.
func (r request) url(baseURL string) (string, error) {
	// Under these paths, the segments are names that the caller gave. An empty name would select another route.
	for _, prefix := range []string{typesPrefix, definitionsPrefix, subscriptionsPrefix} {
		if strings.HasPrefix(r.path, prefix) && strings.Contains(r.path+"/", "//") {
			return "", errcode.InvalidRequest.Errorf("a name is missing in %s", errcode.Quote(r.path))
		}
	}
	maps.DeleteFunc(r.query, func(_ string, values []string) bool { return values[0] == "" })
	if len(r.query) == 0 {
		return baseURL + r.path, nil
	}
	return baseURL + r.path + "?" + r.query.Encode(), nil
}

// unavailable is the error of a failed request that is known to have written nothing.
func unavailable(cause error) error {
	return errcode.Unavailable.Errorf("the server is unavailable: %w", cause)
}

// outcomeUnknown is the error of a failed request that may have written something.
func outcomeUnknown(cause error) error {
	return errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: %w", cause)
}

// unanswered is the error of a call that may have reached the server, but got no usable answer.
func unanswered(readOnly bool, cause error) error {
	if readOnly {
		return unavailable(cause)
	}
	return outcomeUnknown(cause)
}

func (r request) isRead() bool { return r.method == http.MethodGet || r.readOnly }

func (r request) unanswered(cause error) error { return unanswered(r.isRead(), cause) }

// send sends a request. If the status is a success it returns the response, whose
// body the caller must close. Any other status becomes an error.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	target, err := r.url(c.baseURL)
	if err != nil {
		return nil, err
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	ctx = httptrace.WithClientTrace(ctx, trace)
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf("%w", err)
	}
	maps.Copy(req.Header, r.header)
	wire.AskForNewestMessages(req.Header)
	wire.WriteBearerToken(req.Header, c.token)
	if r.readOnly {
		// A nil header is not sent, but it lets net/http retry on a connection that died while idle.
		req.Header["X-Idempotency-Key"] = nil
	}

	resp, err := c.http.Do(req)
	if noToken := tokenError(err); noToken != nil {
		return nil, noToken
	}
	switch {
	case err != nil && !connected.Load() && (tracesConnections(c.http.Transport) || isDialError(err)):
		return nil, unavailable(err) // The request never left.
	case err != nil:
		return nil, r.unanswered(err)
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, r.errorFrom(resp)
	}
	return resp, nil
}

func isDialError(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "dial"
}

// tooLargeStatuses are the refusals of a proxy that sending the same request again cannot cure.
var tooLargeStatuses = []int{
	http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge,
}

// errorFrom returns the error that an unsuccessful response stands for, and closes its body.
func (r request) errorFrom(resp *http.Response) error {
	var body bytes.Buffer
	_ = readBody(resp, &body) // A part of the body is still worth showing.
	var problem wire.Problem
	if json.Unmarshal(body.Bytes(), &problem) == nil && problem.Code != "" {
		return problem.Err()
	}
	cause := fmt.Errorf("%s came from something that is not statestored: %s",
		errcode.Quote(resp.Status), errcode.Quote(body.Bytes()))
	if slices.Contains(tooLargeStatuses, resp.StatusCode) {
		return errcode.TooLarge.Errorf("a proxy finds the request too large; raise its limit: %w", cause)
	}
	if resp.StatusCode < http.StatusInternalServerError {
		return unavailable(cause) // A proxy that redirects or refuses a request has not passed it on.
	}
	return r.unanswered(cause)
}

// readBody reads a response's body into a buffer, and closes it.
func readBody(resp *http.Response, into *bytes.Buffer) error {
	defer resp.Body.Close() //nolint:errcheck // It has been read.
	_, err := into.ReadFrom(io.LimitReader(resp.Body, maxAnswerSize+1))
	if into.Len() > maxAnswerSize {
		return fmt.Errorf("the answer is larger than %d bytes", maxAnswerSize)
	}
	return err
}

// An answer is a successful response. Its body is valid only until the function that decodes it returns.
type answer struct {
	status int
	header http.Header // nil on the persistent connection
	body   []byte
}

// created reports whether the request made something that did not exist before.
func (a answer) created() bool { return a.status == http.StatusCreated }

// exchange sends a request and decodes its answer, within the client's timeout.
func exchange[T any](ctx context.Context, c *Client, r request, decode func(answer) (T, error)) (T, error) {
	var zero T
	ctx, cancel := context.WithTimeout(ctx, c.timeout+max(r.wait, 0))
	defer cancel()
	resp, err := c.send(ctx, r)
	if err != nil {
		return zero, err
	}
	body := scratch.Get()
	defer scratch.Put(body)
	if err := readBody(resp, body); err != nil {
		return zero, r.unanswered(err)
	}
	return decodeAnswer(answer{status: resp.StatusCode, header: resp.Header, body: body.Bytes()}, r.isRead(), decode)
}

// decodeAnswer treats an answer that cannot be decoded as one that never came.
func decodeAnswer[T any](a answer, readOnly bool, decode func(answer) (T, error)) (T, error) {
	v, err := decode(a)
	if err != nil {
		var zero T
		//nolint:errorlint // Wrapping would expose a code such as invalid_payload, which blames the caller.
		return zero, unanswered(readOnly, fmt.Errorf("the answer cannot be read: %v", err))
	}
	return v, nil
}

// postBinary makes a call whose body and answer are the same on the connection and over HTTP.
func postBinary[T any](
	ctx context.Context, c *Client, path string, call call, decode func(answer) (T, error),
) (T, error) {
	return callOrElse(ctx, c, call, decode, func(ctx context.Context) (T, error) {
		post := request{
			method:   http.MethodPost,
			path:     path,
			query:    url.Values{},
			header:   contentType(wire.Binary),
			body:     call.body,
			readOnly: call.readOnly,
		}
		wire.WriteAs(post.query, post.header, call.as)
		return exchange(ctx, c, post, decode)
	})
}

// do is exchange for a request whose answer has nothing to decode.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := exchange(ctx, c, r, func(answer) (struct{}, error) { return struct{}{}, nil })
	return err
}

// getJSON is exchange for a GET whose answer is JSON. query may be nil.
func getJSON[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return exchange(ctx, c, request{method: http.MethodGet, path: path, query: query}, decodeJSON[T])
}

// decodeJSON ignores unknown keys, which a newer server may send.
func decodeJSON[T any](a answer) (T, error) {
	var v T
	err := json.Unmarshal(a.body, &v)
	return v, err
}
