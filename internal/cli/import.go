package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/exportfile"
	"github.com/statestored/statestored/statestore"
)

func importCommand() *cobra.Command {
	var to storeFlags
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore a backup into a store",
		Long: "Restore what 'statestored export' wrote into a store, which is created if there is none.\n\n" +
			"It never overwrites a higher revision, and is safe to repeat. With - it reads standard input.",
		Example: "  statestored import backup.jsonl --store redis://127.0.0.1:6379\n  gunzip < backup.jsonl.gz | statestored import -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, release, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer release()
			total, err := checkFirst(in)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			p := newProgress(cmd.ErrOrStderr(), "Read")
			defer p.clear()
			return to.use(cmd, func(store *statestore.Store) error {
				report, err := store.Import(cmd.Context(), in, statestore.ImportOptions{Progress: func(r statestore.ImportReport) {
					p.show(r.Restored+r.Skipped, float64(r.Restored+r.Skipped)/float64(total))
				}})
				if err != nil {
					return fmt.Errorf("%w\nIt stopped after restoring %s, and is safe to run again", err, plural(report.Restored, "value"))
				}
				p.say("Restored %s. Skipped %d that had expired or that the store had as new.", plural(report.Restored, "value"), report.Skipped)
				return nil
			})
		},
	}
	cmd.Flags().SortFlags = false
	to.addWriting(cmd.Flags())
	return cmd
}

// openInput takes "-" for standard input.
func openInput(cmd *cobra.Command, path string) (_ io.Reader, release func(), err error) {
	if path == "-" {
		return cmd.InOrStdin(), func() {}, nil
	}
	file, err := os.Open(path)
	return file, func() { _ = file.Close() }, err // It was only read.
}

// checkFirst finds a damaged file before anything is written, and counts its
// values. A pipe can be read only once; for that it returns -1.
func checkFirst(in io.Reader) (values int64, err error) {
	file, ok := in.(io.Seeker)
	if ok {
		_, err := file.Seek(0, io.SeekCurrent)
		ok = err == nil
	}
	if !ok {
		return -1, nil
	}
	if values, err = exportfile.Check(in); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return max(values, 1), err
}
