package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
)

func patchCommand() *cobra.Command {
	var f putFlags
	cmd := &cobra.Command{
		Use:   "patch TOPIC [JSON]",
		Short: "Change some fields of a value, and keep the others",
		Long: "Apply a JSON Merge Patch to a value, from the argument, a file or standard input.\n\n" +
			"null sets a nullable field to null, and removes a key from a map. " +
			"The value keeps its time of expiry, unless --ttl renews it.",
		Example: "  statestored patch Site.berlin.Sensor.7.Battery '{\"percent\": 80}'\n" +
			"  statestored patch Site.berlin.Sensor.7.Battery '{}' --ttl 5m",
		Args: cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&f.op.Version, "version", "", "refuse a value that is not of this major, such as 2")
	f.add(cmd)
	return remote(cmd, completeTopic, func(c *call) error {
		return f.write(c, func(ctx context.Context, op statestore.Op) (statestore.Result, error) {
			patch := statestore.Patch{
				Envelope: op.Envelope, JSON: op.JSON, If: op.If, Version: op.Version, DryRun: f.dryRun,
			}
			return c.client.Patch(ctx, patch)
		})
	})
}
