package confluentclients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

// A job is what a client's program is asked to do.
type job struct {
	URL    string  `json:"url"`
	Token  string  `json:"token"`
	Writes []write `json:"writes,omitempty"`
	// Reads are topics to get with format=confluent and to decode. The program prints each value.
	Reads []string `json:"reads,omitempty"`
}

// A write registers a schema under a subject, serialises a value with it, and puts the bytes.
// The program prints an outcome for it.
type write struct {
	Subject    string          `json:"subject"`
	Schema     string          `json:"schema"`
	References []reference     `json:"references"`
	Value      json.RawMessage `json:"value"`
	Topic      string          `json:"topic"` // "" leaves out the put

	wantRefused int
}

type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

type outcome struct {
	ID      int `json:"id"`
	Refused int `json:"refused"` // the HTTP status, if the registry refused the schema
}

// A client is the command that starts one client's program.
type client struct {
	name    string
	command []string
}

func python(t *testing.T) client {
	program := filepath.Join(build.Default.GOPATH, "tools", "confluent-kafka-2.14.0", "bin", "python")
	if _, err := os.Stat(program); err != nil {
		testkit.Missing(t, program+" is not installed; .ci/run installs it")
	}
	return client{"Python", []string{program, "python/client.py"}}
}

func kafkajs(t *testing.T) client {
	if _, err := os.Stat("kafkajs/node_modules"); err != nil {
		testkit.Missing(t, "the kafkajs client is not installed; run npm ci in internal/testing/confluentclients/kafkajs")
	}
	return client{"KafkaJS", []string{testkit.Program(t, "node"), "kafkajs/client.js"}}
}

func franz(t *testing.T) client {
	program := filepath.Join(t.TempDir(), "franz")
	if output, err := exec.Command("go", "build", "-C", "franz", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the franz-go client: %v\n%s", err, output)
	}
	return client{"Franz", []string{program}}
}

// run runs a job, and returns one line for each write and each read.
func (c client) run(t *testing.T, j job) []string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), c.command[0], c.command[1:]...)
	cmd.Stdin = bytes.NewReader(testkit.Must(json.Marshal(j)))
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	lines := slices.Collect(strings.Lines(string(output)))
	if err != nil || len(lines) != len(j.Writes)+len(j.Reads) {
		t.Fatalf("%s: %v\n%s%s", c.name, err, output, &stderr)
	}
	return lines
}

// wantOutcomes checks the lines that a client printed for its writes, and returns the ids.
func (c client) wantOutcomes(t *testing.T, writes []write, lines []string) (ids []int) {
	t.Helper()
	for i, w := range writes {
		var got outcome
		testkit.Check(t, json.Unmarshal([]byte(lines[i]), &got))
		if got.Refused != w.wantRefused || (got.Refused == 0 && got.ID < 1<<30) {
			t.Fatalf("%s, write %d: got %+v, want refused=%d", c.name, i, got, w.wantRefused)
		}
		ids = append(ids, got.ID)
	}
	return ids
}

// history returns what one client writes: an address, two versions of an order that refers to the address, a key,
// and last a version that cannot read the earlier orders. The address is the same for all clients.
func history(name string) []write {
	newWrite := func(subject, schema, value, topic string, references ...reference) write {
		return write{
			Subject: subject, Schema: schema, Value: json.RawMessage(value), Topic: topic,
			References: append([]reference{}, references...),
		}
	}
	order := func(fields ...string) string {
		common := []string{testkit.Field("weight", "double"), testkit.Field("to", "shop.Address")}
		return testkit.Record("shop."+name+"Order", append(common, fields...)...)
	}
	address := reference{Name: "shop.Address", Subject: "addresses-value", Version: 1}
	value := func(more string) string {
		return fmt.Sprintf(`{"weight": 2.5, "to": {"city": "Zürich, by %s"}%s}`, name, more)
	}
	subject := name + "-orders-value"

	incompatible := newWrite(subject, order(testkit.Field("gift", "boolean")), value(`, "gift": true`), "", address)
	incompatible.wantRefused = 409
	writes := []write{
		newWrite(address.Subject, testkit.Record(address.Name, testkit.Field("city", "string")), `{"city": "Bern"}`, ""),
		newWrite(subject, order(), value(""), "Shop.1."+name+"Order", address),
		newWrite(subject, order(testkit.Field("note", "string", `"default":""`)), value(`, "note": "fragile"`), "Shop.2."+name+"Order", address),
	}
	if name != "KafkaJS" { // That client refuses a schema without a name before it asks any registry.
		writes = append(writes, newWrite(name+"-orders-key", `{"type": "string"}`, `"order-1"`, ""))
	}
	return append(writes, incompatible)
}

func TestClientsReadWhatTheOthersWrote(t *testing.T) {
	if testing.Short() {
		t.Skip("the clients run in other processes, where the race detector sees nothing")
	}
	clients := []client{python(t), kafkajs(t), franz(t)}
	tokens := teststore.NewTokens(t)
	url := teststore.ServeTo(t, teststore.Bolt(t).Open(statestore.Options{}), tokens.Access)
	admin, service := tokens.For("ops", "admin"), tokens.For("service", "read:>", "write:>")

	var topics, values []string
	ids := map[string][]int{}
	for _, c := range clients {
		writes := history(c.name)
		ids[c.name] = c.wantOutcomes(t, writes, c.run(t, job{URL: url, Token: admin, Writes: writes}))
		if got, want := ids[c.name][0], ids[clients[0].name][0]; got != want {
			t.Errorf("the address has the id %d for %s, and %d for %s", got, c.name, want, clients[0].name)
		}
		for _, w := range writes {
			if w.Topic != "" {
				topics, values = append(topics, w.Topic), append(values, string(w.Value))
			}
		}
	}

	// A service without admin starts. It registers the same schemas, but may not add one, and reads everything.
	for _, c := range clients {
		writes := history(c.name)
		writes[len(writes)-1].wantRefused = 403
		lines := c.run(t, job{URL: url, Token: service, Writes: writes, Reads: topics})
		if again := c.wantOutcomes(t, writes, lines); !slices.Equal(again, ids[c.name]) {
			t.Errorf("%s got the ids %v, and then %v", c.name, ids[c.name], again)
		}
		for i, line := range lines[len(writes):] {
			testkit.WantJSON(t, line, values[i])
		}
	}
}
