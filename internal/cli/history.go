package cli

import (
	"cmp"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// timeHelp ends the description of a timeFlag.
const timeHelp = ", such as 2026-01-05T09:00:00Z, or 90m or 7d for that long ago"

// A timeFlag is a flag whose value is a time, as wire.ParseTime reads it.
type timeFlag struct {
	time.Time
	text string // "" unless the flag is given
}

func (*timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string { return f.text }

func (f *timeFlag) Set(text string) (err error) {
	f.text = text
	f.Time, err = wire.ParseTime(text, time.Now())
	return err
}

type historyFlags struct {
	since     timeFlag
	asVersion string
	limit     int // 0 for no limit
}

func historyCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history TOPIC",
		Short: "List a topic's changes, newest first",
		Long: "List a topic's changes, newest first, with who made each.\n\n" +
			"The topic's definition says how many are kept: see --history and --history-for of 'topic define'.",
		Example: "  statestored history Site.berlin.Sensor.7.Battery --since 24h",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().Var(&f.since, "since", "only the changes from this time on"+timeHelp)
	cmd.Flags().IntVarP(&f.limit, "limit", "n", 0, "the most changes to list (default all)")
	addAsFlag(cmd, &f.asVersion)
	return remote(cmd, completeTopic, f.run)
}

func (f *historyFlags) run(c *call) error {
	topic, err := topicpath.Parse(c.args[0])
	if err != nil {
		return err
	}
	opts := statestore.HistoryOptions{Since: f.since.Time, As: f.asVersion}
	wanted := cmp.Or(f.limit, math.MaxInt)
	listed := 0
	for {
		opts.Limit = min(wanted-listed, statestore.MaxPageEntries)
		page, err := c.client.History(c.ctx, topic, opts)
		if err != nil {
			return err
		}
		for i := range page.Changes {
			if listed == 0 && !c.out.asJSON {
				c.out.row("STORED", "REVISION", "CHANGE", "ACTOR", "VERSION", "VALUE")
			}
			if err := c.printChange(&page.Changes[i]); err != nil {
				return err
			}
			listed++
		}
		if page.Next == "" && listed == 0 {
			c.notef("No change of %s is kept.", topic)
		}
		if err := c.out.flush(); err != nil || page.Next == "" || listed >= wanted {
			return err
		}
		opts.Cursor = page.Next
	}
}

// printChange prints a change as a row of the table, or with --json as a line of JSON.
func (c *call) printChange(change *statestore.Change) error {
	inJSON, err := wire.ChangeOf(change, c.entryJSON)
	if err != nil {
		return err
	}
	c.out.result(inJSON, func() {
		storedAt := ""
		if !inJSON.StoredAt.IsZero() { // It has the milliseconds, so that it can be given to 'get --at'.
			storedAt = inJSON.StoredAt.Format("2006-01-02T15:04:05.000Z07:00")
		}
		var version, value string
		if change.Kind == statestore.EventPut {
			version = change.Entry.Version.String()
			value = c.out.abbreviate(valueJSON(inJSON.Entry))
		} else if change.Cause != nil {
			value = change.Cause.Error()
		}
		kind := cmp.Or(inJSON.Reason, string(change.Kind))
		c.out.row(storedAt, inJSON.Revision, kind, cmp.Or(change.Actor, "-"), cmp.Or(version, "-"), cmp.Or(value, "-"))
	})
	return nil
}
