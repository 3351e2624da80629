package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
)

func verifyCommand() *cobra.Command {
	from := storeFlags{options: statestore.Options{MustExist: true}}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a store's parts agree and that every value decodes",
		Long: "Check that a store's values, indexes, expiry sets, usage counters and queues agree, and that every\n" +
			"value decodes. It reads the storage itself, and exits with 1 if it finds a fault.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return from.use(cmd, func(store *statestore.Store) error {
				p := newProgress(cmd.ErrOrStderr(), "Checked")
				report, err := store.Verify(cmd.Context(), statestore.VerifyOptions{AllTenants: true, Progress: p.count})
				if p.clear(); err != nil {
					return err
				}
				lines := report.Faults
				if report.Busy > 0 {
					lines = append(lines, fmt.Sprintf("Writes went on in %s, where the usage counters were checked only in sum.", plural(report.Busy, "partition")))
				}
				lines = append(lines, fmt.Sprintf("Checked %s, and found %s.\n", plural(report.Values, "value"), plural(report.FaultCount, "fault")))
				if _, err = io.WriteString(cmd.OutOrStdout(), strings.Join(lines, "\n")); err == nil && report.FaultCount > 0 {
					err = errors.New("the store is damaged; import a backup into a new one, or what export --skip-damaged can save")
				}
				return err
			})
		},
	}
	cmd.Flags().SortFlags = false
	from.addPlace(cmd.Flags())
	return cmd
}
