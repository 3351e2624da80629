package compat

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
)

const (
	// batteryFingerprint is that of schemas/examples/Battery_v1.0.avsc.
	batteryFingerprint = "db4626e2eb72a31b"
	// binaryBattery is {"percent": 33} in Avro binary.
	binaryBattery       = "\x42"
	incompatibleBattery = `{"type":"record","name":"fleet.Battery_v1","fields":[{"name":"percent","type":"string"}]}`
)

// A request is one step of an HTTP script.
type request struct {
	status       int // the status that the response must have
	method, path string
	header       string // lines of "Name: value"
	body         string
}

// requests is a script for a client that uses no library. It covers the JSON forms and the headers that the
// Go client does not use. The server starts with the example schemas. See fillIn for the words in capitals.
var requests = []request{
	{201, "PUT", "/v1/state/Site.1.Battery?ttl=1h&version=1", everyHeader, `{"percent":1}`},
	{200, "PUT", "/v1/state/Site.1.Battery?ttl=1h&version=1", everyHeader, `{"percent":1}`},
	{201, "PUT", "/v1/state/Site.2.Battery?format=avro", "Avro-Fingerprint: FINGERPRINT", binaryBattery},
	{200, "PUT", "/v1/state/Site.2.Battery?format=entry", "If-Match: *", `{"session_id":"a","value":{"percent":2}}`},
	{200, "POST", "/v1/validate/Site.3.Battery", "Content-Type: application/avro+json", `{"percent":3}`},
	{200, "GET", "/v1/state/Site.1.Battery", "", ""},
	{200, "HEAD", "/v1/state/Site.1.Battery", "", ""},
	{200, "GET", "/v1/state/Site.1.Battery?format=avro-json&as=1.0", "", ""},
	{200, "GET", "/v1/state/Site.1.Battery?format=avro", "", ""},
	{200, "GET", "/v1/state/Site.1.Battery?format=single-object", "", ""},
	{200, "GET", "/v1/state/Site.1.Battery?format=envelope", "", ""},
	{200, "GET", "/v1/state/Site.1.Battery", "Accept: application/vnd.statestored.entry+json", ""},

	{200, "POST", "/v1/batch/put", "", `{"entries":[{"topic":"Site.3.Battery","value":{"percent":3}},
		{"topic":"Site.4.Battery","value":{}}]}`},
	{200, "POST", "/v1/batch/get", "", `{"topics":["Site.3.Battery","Site.4.Battery"]}`},
	{200, "POST", "/v1/txn", "", `{"ops":[{"op":"delete","topic":"Site.3.Battery"},
		{"op":"put","topic":"Site.3.Sensor.1.Battery","if_revision":0,"value":{"percent":3}}]}`},
	{412, "POST", "/v1/txn", "", `{"ops":[{"op":"check","topic":"Site.1.Battery","if_revision":0}]}`},
	{200, "GET", "/v1/state?match=Site.*.Battery&limit=1", "", ""},
	{200, "GET", "/v1/state?under=Site.3&values=false", "", ""},
	{200, "GET", "/v1/tree?under=Site", "", ""},
	{200, "GET", "/v1/watch?under=Site.1", "", ""},
	{200, "DELETE", "/v1/state?under=Site.3", "", ""},
	{204, "DELETE", "/v1/state/Site.2.Battery", "", ""},

	{200, "GET", "/v1/schemas/FINGERPRINT", "", ""},
	{200, "GET", "/v1/types/Reading/diff?from=1.0&to=2", "", ""},
	{200, "GET", "/v1/resolve/Site.1.Sensor.7.Reading", "", ""},
	{200, "GET", "/healthz", "", ""},
	{200, "GET", "/readyz", "", ""},

	{201, "PUT", "/v1/subscriptions/indexer", "", `{"pattern":"Site.1.>","lease":"1h","start":"now"}`},
	{200, "PUT", "/v1/state/Site.1.Battery", "", `{"percent":4}`},
	{200, "POST", "/v1/subscriptions/indexer/receive?wait=1m", "", ""},
	{200, "POST", "/v1/subscriptions/indexer/settle", "", `{"settlements":[
		{"receipt":"RECEIPT","action":"dead_letter","reason":"broken"}]}`},
	{200, "GET", "/v1/subscriptions/indexer/dead-letters", "", ""},
	{204, "DELETE", "/v1/subscriptions/indexer/dead-letters/Site.1.Battery", "", ""},

	{400, "GET", "/v1/state/Site..Battery", "", ""},
	{400, "GET", "/v1/state?limit=many", "", ""},
	{404, "GET", "/v1/state/Site.2.Battery", "", ""},
	{404, "GET", "/v1/unknown", "", ""},
	{405, "POST", "/v1/state/Site.1.Battery", "", ""},
	{409, "POST", "/v1/schemas", "", incompatibleBattery},
	{409, "PUT", "/v1/state/Site.1.Battery", "Envelope-Producer: ops\nEnvelope-Sequence: 2", `{"percent":1}`},
	{412, "PUT", "/v1/state/Site.1.Battery", "If-None-Match: *", `{"percent":1}`},
	{415, "PUT", "/v1/state/Site.1.Battery", "Content-Type: image/png", `{"percent":1}`},
	{422, "PUT", "/v1/state/Site.1.Battery", "", `{"percent":"low"}`},
	{422, "PUT", "/v1/state/Site.1.Unknown", "", `{}`},
}

const everyHeader = `Idempotency-Key: one
Envelope-Produced-At: 2001-02-03T04:05:06Z
Envelope-Producer: ops
Envelope-Producer-Kind: user
Envelope-Sequence: 3
Envelope-Causation: topic=Site.0.Battery&sequence=2
Envelope-Correlation-Id: order-7
Envelope-Session-Id: night
Envelope-Attributes: unit=percent`

var receiptField = regexp.MustCompile(`"receipt":"([^"]+)"`)

// fillIn completes the next step of a script. It replaces RECEIPT with the last receipt in the transcript,
// and FINGERPRINT with batteryFingerprint.
func (tr transcript) fillIn(text string) string {
	if receipts := receiptField.FindAllStringSubmatch(string(tr), -1); receipts != nil {
		text = strings.ReplaceAll(text, "RECEIPT", receipts[len(receipts)-1][1])
	}
	return strings.ReplaceAll(text, "FINGERPRINT", batteryFingerprint)
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes the request. It reads an event stream only as far as its "synced" event.
func (r request) send(t *testing.T, url string) response {
	t.Helper()
	req := testkit.Must(http.NewRequestWithContext(t.Context(), r.method, url+r.path, strings.NewReader(r.body)))
	for line := range strings.Lines(r.header) {
		name, value, _ := strings.Cut(line, ":")
		req.Header.Set(name, strings.TrimSpace(value))
	}
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(t, err)
	defer func() { testkit.Check(t, resp.Body.Close()) }()

	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return response{resp.StatusCode, resp.Header, eventsUntilSynced(t, resp.Body)}
	}
	return response{resp.StatusCode, resp.Header, string(testkit.Must(io.ReadAll(resp.Body)))}
}

// eventsUntilSynced returns the Server-Sent Events before "synced", as a JSON array of their names and data.
func eventsUntilSynced(t *testing.T, stream io.Reader) string {
	var parts []string
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		field, value, _ := strings.Cut(lines.Text(), ": ")
		switch {
		case field == "event" && value == "synced":
			return "[" + strings.Join(parts, ",") + "]"
		case field == "event":
			parts = append(parts, strconv.Quote(value))
		case field == "data":
			parts = append(parts, value)
		}
	}
	t.Fatalf("the stream ended before it was synced: %v", lines.Err())
	return ""
}

// answer returns a response as a transcript holds it: with a JSON body as JSON, and any other body as bytes.
func (r response) answer() map[string]any {
	r.header.Del("Date")
	r.header.Del("Content-Length")
	if r.header.Get("Cache-Control") == "no-cache" {
		r.header.Set("Cache-Control", "no-store") // Under either, every request reaches the server.
	}
	answer := map[string]any{"header": r.header, "body": []byte(r.body)}
	if json.Valid([]byte(r.body)) {
		answer["body"] = json.RawMessage(r.body)
	}
	// These headers are sets, which may gain members as an object may gain keys.
	for _, name := range []string{"Allow", "Vary"} {
		members := map[string]bool{}
		for member := range strings.FieldsSeq(strings.ReplaceAll(r.header.Get(name), ",", " ")) {
			members[member] = true
		}
		answer[name] = members
		r.header.Del(name)
	}
	return answer
}

// checkHTTP sends the same requests to both servers, and compares statuses, headers and bodies.
func checkHTTP(t *testing.T, released, today version) {
	runScript := func(v version) transcript {
		server := v.serve(t, newFile(t))
		mustRun(t, released.source, released.statestored, "sync", "schemas/examples", "--server", server.url)
		var answers transcript
		for _, r := range requests {
			step := r.method + " " + r.path
			r.path = answers.fillIn(r.path)
			r.header = answers.fillIn(r.header)
			r.body = answers.fillIn(r.body)
			got := r.send(t, server.url)
			if got.status != r.status {
				t.Errorf("%s: got %d, want %d\n%s", step, got.status, r.status, got.body)
			}
			answers.add(step, got.answer())
		}
		return answers.masked()
	}
	wantKept(t, runScript(released), runScript(today))
}
