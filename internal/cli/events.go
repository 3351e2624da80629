package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
)

// eventsWait is how long each request of 'events --follow' waits for a new event.
const eventsWait = 30 * time.Second

type eventsFlags struct {
	after  int64
	follow bool
}

func eventsCommand() *cobra.Command {
	var f eventsFlags
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show the registry's history",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().Int64Var(&f.after, "after", 0, "the `sequence` after which to start")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "go on with each event as it happens")
	return remote(cmd, nil, f.run)
}

func (f *eventsFlags) run(c *call) error {
	opts := schemareg.EventOptions{After: f.after}
	for {
		page, err := c.client.Registry().Events(c.ctx, opts)
		if err != nil {
			return c.unlessInterrupted(err)
		}
		for _, e := range page.Events {
			c.out.result(e, func() { c.out.row(e.Sequence, e.At, e.Actor, e.Kind, describeEvent(e)) })
			opts.After = e.Sequence
		}
		if err := c.out.flush(); err != nil {
			return err
		}
		if opts.After >= page.Latest && !f.follow {
			return nil
		}
		opts.Wait = eventsWait
	}
}

// describeEvent names what a registry event is about, such as "fleet.Reading 1.1 (full)".
func describeEvent(e schemareg.Event) string {
	switch {
	case e.SubjectVersion > 0:
		return fmt.Sprintf("%q version %d (id %d)", e.Subject, e.SubjectVersion, e.ID)
	case e.Kind == schemareg.SubjectLevelSet, e.Kind == schemareg.SubjectModeSet:
		return describeSubjectSetting(e)
	case e.Kind == schemareg.SchemaIdentified && e.Type == "":
		return fmt.Sprintf("id %d (no type)", e.ID)
	case e.Kind == schemareg.SchemaIdentified:
		return fmt.Sprintf("id %d (%s %s)", e.ID, e.Type, e.Version)
	case e.Subscription.Name != "":
		return fmt.Sprintf("%s (%s)", e.Subscription.Name, e.Subscription.Pattern)
	case e.Conversion.From > 0:
		return describeConversion(e.Type, e.Conversion.From, e.Conversion.To)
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

// describeSubjectSetting names a new level or mode, such as `"orders-value" FULL`.
func describeSubjectSetting(e schemareg.Event) string {
	scope := "all subjects"
	if e.Subject != "" {
		scope = strconv.Quote(e.Subject)
	}
	return scope + " " + cmp.Or(e.Level, e.Mode, "(removed)")
}
