package testkit

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A StalledClient has sent one HTTP request, and reads nothing of its own accord.
type StalledClient struct{ net.Conn }

// Stall sends a request such as "GET /v1/state" to the server at a base URL. The connection closes when the test ends.
func Stall(t testing.TB, url, request, body string) StalledClient {
	t.Helper()
	address := strings.TrimPrefix(url, "http://")
	conn, err := net.Dial("tcp", address)
	Check(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // The test may have closed it.
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		request, address, len(body), body)
	Check(t, err)
	return StalledClient{conn}
}

// Status waits for the answer's head, and reads little more.
func (c StalledClient) Status(t testing.TB) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(c), nil) //nolint:bodyclose // Closing it would read it.
	Check(t, err)
	return resp.StatusCode
}

// Metric returns the value of a server's metric that has no labels. name lacks the prefix statestored_.
func Metric(t testing.TB, url, name string) float64 {
	t.Helper()
	resp, err := http.Get(url + "/metrics")
	Check(t, err)
	defer func() { Check(t, resp.Body.Close()) }()
	found := regexp.MustCompile(`\nstatestored_` + name + ` (\S+)\n`).FindSubmatch(Must(io.ReadAll(resp.Body)))
	if found == nil {
		t.Fatalf("the server has no metric %s", name)
	}
	return Must(strconv.ParseFloat(string(found[1]), 64))
}
