package cli

import (
	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters NAME",
		Short: "List dead letters",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeSubscription, func(c *call) error {
		opts := statestore.DeadLetterOptions{Limit: statestore.MaxPageEntries}
		for {
			page, err := c.client.DeadLetters(c.ctx, c.args[0], opts)
			if err != nil {
				return err
			}
			if err := c.printMessages(page.Letters, "REASON"); err != nil {
				return err
			}
			if page.Next == "" {
				return nil
			}
			opts.Cursor = page.Next
		}
	})
}

func replayCommand() *cobra.Command {
	replayOne := func(c *call, topic topicpath.Topic) error { return c.client.ReplayDeadLetter(c.ctx, c.args[0], topic) }
	replayAll := func(c *call) error {
		replayed, err := c.client.ReplayAllDeadLetters(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		c.out.result(wire.Replayed{Replayed: replayed}, func() { c.out.linef("Dead letters replayed: %d.", replayed) })
		return nil
	}
	return deadLetterCommand("replay", "Turn dead letters into messages again", replayOne, replayAll)
}

func dropCommand() *cobra.Command {
	dropOne := func(c *call, topic topicpath.Topic) error { return c.client.DropDeadLetter(c.ctx, c.args[0], topic) }
	dropAll := func(c *call) error {
		dropped, err := c.client.DropAllDeadLetters(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		c.out.result(wire.Dropped{Dropped: dropped}, func() { c.out.linef("Dead letters dropped: %d.", dropped) })
		return nil
	}
	return deadLetterCommand("drop", "Forget dead letters", dropOne, dropAll)
}

// deadLetterCommand returns a command that acts on the dead letter of one topic, or with --all on every letter.
func deadLetterCommand(
	name, short string, forOne func(*call, topicpath.Topic) error, forAll func(*call) error,
) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   name + " NAME [TOPIC]",
		Short: short,
		Args:  cobra.RangeArgs(1, 2),
	}
	cmd.Flags().BoolVar(&all, "all", false, name+" all of the subscription's dead letters, in place of one topic's")
	return remote(cmd, completeSubscription, func(c *call) error {
		hasTopic := len(c.args) == 2
		if hasTopic == all {
			return usageErrorf("give either a topic or --all")
		}
		if all {
			return forAll(c)
		}
		topic, err := topicpath.Parse(c.args[1])
		if err != nil {
			return err
		}
		return forOne(c, topic)
	})
}
