package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// subscriptionCommand returns the group of all 'subscription' commands. Those that
// manage subscriptions are in this file, and those that handle messages are in subscription_messages.go.
func subscriptionCommand() *cobra.Command {
	cmd := group("subscription", "Manage and work durable subscriptions",
		subscriptionCreateCommand(),
		subscriptionListCommand(),
		subscriptionRemoveCommand(),
		receiveCommand(),
		settleCommand("complete", "Say that a message is done", statestore.Complete),
		settleCommand("abandon", "Have a message delivered again", statestore.Abandon),
		settleCommand("extend", "Keep a message for longer", statestore.Extend),
		settleCommand("dead-letter", "Give up on a message", statestore.MoveToDeadLetters),
		republishCommand(),
		deadLettersCommand(),
		replayCommand(),
		dropCommand())
	cmd.Aliases = []string{"sub"}
	return cmd
}

func subscriptionCreateCommand() *cobra.Command {
	var sub schemareg.Subscription
	cmd := &cobra.Command{
		Use:     "create NAME PATTERN",
		Short:   "Make a subscription, or change its lease and its most deliveries",
		Example: "  statestored subscription create indexer 'Site.*.Info' --lease 1m",
		Args:    cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	flags.Var((*duration)(&sub.Lease), "lease", "how long a worker has a message to itself (default 30s)")
	flags.IntVar(&sub.MaxDeliveries, "max-deliveries", 0, "how often a message is tried (default 10)")
	flags.StringVar((*string)(&sub.Start), "start", "",
		"current, to begin with each stored value, or now, for later changes only (default current)")
	return remote(cmd, nil, func(c *call) error {
		pattern, err := topicpath.ParsePattern(c.args[1])
		if err != nil {
			return err
		}
		sub.Name = c.args[0]
		sub.Pattern = pattern

		existing, err := c.client.Subscription(c.ctx, sub.Name)
		if err == nil { // A setting that no flag gives stays as it is.
			sub.Lease = cmp.Or(sub.Lease, existing.Lease)
			sub.MaxDeliveries = cmp.Or(sub.MaxDeliveries, existing.MaxDeliveries)
			sub.Start = cmp.Or(sub.Start, existing.Start)
		} else if !errors.Is(err, statestore.ErrSubscriptionNotFound) {
			return err
		}
		state, _, err := c.client.Subscribe(c.ctx, sub)
		if err != nil {
			return err
		}
		c.printSubscriptions(state)
		return nil
	})
}

func subscriptionListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [NAME]",
		Aliases: []string{"ls", "show"},
		Short:   "List subscriptions and their backlogs",
		Args:    cobra.MaximumNArgs(1),
	}
	return remote(cmd, completeSubscription, func(c *call) error {
		states, err := c.selectedSubscriptions()
		if err != nil {
			return err
		}
		c.printSubscriptions(states...)
		return nil
	})
}

// selectedSubscriptions returns the subscription that the argument names, or all of them if there is no argument.
func (c *call) selectedSubscriptions() ([]statestore.SubscriptionState, error) {
	if len(c.args) == 0 {
		return c.client.Subscriptions(c.ctx)
	}
	state, err := c.client.Subscription(c.ctx, c.args[0])
	return []statestore.SubscriptionState{state}, err
}

func subscriptionRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a subscription, with its backlog and dead letters",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeSubscription, func(c *call) error {
		return c.client.Unsubscribe(c.ctx, c.args[0])
	})
}

func (c *call) printSubscriptions(states ...statestore.SubscriptionState) {
	headings := []any{"NAME", "PATTERN", "LEASE", "MAX DELIVERIES", "BACKLOG", "IN FLIGHT", "OLDEST", "DEAD LETTERS"}
	printTable(c.out, states, headings, func(s statestore.SubscriptionState) []any {
		oldest := (time.Duration(s.OldestAgeMillis) * time.Millisecond).Truncate(time.Second)
		return []any{s.Name, s.Pattern, s.Lease, s.MaxDeliveries, s.Backlog, s.InFlight, oldest, s.DeadLetters}
	})
}
