package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/avro/filekind"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
)

func importCommand() *cobra.Command {
	// An import is how an operator repairs a store that has lost data, so the loss must not stop it.
	target := storeFlags{redis: redisstore.Options{AcceptLoss: true}}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore a backup into a store",
		Long: "Restore what 'statestored export' wrote into a store, which is created if there is none.\n\n" +
			"It never overwrites a higher revision, and is safe to repeat. With - it reads standard input.",
		Example: "  statestored import backup.jsonl --store redis://127.0.0.1:6379\n" +
			"  gunzip < backup.jsonl.gz | statestored import -",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runImport(cmd, args[0], &target) },
	}
	cmd.Flags().SortFlags = false
	target.addWriting(cmd.Flags())
	return cmd
}

// runImport reads the backup twice: first to check all of it, and only then to write it into the store.
func runImport(cmd *cobra.Command, path string, target *storeFlags) error {
	backup, release, err := openSeekable(cmd, path)
	if err != nil {
		return err
	}
	defer release()
	total, err := checkBackup(backup, path)
	if err != nil {
		return err
	}

	progress := newProgress(cmd.ErrOrStderr(), "Read")
	defer progress.clear()
	opts := statestore.ImportOptions{Progress: func(soFar statestore.ImportReport) {
		read := soFar.Restored + soFar.Skipped
		progress.show(read, float64(read)/float64(max(total, 1)))
	}}
	return target.withStore(cmd, func(store *statestore.Store) error {
		report, err := store.Import(cmd.Context(), backup, opts)
		restored := plural(report.Restored, "value")
		if err != nil {
			return fmt.Errorf("%w\nIt stopped after restoring %s, and is safe to run again", err, restored)
		}
		progress.linef("Restored %s. Skipped %d that had expired, or that the store had at the same or a higher revision.",
			restored, report.Skipped)
		return nil
	})
}

// checkBackup checks that a backup is whole, counts its values, and goes back to its start.
func checkBackup(backup io.ReadSeeker, path string) (values int64, err error) {
	values, checkErr := exportfile.Check(backup)
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	if checkErr != nil {
		head, _ := io.ReadAll(io.LimitReader(backup, filekind.HeadSize)) // Whatever could be read will do for a guess.
		return 0, withFileKind(fmt.Errorf("%s: %w", path, checkErr), head, filekind.Export)
	}
	return values, nil
}

// openSeekable is openInput for a caller that must go back to the start. It copies a pipe to a temporary file.
func openSeekable(cmd *cobra.Command, path string) (_ io.ReadSeeker, release func(), err error) {
	in, release, err := openInput(cmd, path)
	if err != nil {
		return nil, nil, err
	}
	if file, ok := in.(io.ReadSeeker); ok {
		offset, err := file.Seek(0, io.SeekCurrent)
		if err == nil && offset == 0 {
			return file, release, nil
		}
	}
	defer release()
	return copyToTemporaryFile(in)
}

// copyToTemporaryFile returns a copy of the rest of in, positioned at its start. remove deletes the copy.
func copyToTemporaryFile(in io.Reader) (_ io.ReadSeeker, remove func(), err error) {
	file, err := os.CreateTemp("", "statestored-import")
	if err != nil {
		return nil, nil, err
	}
	// Without its name, the file vanishes even if the process is killed. Windows refuses while it is open.
	_ = os.Remove(file.Name())
	remove = func() { // The file is only a copy, so errors do not matter.
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	_, err = io.Copy(file, in)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		remove()
		return nil, nil, err
	}
	return file, remove, nil
}
