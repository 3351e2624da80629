package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type deleteFlags struct {
	all        bool
	dryRun     bool
	where      string
	as         string
	ifRevision revisionFlag
}

func deleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete TOPIC",
		Short: "Delete a value, or all under a place or pattern",
		Example: "  statestored delete Site.berlin.Sensor.7.Battery\n" +
			"  statestored delete --all Site.berlin --dry-run",
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&f.all, "all", false, "delete everything under a place, or that a pattern matches")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "with --all, only count")
	addWhereFlag(cmd, &f.where)
	cmd.Flags().StringVar(&f.as, "as", "", asForWhereHelp)
	f.ifRevision.add(cmd)
	return remote(cmd, completeTopic, func(c *call) error {
		if f.all {
			return f.deleteAll(c)
		}
		return f.deleteOne(c)
	})
}

func (f *deleteFlags) deleteOne(c *call) error {
	if f.dryRun {
		return usageErrorf("--dry-run goes with --all")
	}
	if f.where != "" || f.as != "" {
		return usageErrorf("--where and --as go with --all")
	}
	topic, err := topicpath.Parse(c.args[0])
	if err != nil {
		return fmt.Errorf("%w\nTo delete many, add --all", err)
	}
	result, err := c.client.Apply(c.ctx, statestore.Op{
		Action:   statestore.Delete,
		Envelope: avroenv.Envelope{Topic: topic},
		If:       f.ifRevision.condition(),
	})
	if err != nil {
		return err
	}
	c.out.result(result, func() { c.out.linef("%s holds no value now.", result.Topic) })
	return nil
}

func (f *deleteFlags) deleteAll(c *call) error {
	if f.ifRevision.condition() != (statestore.Condition{}) {
		return usageErrorf("--if-revision is for one topic, and does not go with --all")
	}
	// An empty argument would select everything, and is most likely an unset shell variable.
	if strings.Trim(c.args[0], ".") == "" {
		return usageErrorf("--all takes a place or a pattern")
	}
	pattern, err := c.selection()
	if err != nil {
		return err
	}
	opts := statestore.DeleteOptions{Match: pattern, Where: f.where, As: f.as, DryRun: f.dryRun}
	deleted, err := c.client.DeleteAll(c.ctx, opts)
	if err != nil {
		return err
	}
	verb := "Deleted"
	if f.dryRun {
		verb = "Would delete"
	}
	c.out.result(wire.Deleted{Deleted: deleted}, func() { c.out.linef("%s %s.", verb, plural(deleted, "value")) })
	return nil
}
