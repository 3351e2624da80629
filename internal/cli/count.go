package cli

import (
	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
)

func countCommand() *cobra.Command {
	var opts statestore.CountOptions
	cmd := &cobra.Command{
		Use:     "count [PATTERN]",
		Short:   "Count values",
		Long:    "Count values.\n\n" + selectionHelp,
		Example: "  statestored count 'Site.*.Sensor.*.Battery' --where 'value.percent < 20'",
		Args:    cobra.MaximumNArgs(1),
	}
	addWhereFlag(cmd, &opts.Where)
	cmd.Flags().StringVar(&opts.As, "as", "", asForWhereHelp)
	cmd.Flags().StringVar(&opts.Type, "type", "", typeHelp)
	return remote(cmd, completeTopic, func(c *call) (err error) {
		opts.Match, err = c.selection()
		if err != nil {
			return err
		}
		count, err := c.client.Count(c.ctx, opts)
		if err != nil {
			return err
		}
		c.out.result(count, func() { c.out.linef("%d", count.Count) })
		if count.Unreadable > 0 {
			c.notef("Left out %s that cannot be read; 'list' names them.", plural(count.Unreadable, "value"))
		}
		return nil
	})
}
