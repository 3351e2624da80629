package confluent_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

var (
	order1   = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"count","type":"int"}]}`
	order2   = strings.Replace(order1, `}]`, `},{"name":"note","type":"string","default":""}]`, 1)
	breaking = strings.Replace(order1, `}]`, `},{"name":"gift","type":"boolean"}]`, 1)
	address  = testkit.Record("shop.Address", testkit.Field("city", "string"))
	parcel   = testkit.Record("shop.Parcel", testkit.Field("to", "shop.Address"))
)

// draft returns the body that registers a schema.
func draft(schema string, references ...subjects.Reference) string {
	return string(testkit.Must(json.Marshal(subjects.Draft{Text: schema, References: references})))
}

// with adds members to a JSON object.
func with(object, members string) string {
	return strings.TrimSuffix(object, "}") + "," + members + "}"
}

// A client sends requests, such as "GET /subjects", with the same headers.
type client struct {
	t      *testing.T
	url    string
	header http.Header
}

func newClient(t *testing.T) client {
	return client{t: t, url: teststore.Serve(t, teststore.Bolt(t).Open(statestore.Options{}))}
}

// withHeader returns a client that sends one more header.
func (c client) withHeader(name, value string) client {
	header := http.Header{name: {value}}
	for name, values := range c.header {
		header[name] = values
	}
	return client{c.t, c.url, header}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (c client) do(request, body string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body)))
	if c.header != nil {
		r.Header = c.header
		r.Host = c.header.Get("Host")
	}
	response, err := http.DefaultClient.Do(r)
	testkit.Check(c.t, err)
	defer func() { _ = response.Body.Close() }()
	return answer{response.StatusCode, response.Header, string(testkit.Must(io.ReadAll(response.Body)))}
}

// ok returns the body of an answer that must have the status 200.
func (c client) ok(request, body string) string {
	c.t.Helper()
	got := c.do(request, body)
	if got.status != http.StatusOK {
		c.t.Fatalf("%s: %d %s", request, got.status, got.body)
	}
	return got.body
}

func (c client) want(request, body, wantJSON string) {
	c.t.Helper()
	testkit.WantJSON(c.t, c.ok(request, body), wantJSON)
}

// wantError wants an error in Confluent's form, whose status is the first three digits of its code.
func (c client) wantError(request, body string, code int, phrase string) {
	c.t.Helper()
	got := c.do(request, body)
	var sent struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}
	err := json.Unmarshal([]byte(got.body), &sent)
	hasStatus := got.status == code || got.status == code/100
	if err != nil || !hasStatus || sent.Code != code || !strings.Contains(sent.Message, phrase) {
		c.t.Errorf("%s: got %d %s, want the code %d and %q", request, got.status, got.body, code, phrase)
	}
}

// A version has the fields of all answers that describe a schema.
type version struct {
	Subject    string
	Version    int
	ID         int
	GUID       string
	Schema     string
	References []subjects.Reference
	Deleted    bool
}

func decode[T any](t *testing.T, body string) (value T) {
	t.Helper()
	testkit.Check(t, json.Unmarshal([]byte(body), &value))
	return value
}

func (c client) version(request, body string) version {
	c.t.Helper()
	return decode[version](c.t, c.ok(request, body))
}

func (c client) register(subject, schema string, references ...subjects.Reference) version {
	c.t.Helper()
	return c.version("POST /subjects/"+subject+"/versions", draft(schema, references...))
}
