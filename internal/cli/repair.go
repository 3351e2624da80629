package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/boltstore"
)

// This file has what 'verify --repair' and 'export --skip-damaged' do about damage.

// nameStamp returns the time in a form for the name of a file.
func nameStamp() string { return time.Now().UTC().Format("20060102T150405.000Z") }

// runRepair repairs every tenant, and prints what it has done.
func runRepair(cmd *cobra.Command, store *statestore.Store, savePath string) error {
	if savePath == "" {
		savePath = "statestored-damaged-" + nameStamp() + ".jsonl"
	}
	out := output{w: cmd.OutOrStdout()}
	progress := newProgress(cmd.ErrOrStderr(), "Went through")
	saved := false
	report, err := store.Repair(cmd.Context(), statestore.RepairOptions{
		AllTenants: true,
		Progress:   progress.showCount,
		Save: func(damaged []statestore.DamagedData) error {
			err := appendDamaged(savePath, damaged)
			saved = saved || err == nil
			return err
		},
	})
	progress.clear()
	out.linef("Made %s, and removed %s.", plural(report.Mended, "correction"), plural(report.Removed, "damaged value"))
	if saved {
		out.linef("The damaged data is saved in %s.", savePath)
	}
	return errors.Join(err, out.flush())
}

// A damagedLine is a line of the file that a repair saves damaged data in.
type damagedLine struct {
	Tenant       string `json:"tenant"`
	Topic        string `json:"topic,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Problem      string `json:"problem"`
	Data         []byte `json:"data"`
}

// appendDamaged adds lines to a file, and returns when they are on disk.
func appendDamaged(path string, damaged []statestore.DamagedData) error {
	if isBoltFile(path) {
		return fmt.Errorf("%s is a store; name another file", path)
	}
	var lines bytes.Buffer
	for _, data := range damaged {
		if err := json.NewEncoder(&lines).Encode(damagedLine(data)); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	return errors.Join(err, file.Sync(), file.Close())
}

// withSalvage is withStore, but if the store is a file that is too damaged to open, it calls salvage
// and tries again. salvage returns the path of the file to use instead.
func (f *storeFlags) withSalvage(
	cmd *cobra.Command, salvage func(path string) (newPath string, err error), run func(*statestore.Store) error,
) error {
	opened := false
	err := f.withStore(cmd, func(store *statestore.Store) error {
		opened = true
		return run(store)
	})
	if opened || !errors.Is(err, statestore.ErrDamaged) || looksLikeAServer.MatchString(f.location) {
		return err
	}
	salvaged := *f
	salvaged.location, err = salvage(f.location)
	if err != nil {
		return err
	}
	return salvaged.withStore(cmd, run)
}

// replaceWithSalvage puts what is left of a damaged file in that file's place, and keeps the file under
// another name. At every moment, the path leads to one of the two.
func replaceWithSalvage(cmd *cobra.Command, path string) (newPath string, err error) {
	path, err = filepath.EvalSymlinks(path) // Replace the file, and not a link to it.
	if err != nil {
		return "", err
	}
	out := output{w: cmd.OutOrStdout()}
	stamp := nameStamp()
	draft, kept := path+".salvaging-"+stamp, path+".damaged-"+stamp
	report, reportRest := limitReports(func(err error) { out.linef("%v", err) })
	if err := boltstore.Salvage(cmd.Context(), path, draft, report); err != nil {
		return "", err
	}
	reportRest()
	if err := os.Link(path, kept); err != nil {
		return "", fmt.Errorf("what could be saved is in %s, but cannot take the file's place: %w", draft, err)
	}
	if err := os.Rename(draft, path); err != nil {
		return "", err
	}
	out.linef("Rebuilt the file from what could be read. The damaged one is kept as %s.", kept)
	return path, out.flush()
}

// withSalvagedCopy is withSalvage for a command that only reads. It works on a temporary copy.
func (f *storeFlags) withSalvagedCopy(
	cmd *cobra.Command, damaged func(error), run func(*statestore.Store) error,
) error {
	var folder string
	defer func() { _ = os.RemoveAll(folder) }() // There is nothing to do about a failure.
	return f.withSalvage(cmd, func(path string) (newPath string, err error) {
		folder, err = os.MkdirTemp("", "statestored-salvage-")
		if err != nil {
			return "", err
		}
		newPath = filepath.Join(folder, filepath.Base(path))
		report, reportRest := limitReports(damaged)
		defer reportRest()
		return newPath, boltstore.Salvage(cmd.Context(), path, newPath, report)
	}, run)
}

// limitReports passes on the first hundred errors, because a file that is cut off can lack a million pages.
// reportRest passes on the number of the others, if there are any.
func limitReports(next func(error)) (report func(error), reportRest func()) {
	const limit = 100
	count := 0
	report = func(err error) {
		if count++; count <= limit {
			next(err)
		}
	}
	return report, func() {
		if count > limit {
			next(fmt.Errorf("the file is damaged in %s", plural(count-limit, "further place")))
		}
	}
}
