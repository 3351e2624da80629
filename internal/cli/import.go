package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/avro/filekind"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

type importFlags struct {
	store     storeFlags
	tenant    string
	match     string
	overwrite bool
}

func importCommand() *cobra.Command {
	// An import is how an operator repairs a store that has lost data, so the loss must not stop it.
	f := importFlags{store: storeFlags{redis: redisstore.Options{AcceptLoss: true}}}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore a backup into a store",
		Long: "Restore what 'statestored export' wrote into a store, which is created if there is none.\n\n" +
			"It keeps newer values unless --overwrite is given, and is safe to repeat. With - it reads standard input.",
		Example: "  statestored import backup.jsonl --store redis://127.0.0.1:6379\n" +
			"  statestored import backup.jsonl --match 'Site.berlin.>' --overwrite\n" +
			"  gunzip < backup.jsonl.gz | statestored import -",
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.store.addWriting(flags)
	limitEnvironmentToFlagsSoFar(cmd)

	flags.StringVar(&f.tenant, "tenant", "", "the only tenant to restore")
	flags.StringVar(&f.match, "match", "", "a `pattern` of the only topics to restore")
	flags.BoolVar(&f.overwrite, "overwrite", false, "also replace the values that were written after the export")
	return cmd
}

func (f *importFlags) options(cmd *cobra.Command) (opts statestore.ImportOptions, err error) {
	opts = statestore.ImportOptions{Tenant: f.tenant, Overwrite: f.overwrite}
	// An empty value, as from a shell's unset variable, must not widen the import to everything.
	if cmd.Flags().Changed("tenant") && f.tenant == "" {
		return opts, errors.New("--tenant needs a name")
	}
	if cmd.Flags().Changed("match") {
		opts.Match, err = topicpath.ParsePattern(f.match)
		if err != nil {
			return opts, fmt.Errorf("--match: %w", err)
		}
	}
	return opts, nil
}

// run reads the backup twice: first to check all of it, and only then to write it into the store.
func (f *importFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(cmd)
	if err != nil {
		return err
	}
	path := args[0]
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
	opts.Progress = func(soFar statestore.ImportReport) {
		read := soFar.Restored + soFar.Skipped + soFar.Unmatched
		progress.show(read, float64(read)/float64(max(total, 1)))
	}
	return f.store.withStore(cmd, func(store *statestore.Store) error {
		report, err := store.Import(cmd.Context(), backup, opts)
		if err != nil {
			return fmt.Errorf("%w\nIt stopped after restoring %s, and is safe to run again",
				err, plural(report.Restored, "value"))
		}
		progress.linef("%s", f.describe(report))
		return nil
	})
}

func (f *importFlags) describe(report statestore.ImportReport) string {
	kept := "at the same or a higher revision"
	if f.overwrite {
		kept = "unchanged"
	}
	text := fmt.Sprintf("Restored %s. Skipped %d that had expired, or that the store had %s.",
		plural(report.Restored, "value"), report.Skipped, kept)
	if report.Unmatched > 0 {
		text += fmt.Sprintf(" Left out %d that did not match.", report.Unmatched)
	}
	return text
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
