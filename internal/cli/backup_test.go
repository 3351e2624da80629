package cli_test

import (
	"slices"

	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hamba/avro/v2/ocf"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func wantOutput(t *testing.T, code int, line, says string) {
	t.Helper()
	if got := run(t, code, line); !strings.Contains(got, says) {
		t.Errorf("%s: got %q, want %q", line, got, says)
	}
}

func TestFromAFileToRedis(t *testing.T) {
	t.Chdir(t.TempDir())
	url, _, _ := serve(t, "")
	c := teststore.Connect(t, url)
	teststore.Register(t, c.Registry(), teststore.Pump10)
	testkit.Must(c.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
	teststore.Register(t, c.Registry(), teststore.Pump11, teststore.Pump20)
	second := teststore.JSON("Site.3.Pump", `{"hertz":3}`)
	second.Version = "2"
	testkit.Must(c.Apply(t.Context(), teststore.JSON("Site.2.Pump", `{"rpm":2,"site":"there"}`)))
	testkit.Must(c.Apply(t.Context(), second))

	wantOutput(t, 1, "export backup", "--server")
	wantOutput(t, 1, "export statestored.db", "is a store")
	wantOutput(t, 0, "export backup --server "+url, "Exported 3 values.")
	whole := testkit.Read(t, "backup")
	wantOutput(t, 1, "export backup --store typo.db", "no store there")
	wantOutput(t, 1, "verify --store typo.db", "no store there")
	testkit.Check(t, os.WriteFile("half", whole[:len(whole)-100], 0o600))
	wantOutput(t, 1, "import half --store typo.db", "half: the export is cut off")
	if left := testkit.Must(os.ReadDir(".")); len(left) != 3 || !bytes.Equal(testkit.Read(t, "backup"), whole) {
		t.Errorf("failures left %v", left)
	}

	cert := testkit.Certify(t, t.TempDir())
	group := testkit.StartSentinels(t, cert)
	redis := fmt.Sprintf(" --store %s --redis-ca %s --redis-cert %[2]s --redis-key %s",
		group.URL, cert.CertFile, cert.KeyFile)
	wantOutput(t, 6, "verify --store "+group.URL, "certificate")
	wantOutput(t, 0, "import backup --partitions 3 --replicas 1"+redis, "Restored 3 values. Skipped 0")
	wantOutput(t, 0, "import backup"+redis, "Restored 0 values. Skipped 3")
	wantOutput(t, 0, "verify"+redis, "Checked 3 values, and found 0 faults.")
	wantOutput(t, 1, "export x --tenant acme"+redis, `only ["default"]`)
	wantOutput(t, 1, "export x --type Pump"+redis, "such as Reading_v1")

	for _, from := range []string{redis, " --server " + url} {
		wantOutput(t, 0, "export pumps.avro --type Pump_v1"+from, "Exported 2 values.")
		var rows []string
		file := testkit.Must(ocf.NewDecoder(bytes.NewReader(testkit.Read(t, "pumps.avro"))))
		for file.HasNext() {
			var row map[string]any
			testkit.Check(t, file.Decode(&row))
			rows = append(rows, fmt.Sprint(row["topic"], " ", row["value"]))
		}
		testkit.Check(t, file.Error())
		want := []string{
			"Site.1.Pump map[plant.Pump_v1:map[rpm:1 site:here]]",
			"Site.2.Pump map[plant.Pump_v1:map[rpm:2 site:there]]",
		}
		if !slices.Equal(rows, want) {
			t.Errorf("got %q, want %q", rows, want)
		}
	}
	group.Shards[0].Master.Do(t, "hset", "statestored:{default:1/3}:usage", "0000000000000001", 1)
	wantOutput(t, 1, "verify"+redis, "tenant default, partition 1: ")
}

func TestImportOneSite(t *testing.T) {
	t.Chdir(t.TempDir())
	redis := testkit.StartRedis(t).URL()
	store := teststore.At(t, redis).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	putBoth := func(value string) {
		testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", value)))
		testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.2.Pump", value)))
	}
	putBoth(`{"rpm":1}`)
	wantOutput(t, 0, "export backup --store "+redis, "Exported 2 values.")
	putBoth(`{"rpm":2}`)

	command := "import backup --store " + redis
	wantOutput(t, 0, command+" --match Site.1.>", "Restored 0 values. Skipped 1")
	wantOutput(t, 0, command+" --match Site.1.> --overwrite --tenant default",
		"Restored 1 value. Skipped 0 that had expired, or that the store had unchanged. Left out 1 that did not match.")
	wantOutput(t, 1, command+" --overwrite --match=", "--match: ")
	wantOutput(t, 1, command+" --overwrite --tenant=", "--tenant needs a name")
	wantOutput(t, 1, command+" --tenant acme", `the export has no tenant "acme"`)
}
