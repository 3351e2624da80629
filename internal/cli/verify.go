package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
)

func verifyCommand() *cobra.Command {
	source := storeFlags{options: statestore.Options{MustExist: true}}
	var repair bool
	var savePath string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a store's parts agree and that every value decodes",
		Long: "Check that a store's values, indexes, expiry sets, usage counters and queues agree, and that every\n" +
			"value decodes. It reads the storage itself, and exits with 1 if it finds a fault.\n\n" +
			"With --repair it first rebuilds what can be derived from the values, and removes damaged records\n" +
			"after saving their bytes to a file. Servers on Redis may keep running.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !repair {
				return source.withStore(cmd, func(store *statestore.Store) error { return runVerify(cmd, store, false) })
			}
			salvage := func(path string) (string, error) { return replaceWithSalvage(cmd, path) }
			return source.withSalvage(cmd, salvage, func(store *statestore.Store) error {
				if err := runRepair(cmd, store, savePath); err != nil {
					return err
				}
				return runVerify(cmd, store, true)
			})
		},
	}
	cmd.Flags().SortFlags = false
	source.addLocation(cmd.Flags())
	limitEnvironmentToFlagsSoFar(cmd)

	cmd.Flags().BoolVar(&repair, "repair", false, "mend what can be mended, and remove damaged records")
	cmd.Flags().StringVar(&savePath, "save", "",
		"the `file` to which --repair appends damaged records (default statestored-damaged-TIME.jsonl)")
	return cmd
}

func runVerify(cmd *cobra.Command, store *statestore.Store, afterRepair bool) error {
	progress := newProgress(cmd.ErrOrStderr(), "Checked")
	report, err := store.Verify(cmd.Context(), statestore.VerifyOptions{AllTenants: true, Progress: progress.showCount})
	progress.clear()
	if err != nil {
		return err
	}

	out := output{w: cmd.OutOrStdout()}
	for _, fault := range report.Faults {
		out.linef("%s", fault)
	}
	if report.Busy > 0 {
		out.linef("Writes went on in %s, where the usage counters were checked only in sum.",
			plural(report.Busy, "partition"))
	}
	out.linef("Checked %s, and found %s.", plural(report.Values, "value"), plural(report.FaultCount, "fault"))
	if err := out.flush(); err != nil {
		return err
	}
	switch {
	case report.FaultCount == 0:
		return nil
	case afterRepair:
		return errors.New("faults remain; register any missing schemas and repair again, " +
			"or import into a new store a backup, or what export --skip-damaged can save")
	default:
		return errors.New("the store is damaged; run verify --repair, or import a backup into a new store")
	}
}
