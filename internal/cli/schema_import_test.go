package cli_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/cli"
	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// debeziumHistory returns a store whose subjects have namesakes, references, a breaking step and a soft-deleted
// version. Most ids are small, as Confluent's are. The last version has the store's own id.
func debeziumHistory(t *testing.T) *statestore.Store {
	record, field := testkit.Record, testkit.Field
	source := []schemareg.ForeignReference{{Name: "io.debezium.Source", Subject: "source", Version: 1}}
	orders := func(fields ...string) string {
		return record("shop.orders.Value", append(fields, field("source", "io.debezium.Source"))...)
	}
	store := teststore.Bolt(t).Open(statestore.Options{})
	testkit.Must(store.Registry().ImportSubjects(t.Context(), schemareg.ForeignSubjects{
		Versions: []schemareg.ForeignVersion{
			{Subject: "source", Version: 1, ID: 1, Schema: record("io.debezium.Source", field("lsn", "long"))},
			{Subject: "shop.orders-key", Version: 1, ID: 2, Schema: `"string"`},
			{Subject: "shop.orders-value", Version: 1, ID: 3, Schema: orders(field("id", "int")), References: source, Deleted: true},
			{Subject: "shop.orders-value", Version: 2, ID: 5, Schema: orders(field("id", "int"), field("note", "string", `"default":""`)), References: source},
			{Subject: "shop.orders-value", Version: 4, ID: 6, Schema: orders(field("id", "string")), References: source},
			{Subject: "shop.users-value", Version: 1, ID: 4, Schema: record("shop.users.Value", field("name", "string"))},
		},
		Levels: map[string]string{"": "FULL", "shop.orders-value": "NONE"},
	}))
	_, _, err := store.Registry().Subjects().Register(t.Context(), "pumps", subjects.Draft{Text: teststore.Pump10})
	testkit.Check(t, err)
	return store
}

// describeSubjects returns every subject's level and versions as text.
func describeSubjects(t *testing.T, store *statestore.Store) (text string) {
	ctx, registry := t.Context(), store.Registry().Subjects()
	for _, name := range testkit.Must(registry.Names(ctx, subjects.LiveAndDeleted)) {
		text += fmt.Sprintf("%+v\n%+v\n",
			testkit.Must(registry.Settings(ctx, name)), testkit.Must(registry.Versions(ctx, name, subjects.LiveAndDeleted)))
	}
	return text
}

// wantImport runs 'schema import' with the arguments, and checks its exit code and its output.
func wantImport(t *testing.T, code int, pattern string, args ...string) {
	t.Helper()
	var out strings.Builder
	got := cli.Run(t.Context(), append([]string{"schema", "import"}, args...), func(string) string { return "" }, nil, &out, &out)
	if got != code || !regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Fatalf("%v: exit %d: %s", args, got, &out)
	}
}

func TestAHistoryIsImportedWithEveryIDIntact(t *testing.T) {
	source := debeziumHistory(t)
	sourceURL := teststore.Serve(t, source)
	for name, engine := range map[string]func(*testing.T) *teststore.Engine{"bolt": teststore.Bolt, "redis": teststore.Miniredis} {
		t.Run(name, func(t *testing.T) {
			target := engine(t).Open(statestore.Options{})
			to := "--server=" + teststore.Serve(t, target)
			wantImport(t, 0, `^Would import 5 subjects: 7 versions new`, sourceURL, to, "--dry-run")
			wantImport(t, 0, `7 versions new, 0 already here.\nOnly an id: shop.orders-key version 1 \(id 2\)[^\n]*\n$`, sourceURL, to)
			wantImport(t, 0, `"added":0,"known":7`, sourceURL, to, "--json")
			if got, want := describeSubjects(t, target), describeSubjects(t, source); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
			for id, want := range map[int]string{
				3: "shop.orders.Value 1.0", 5: "shop.orders.Value 1.1", 6: "shop.orders.Value 2.0", 4: "shop.users.Value 1.0",
			} {
				schema := testkit.Must(target.SchemaByID(t.Context(), id))
				if schema.String() != want || testkit.Must(target.SchemaID(t.Context(), schema.Fingerprint())) != id {
					t.Errorf("the id %d stands for %s, want %s", id, schema, want)
				}
			}
			teststore.WantSound(t, target)
		})
	}
}

func TestAnIDWithAnotherMeaningStopsAnImport(t *testing.T) {
	target := teststore.Bolt(t).Open(statestore.Options{})
	testkit.Must(target.Registry().Subjects().Adopt(t.Context(), subjects.Foreign{ID: 6, Text: teststore.Pump20}))
	wantImport(t, 5, `(?s)the id 6 already stands for.*plant.Pump.*Nothing was imported`,
		teststore.Serve(t, debeziumHistory(t)), "--server="+teststore.Serve(t, target))
	types := testkit.Must(target.Registry().Types(t.Context()))
	if left := describeSubjects(t, target); left != "" || len(types) != 1 {
		t.Errorf("the import has left %d types and %s", len(types), left)
	}
}

func TestAnotherRegistryIsReachedWithCredentialsAndAnAuthority(t *testing.T) {
	tokens := teststore.NewTokens(t)
	secret := tokens.For("mirror", "registry")
	source := debeziumHistory(t)
	registry := httptest.NewTLSServer(server.Handler(source, tokens.Access, slog.New(slog.DiscardHandler)))
	t.Cleanup(registry.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw}), 0o600))

	to := "--server=" + teststore.ServeTo(t, teststore.Bolt(t).Open(statestore.Options{}), caller.Access{})
	wantImport(t, 1, `--registry-ca`, registry.URL, to)
	wantImport(t, 1, `401 Unauthorized`, registry.URL, to, "--registry-ca", ca)
	wantImport(t, 0, `7 versions new`, registry.URL, to, "--registry-ca", ca, "--registry-auth", "key:"+secret)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log testkit.Buffer
	exited := make(chan int, 1)
	go func() {
		args := []string{
			"serve", "--listen", "127.0.0.1:0", "--store", filepath.Join(t.TempDir(), "store.db"), "--log-level", "debug",
			"--upstream-registry", strings.Replace(registry.URL, "//", "//key:"+secret+"@", 1), "--upstream-registry-ca", ca,
		}
		exited <- cli.Run(ctx, args, func(string) string { return "" }, nil, &log, &log)
	}()
	listening := regexp.MustCompile(`listening url=(\S+)`)
	testkit.Eventually(t, "the server listens", func() bool { return listening.MatchString(log.String()) })
	url := listening.FindStringSubmatch(log.String())[1]
	c := teststore.Connect(t, url)

	op := teststore.JSON("Shop.1.Value", "")
	op.JSON, op.Confluent = nil, avroenv.AppendConfluent(nil, 3, []byte{2, 4})
	testkit.Must(c.Apply(ctx, op))
	// An upstream that is a statestored knows the id that this server gives the same schema.
	pump := teststore.Register(t, c.Registry(), teststore.Pump10)
	if got, want := testkit.Must(c.SchemaID(ctx, pump)), testkit.Must(source.SchemaID(ctx, pump)); got != want {
		t.Errorf("frames carry the id %d, want %d", got, want)
	}
	wantImport(t, 5, `leaves ids to the upstream registry`, teststore.Serve(t, source), "--server="+url)
	stop()
	if code := <-exited; code != 0 || strings.Contains(log.String(), secret) || !strings.Contains(log.String(), registry.URL) {
		t.Errorf("exit %d: %s", code, &log)
	}
}
