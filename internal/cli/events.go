package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
)

func eventsCommand() *cobra.Command {
	var opts schemareg.EventOptions
	var follow bool
	cmd := &cobra.Command{Use: "events", Short: "Show the registry's history", Args: cobra.NoArgs}
	cmd.Flags().Int64Var(&opts.After, "after", 0, "the `sequence` after which to start")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with each event as it happens")
	return remote(cmd, nil, func(c *call) error {
		for c.err == nil {
			page, err := c.Registry().Events(c.ctx, opts)
			if err != nil {
				return c.unlessInterrupted(err)
			}
			for _, e := range page.Events {
				opts.After = e.Sequence
				c.result(e, func() { c.row(e.Sequence, e.At, e.Actor, e.Kind, describeEvent(e)) })
			}
			if opts.Wait = 30 * time.Second; c.flush() == nil && opts.After >= page.Latest && !follow {
				break
			}
		}
		return nil
	})
}

// unlessInterrupted is for a command that goes on until it is stopped.
func (c *call) unlessInterrupted(err error) error {
	if c.ctx.Err() != nil {
		err = nil
	}
	return err
}

// describeEvent says what an event is about.
func describeEvent(e schemareg.Event) string {
	switch {
	case e.Subscription.Name != "":
		return fmt.Sprintf("%s (%s)", e.Subscription.Name, e.Subscription.Pattern)
	case e.Changed != nil:
		return fmt.Sprintf("%s (%s)", e.Definition.Name, strings.Join(e.Changed, ", "))
	case e.Definition.Name != "":
		return fmt.Sprintf("%s (%s holds %s)", e.Definition.Name, e.Definition.Pattern, e.Type)
	case e.Consumer != "":
		return fmt.Sprintf("%s_v%d by %q", e.Type, e.Major, e.Consumer)
	case e.Major > 0:
		return fmt.Sprintf("%s_v%d", e.Type, e.Major)
	case e.Kind == schemareg.SchemaPublished:
		return fmt.Sprintf("%s %s (%s)", e.Type, e.Version, e.Compatibility)
	case e.DedupWindow > 0:
		return "dedup window " + e.DedupWindow.String()
	}
	return strings.TrimSpace(e.Type + " " + string(e.Compatibility))
}
