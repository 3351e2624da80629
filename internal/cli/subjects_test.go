package cli_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/cli"
	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func runWithInput(t *testing.T, input []byte, args ...string) (code int, output string) {
	var out strings.Builder
	code = cli.Run(t.Context(), args, func(string) string { return "" }, bytes.NewReader(input), &out, &out)
	return code, out.String()
}

func TestEventsDescribeSubjects(t *testing.T) {
	store := debeziumHistory(t)
	registry := store.Registry().Subjects()
	testkit.Must(registry.DeleteVersion(t.Context(), "shop.orders-value", 1, true))
	testkit.Must(registry.SetLevel(t.Context(), "shop.orders-value", ""))
	testkit.Must(registry.SetMode(t.Context(), "pumps", subjects.ReadOnly, false))
	_, output := runWithInput(t, nil, "events", "--server", teststore.Serve(t, store))
	for _, line := range []string{
		`schema_identified +id 2 \(no type\)`,
		`schema_identified +id 6 \(shop.orders.Value 2.0\)`,
		`subject_version_added +"shop.orders-value" version 4 \(id 6\)`,
		`subject_version_deleted +"shop.orders-value" version 1 \(id 3\)`,
		`subject_version_removed +"shop.orders-value" version 1 \(id 3\)`,
		`subject_level_set +all subjects FULL`,
		`subject_level_set +"shop.orders-value" \(removed\)`,
		`subject_mode_set +"pumps" READONLY`,
	} {
		if !regexp.MustCompile(line + "\n").MatchString(output) {
			t.Errorf("no line matches %s:\n%s", line, output)
		}
	}
}

func TestOnlyAServerThatWasNotReachedIsBlamedForAnOutage(t *testing.T) {
	const hint = "Check that the server runs"
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(down.Close)
	registry := testkit.Must(foreign.New(foreign.Options{URL: down.URL}))
	t.Cleanup(registry.Close)
	access := caller.Access{Upstream: foreign.NewUpstream(registry, slog.New(slog.DiscardHandler))}
	url := teststore.ServeTo(t, teststore.Bolt(t).Open(statestore.Options{}), access)

	frame := avroenv.AppendConfluent(nil, 7, nil)
	for server, wantsHint := range map[string]bool{url: false, down.URL: true} {
		code, output := runWithInput(t, frame, "put", "Site.1.Pump", "--format=confluent", "--file=-", "--server", server)
		if code != 6 || strings.Contains(output, hint) != wantsHint {
			t.Errorf("exit %d: %s", code, output)
		}
	}
}
