package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const selectionHelp = "PATTERN is one such as 'Site.*.Info', a place such as Site.berlin, or a topic; by default, everything."

func (c *call) place() string { return strings.TrimSuffix(strings.Join(c.args, ""), ".") }

// selection reads the argument. Site.1.Sensor could be a topic, but is a place if something lies below it.
func (c *call) selection() (topicpath.Pattern, error) {
	text := c.place()
	pattern, err := topicpath.ParsePattern(text)
	if strings.Contains(text, ">") || err == nil && strings.Contains(text, "*") {
		return pattern, err
	}
	if err == nil {
		if below, _ := c.Tree(c.ctx, statestore.TreeOptions{Under: text, Limit: 1}); len(below.Children) == 0 {
			return pattern, nil
		}
	}
	return topicpath.Under(text)
}

func listCommand() *cobra.Command {
	var opts statestore.ListOptions
	var limit int
	var fp string
	cmd := &cobra.Command{Use: "list [PATTERN]", Aliases: []string{"ls"}, Short: "List values", Long: "List values.\n\n" + selectionHelp, Args: cobra.MaximumNArgs(1)}
	cmd.Flags().StringVar(&opts.Type, "type", "", "only those of a type such as Reading, or a major such as Reading_v1")
	cmd.Flags().StringVar(&fp, "fingerprint", "", "only those that one schema wrote")
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "the most to list (default all)")
	return remote(cmd, completeTopic, func(c *call) (err error) {
		if opts.Match, err = c.selection(); err == nil && fp != "" {
			opts.Fingerprint, err = fingerprint.Parse(fp)
		}
		listed := 0
		for more := true; more && err == nil && c.flush() == nil; more = opts.Cursor != "" && listed != limit {
			var page statestore.Page
			opts.Limit = min(cmp.Or(limit, math.MaxInt)-listed, statestore.MaxPageEntries)
			page, err = c.List(c.ctx, opts)
			for i := 0; i < len(page.Entries) && err == nil; i++ {
				err, listed = c.listEntry(&page.Entries[i], listed == 0), listed+1
			}
			opts.Cursor = page.Next
		}
		if listed == 0 && err == nil {
			cmd.PrintErrf("No value matches %s.\n", safe(opts.Match.String()))
		}
		return err
	})
}

func (c *call) listEntry(e *statestore.Entry, first bool) error {
	text, err := c.entryJSON(e)
	switch {
	case err != nil:
	case c.asJSON:
		c.json(text)
	default:
		if first {
			c.heading("TOPIC, VERSION, PRODUCED, VALUE")
		}
		c.row(e.Envelope.Topic, e.Version, e.Envelope.ProducedAt, c.brief(valueOf(text)))
	}
	return err
}

// brief cuts a value that would flood a terminal.
func (c *call) brief(value []byte) string {
	const most = 100
	if runes := bytes.Runes(value); len(runes) > most && isTerminal(c.w) {
		return string(runes[:most]) + "…"
	}
	return string(value)
}

func treeCommand() *cobra.Command {
	var depth, limit int
	cmd := &cobra.Command{Use: "tree [PLACE]", Short: "Show what lies below a place", Example: "  statestored tree Site.berlin --depth 4", Args: cobra.MaximumNArgs(1)}
	cmd.Flags().IntVarP(&depth, "depth", "d", 3, "how many levels to show")
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "how many branches to show of each")
	return remote(cmd, completeTopic, func(c *call) error {
		var show func(place, indent string, depth int) error
		show = func(place, indent string, depth int) error {
			page, err := c.Tree(c.ctx, statestore.TreeOptions{Under: place, Limit: limit})
			if err == nil && len(page.Children) == 0 && indent == "" {
				cmd.PrintErrln("Nothing lies there.")
			}
			for i := 0; i < len(page.Children) && err == nil; i++ {
				child, branch, stem := page.Children[i], "├── ", "│   "
				if i == len(page.Children)-1 && page.Next == "" {
					branch, stem = "└── ", "    "
				}
				if child.HasChildren && depth <= 1 && !c.asJSON {
					child.Segment += " …"
				}
				if c.result(child, func() { c.printf("%s%s%s", indent, branch, child.Segment) }); child.HasChildren && depth > 1 {
					err = show(child.Path, indent+stem, depth-1)
				}
			}
			if page.Next != "" && !c.asJSON {
				c.printf("%s└── (more than --limit)", indent)
			}
			return err
		}
		return show(c.place(), "", depth)
	})
}

// A watched is a watch's event, for scripts.
type watched struct {
	Event    statestore.EventKind `json:"event"`
	Entry    json.RawMessage      `json:"entry,omitempty"`
	Topic    topicpath.Topic      `json:"topic,omitzero"`
	Revision int64                `json:"revision,omitempty"`
	Reason   string               `json:"reason,omitempty"`
	Cursor   statestore.Cursor    `json:"cursor,omitempty"`
}

func watchCommand() *cobra.Command {
	var opts statestore.WatchOptions
	var limit int
	cmd := &cobra.Command{
		Use: "watch [PATTERN]", Short: "Print the current values, and then each change", Args: cobra.MaximumNArgs(1),
		Long: "Print the current values, and then each change, until interrupted. It reconnects by itself.\n\n" + selectionHelp,
	}
	cmd.Flags().StringVar((*string)(&opts.Cursor), "cursor", "", "resume from a `cursor` that --json printed")
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "end after so many puts and deletes")
	return remote(cmd, completeTopic, func(c *call) (err error) {
		if opts.Match, err = c.selection(); err != nil {
			return err
		}
		changes, connected := 0, false
		for e, err := range c.Watch(c.ctx, opts) {
			if e.Kind == statestore.EventStale && !connected {
				err = e.Cause
			}
			if connected = true; err == nil {
				err = c.printEvent(&e)
			}
			if e.Entry.Revision != 0 {
				changes++
			}
			if err != nil || c.err != nil || changes == limit && limit > 0 {
				return c.unlessInterrupted(err)
			}
		}
		return nil
	})
}

func (c *call) printEvent(e *statestore.Event) (err error) {
	w, detail := watched{Event: e.Kind, Topic: e.Entry.Envelope.Topic, Revision: e.Entry.Revision, Cursor: e.Cursor}, ""
	switch e.Kind {
	case statestore.EventPut:
		if w.Entry, err = c.entryJSON(&e.Entry); err != nil {
			return err
		}
		detail = c.brief(valueOf(w.Entry))
	case statestore.EventDelete:
		w.Reason = wire.Reason(e.Expired)
	case statestore.EventStale:
		w.Reason = e.Cause.Error()
	case statestore.EventHeartbeat:
		return nil
	}
	c.result(w, func() {
		if e.Kind != statestore.EventCheckpoint {
			c.printf("%s", strings.TrimSpace(fmt.Sprintf("%-6s  %s  %s%s", e.Kind, w.Topic, detail, w.Reason)))
		}
	})
	return nil
}
