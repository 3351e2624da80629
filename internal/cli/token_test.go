package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/cli"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

// tokenFlag adds a token to the file "tokens", and returns the flag that presents it.
func tokenFlag(t *testing.T, flags string) string {
	return " --token " + strings.TrimSpace(run(t, 0, "token new --token-file tokens "+flags))
}

func wantParts(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is not in: %s", part, output)
		}
	}
}

func TestAnAdminCopiesValuesWithTheirProducers(t *testing.T) {
	t.Chdir(t.TempDir())
	admin := tokenFlag(t, "--identity ops --scope admin")
	gateway := tokenFlag(t, "--identity gateway --scope write:> --scope delegate:Site.1.>")
	testkit.Check(t, os.WriteFile("pump.avsc", []byte(teststore.Pump10), 0o600))
	start := func(store string) (serverFlag string) {
		url, _, _ := serve(t, "--token-file tokens --store "+store)
		serverFlag = " --server " + url
		run(t, 0, "schema add pump.avsc"+serverFlag+admin)
		run(t, 0, "topic define pumps Site.*.Pump --producer plc-{Site} --producer operator"+serverFlag+admin)
		return serverFlag
	}
	from, to := start("from.db"), start("to.db")
	run(t, 0, `put Site.1.Pump {"rpm":1} --producer plc-1`+from+gateway)
	run(t, 0, `put Site.2.Pump {"rpm":2} --producer operator`+from+admin)
	listing := run(t, 0, "list --json"+from+admin)
	wantParts(t, listing, `"written_by":"gateway"`)
	testkit.Check(t, os.WriteFile("listing.jsonl", []byte(listing), 0o600))

	wantParts(t, run(t, 1, "load listing.jsonl"+to+gateway), "Stored 1 value.", "delegate scope that matches Site.2.Pump")
	wantParts(t, run(t, 0, "load listing.jsonl"+to+admin), "Stored 2 values.")
	wantParts(t, run(t, 0, "get --json Site.1.Pump"+to+admin), `"id":"plc-1"`, `"written_by":"ops"`)
	wantParts(t, run(t, 0, "get --json Site.2.Pump"+to+admin), `"id":"operator"`, `"written_by":"ops"`)
}

func TestARunningServerNoticesARevocation(t *testing.T) {
	t.Chdir(t.TempDir())
	kept := tokenFlag(t, "--identity ops --scope admin")
	lost := tokenFlag(t, "--identity laptop --scope read:> --scope registry --expires-in 1d")
	url, _, _ := serve(t, "--token-file tokens")
	count := "count --server " + url
	run(t, 0, count+lost)
	wantParts(t, run(t, 0, "token list --token-file tokens"), "ops", "never", "laptop", "read:> registry")

	wantParts(t, run(t, 0, "token revoke --token-file tokens --identity laptop"), "Revoked 1 token.")
	testkit.Eventually(t, "the token is refused", func() bool {
		var out strings.Builder
		cli.Run(t.Context(), strings.Fields(count+lost), noEnvironment, nil, &out, &out)
		return strings.Contains(out.String(), "not known")
	})
	run(t, 0, count+kept)
	run(t, 1, "token revoke --token-file tokens --identity laptop")
	if left := run(t, 0, "token list --token-file tokens --json"); strings.Count(left, "\n") != 1 {
		t.Errorf("got %s", left)
	}
}
