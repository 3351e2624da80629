package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/boltstore"
)

// storeOfPumps makes the default store with 300 values in a new working directory, and returns its bytes.
func storeOfPumps(t *testing.T) []byte {
	t.Chdir(t.TempDir())
	store := testkit.Must(boltstore.Open(t.Context(), "statestored.db", boltstore.Options{}))
	teststore.Register(t, store.Registry(), teststore.Pump11)
	var ops []statestore.Op
	for i := range 300 {
		ops = append(ops, teststore.JSON(fmt.Sprintf("Site.%d.Pump", i), fmt.Sprintf(`{"rpm":1,"site":"<%d>"}`, i)))
	}
	testkit.Must(store.ApplyBatch(t.Context(), ops))
	testkit.Check(t, store.Close())
	wantOutput(t, 0, "compact", "Compacted statestored.db from ")
	return testkit.Read(t, "statestored.db")
}

func TestRepairOfAFlippedBit(t *testing.T) {
	file := storeOfPumps(t)
	testkit.Check(t, os.WriteFile("statestored.db", bytes.ReplaceAll(file, []byte("<7>"), []byte("<6>")), 0o600))

	wantOutput(t, 1, "verify", `"Site.7.Pump": the store holds a damaged record`)
	wantOutput(t, 1, "export backup", "--skip-damaged")
	wantOutput(t, 0, "export backup --skip-damaged", "Exported 299 values.")
	wantOutput(t, 1, "export pumps.avro --type Pump", "Site.7.Pump")
	wantOutput(t, 0, "export pumps.avro --type Pump --skip-damaged", "Exported 299 values.")
	wantOutput(t, 1, "verify --repair --save missing/saved", "saving damaged data")
	wantOutput(t, 1, "verify --repair --save statestored.db", "is a store")
	wantOutput(t, 0, "verify --repair --save saved", "removed 1 damaged value.")
	wantOutput(t, 0, "verify", "Checked 299 values, and found 0 faults.")

	var saved struct {
		Topic string
		Data  []byte
	}
	testkit.Check(t, json.Unmarshal(testkit.Read(t, "saved"), &saved))
	if saved.Topic != "Site.7.Pump" || !bytes.Contains(saved.Data, []byte("<6>")) {
		t.Errorf("saved %+v", saved)
	}
}

func TestRepairOfAFileThatIsCut(t *testing.T) {
	file := storeOfPumps(t)
	file = file[:len(file)-os.Getpagesize()]
	testkit.Check(t, os.WriteFile("statestored.db", file, 0o600))

	for _, command := range []string{"verify", "export backup", "compact", "serve --listen 127.0.0.1:0"} {
		wantOutput(t, 1, command, "the file statestored.db is damaged: it is cut off")
	}
	wantOutput(t, 0, "export backup --skip-damaged", "Exported 300 values.")
	wantOutput(t, 0, "import backup --store new.db", "Restored 300 values.")
	wantOutput(t, 0, "verify --repair", "Checked 300 values, and found 0 faults.")
	kept := testkit.Must(filepath.Glob("statestored.db.*"))
	if len(kept) != 1 || !strings.Contains(kept[0], "damaged") || !bytes.Equal(testkit.Read(t, kept[0]), file) {
		t.Errorf("beside the store are %v", kept)
	}
	wantOutput(t, 1, "compact --store redis://127.0.0.1:1", "for a store in a file")
}
