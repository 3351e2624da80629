package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/statestore"
)

type listFlags struct {
	typeName    string
	fingerprint string
	as          string
	where       string
	limit       int // 0 for no limit
	asCSV       bool
}

func listCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:     "list [PATTERN]",
		Aliases: []string{"ls"},
		Short:   "List values",
		Long:    "List values.\n\n" + selectionHelp,
		Args:    cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.typeName, "type", "", typeHelp)
	flags.StringVar(&f.fingerprint, "fingerprint", "", "only values written with the schema that has this fingerprint")
	addWhereFlag(cmd, &f.where)
	addAsFlag(cmd, &f.as)
	flags.IntVarP(&f.limit, "limit", "n", 0, "the most values to list (default all)")
	flags.BoolVar(&f.asCSV, "csv", false, "print CSV, with a column for the topic, each id and each field")
	return remote(cmd, completeTopic, f.run)
}

func (f *listFlags) run(c *call) error {
	if f.asCSV && c.out.asJSON {
		return usageErrorf("give either --csv or --json")
	}
	if f.asCSV {
		return f.printCSV(c)
	}
	needsHeadings := !c.out.asJSON
	return f.forEachEntry(c, func(entry *statestore.Entry) error {
		if needsHeadings {
			c.out.row("TOPIC", "VERSION", "PRODUCED", "VALUE")
			needsHeadings = false
		}
		return c.printListed(entry)
	})
}

// forEachEntry calls visit with each entry that the arguments select, and flushes the output after each page.
// On standard error, it reports the values that it leaves out.
func (f *listFlags) forEachEntry(c *call, visit func(*statestore.Entry) error) error {
	pattern, err := c.selection()
	if err != nil {
		return err
	}
	opts := statestore.ListOptions{Match: pattern, Type: f.typeName, Where: f.where, As: f.as}
	if f.fingerprint != "" {
		opts.Fingerprint, err = fingerprint.Parse(f.fingerprint)
		if err != nil {
			return err
		}
	}
	listed := 0
	err = forEachPage(c.ctx, c.client, opts, f.limit, func(page statestore.Page) error {
		for _, topic := range page.Damaged {
			c.notef("Left out %s, whose stored value is damaged.", topic)
		}
		for _, value := range page.Unreadable {
			c.notef("Left out %v", value.Cause)
		}
		entries := page.Entries
		for i := range entries {
			if err := visit(&entries[i]); err != nil {
				return err
			}
			listed++
		}
		return c.out.flush()
	})
	if err == nil && listed == 0 {
		selected := pattern.String()
		if f.where != "" {
			selected += " where " + f.where
		}
		c.notef("No value matches %s.", selected)
	}
	return err
}

// forEachPage calls visit with each page of a listing, until the listing ends or limit entries
// have been visited. A limit of 0 means no limit. A page can be empty without being the last.
func forEachPage(
	ctx context.Context, from statestore.Reader, opts statestore.ListOptions, limit int,
	visit func(statestore.Page) error,
) error {
	remaining := cmp.Or(limit, math.MaxInt)
	for {
		opts.Limit = min(remaining, statestore.MaxPageEntries)
		page, err := from.List(ctx, opts)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		remaining -= len(page.Entries)
		if remaining == 0 || page.Next == "" {
			return nil
		}
		opts.Cursor = page.Next
	}
}

// printListed prints an entry as a row of the table, or with --json as a line of JSON.
func (c *call) printListed(entry *statestore.Entry) error {
	if c.out.asJSON {
		return c.printEntry(entry)
	}
	text, err := c.entryJSON(entry)
	if err != nil {
		return err
	}
	c.out.row(entry.Envelope.Topic, entry.Version, entry.Envelope.ProducedAt, c.out.abbreviate(valueJSON(text)))
	return nil
}
