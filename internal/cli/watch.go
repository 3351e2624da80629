package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type watchFlags struct {
	cursor string
	as     string
	where  string
	limit  int // 0 for no limit
}

func watchCommand() *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch [PATTERN]",
		Short: "Print the current values, and then each change",
		Long: "Print the current values, and then each change, until interrupted. It reconnects by itself.\n\n" +
			selectionHelp,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&f.cursor, "cursor", "", "resume from a `cursor` that --json printed")
	addWhereFlag(cmd, &f.where)
	addAsFlag(cmd, &f.as)
	cmd.Flags().IntVarP(&f.limit, "limit", "n", 0, "end after this many puts and deletes")
	return remote(cmd, completeTopic, f.run)
}

func (f *watchFlags) run(c *call) error {
	pattern, err := c.selection()
	if err != nil {
		return err
	}
	opts := statestore.WatchOptions{Match: pattern, Cursor: statestore.Cursor(f.cursor), Where: f.where, As: f.as}
	changes := 0
	everConnected := false
	for event, err := range c.client.Watch(c.ctx, opts) {
		if err != nil {
			return c.unlessInterrupted(err)
		}
		// The client would retry for ever, but a server that never answered is most likely a wrong address.
		if event.Kind == statestore.EventStale && !everConnected {
			return c.unlessInterrupted(event.Cause)
		}
		everConnected = true
		if err := c.printWatchEvent(&event); err != nil {
			return c.unlessInterrupted(err)
		}
		if event.Kind == statestore.EventPut || event.Kind == statestore.EventDelete {
			changes++
		}
		if f.limit > 0 && changes == f.limit {
			break
		}
	}
	return nil
}

// A watchEventJSON is what 'watch --json' prints for an event.
type watchEventJSON struct {
	Event    statestore.EventKind `json:"event"`
	Entry    json.RawMessage      `json:"entry,omitempty"`
	Topic    topicpath.Topic      `json:"topic,omitzero"`
	Revision int64                `json:"revision,omitempty"`
	Reason   string               `json:"reason,omitempty"`
	Cursor   statestore.Cursor    `json:"cursor,omitempty"`
}

// printWatchEvent prints one line for an event. It prints no heartbeats, and checkpoints only with --json.
func (c *call) printWatchEvent(event *statestore.Event) error {
	line := watchEventJSON{
		Event:    event.Kind,
		Topic:    event.Entry.Envelope.Topic,
		Revision: event.Entry.Revision,
		Cursor:   event.Cursor,
	}
	switch event.Kind {
	case statestore.EventPut:
		entry, err := c.entryJSON(&event.Entry)
		if err != nil {
			return err
		}
		line.Entry = entry
	case statestore.EventDelete:
		line.Reason = wire.EventReason(event)
	case statestore.EventStale, statestore.EventUnreadable:
		line.Reason = event.Cause.Error()
	case statestore.EventHeartbeat:
		return nil
	}
	c.out.result(line, func() {
		if event.Kind == statestore.EventCheckpoint {
			return
		}
		detail := line.Reason
		if line.Entry != nil {
			detail = c.out.abbreviate(valueJSON(line.Entry))
		}
		c.out.linef("%s", strings.TrimSpace(fmt.Sprintf("%-6s  %s  %s", event.Kind, line.Topic, detail)))
	})
	return c.out.flush()
}
