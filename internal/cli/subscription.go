package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func subscriptionCommand() *cobra.Command {
	cmd := group("subscription", "Manage and work durable subscriptions",
		subscriptionCreate(), subscriptionList(), subscriptionRemove(), subscriptionReceive(),
		subscriptionSettle("complete", "Say that a message is done", statestore.Complete),
		subscriptionSettle("abandon", "Have a message delivered again", statestore.Abandon),
		subscriptionSettle("extend", "Keep a message for longer", statestore.Extend),
		subscriptionSettle("dead-letter", "Give up on a message", statestore.MoveToDeadLetters),
		subscriptionRepublish(), subscriptionDead(),
		subscriptionTake("replay", "Turn a dead letter into a message again", (*call).ReplayDeadLetter),
		subscriptionTake("drop", "Forget a dead letter", (*call).DropDeadLetter))
	cmd.Aliases = []string{"sub"}
	return cmd
}

func completeSubscription(c *call, _ string) (found []string, _ cobra.ShellCompDirective) {
	all, _ := c.Subscriptions(c.ctx)
	for _, s := range all {
		found = append(found, s.Name)
	}
	return found, 0
}

func (c *call) printSubscriptions(err error, all ...statestore.SubscriptionState) error {
	if err == nil {
		listing(c.output, all, "NAME, PATTERN, LEASE, MAX DELIVERIES, BACKLOG, IN FLIGHT, OLDEST, DEAD LETTERS", func(s statestore.SubscriptionState) []any {
			return []any{s.Name, s.Pattern, s.Lease, s.MaxDeliveries, s.Backlog, s.InFlight, time.Duration(s.OldestAgeMillis/1000) * time.Second, s.DeadLetters}
		})
	}
	return err
}

func subscriptionCreate() *cobra.Command {
	var sub schemareg.Subscription
	cmd := &cobra.Command{
		Use: "create NAME PATTERN", Short: "Make a subscription, or change its lease and count", Args: cobra.ExactArgs(2),
		Example: "  statestored subscription create indexer 'Site.*.Info' --lease 1m",
	}
	cmd.Flags().Var((*duration)(&sub.Lease), "lease", "how long a worker has a message to itself (default 30s)")
	cmd.Flags().IntVar(&sub.MaxDeliveries, "max-deliveries", 0, "how often a message is tried (default 10)")
	cmd.Flags().StringVar((*string)(&sub.Start), "start", "", "current, to begin with each stored value, or now (default current)")
	return remote(cmd, nil, func(c *call) (err error) {
		if sub.Pattern, err = topicpath.ParsePattern(c.args[1]); err != nil {
			return err
		}
		sub.Name = c.args[0]
		if old, err := c.Subscription(c.ctx, sub.Name); err == nil { // What is not given stays.
			sub.Lease, sub.MaxDeliveries, sub.Start = cmp.Or(sub.Lease, old.Lease), cmp.Or(sub.MaxDeliveries, old.MaxDeliveries), cmp.Or(sub.Start, old.Start)
		} else if !errors.Is(err, statestore.ErrSubscriptionNotFound) {
			return err
		}
		state, _, err := c.Subscribe(c.ctx, sub)
		return c.printSubscriptions(err, state)
	})
}

func subscriptionList() *cobra.Command {
	cmd := &cobra.Command{Use: "list [NAME]", Aliases: []string{"ls", "show"}, Short: "List subscriptions and their backlogs", Args: cobra.MaximumNArgs(1)}
	return remote(cmd, completeSubscription, func(c *call) error {
		if len(c.args) == 1 {
			state, err := c.Subscription(c.ctx, c.args[0])
			return c.printSubscriptions(err, state)
		}
		all, err := c.Subscriptions(c.ctx)
		return c.printSubscriptions(err, all...)
	})
}

func subscriptionRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a subscription, with its backlog and dead letters", Args: cobra.ExactArgs(1)}
	return remote(cmd, completeSubscription, func(c *call) error { return c.Unsubscribe(c.ctx, c.args[0]) })
}

// printLetters takes the name of the last column, which has a receipt or a reason.
func (c *call) printLetters(letters []statestore.DeadLetter, last string) error {
	messages, err := wire.MessagesOf(letters, c.entryJSON)
	if err == nil {
		listing(c.output, messages, "TOPIC, DELIVERIES, VALUE, "+last, func(m wire.Message) []any {
			value := "(" + m.Removal + ")"
			if m.Entry != nil {
				value = c.brief(valueOf(m.Entry))
			}
			return []any{m.Topic, m.DeliveryCount, value, m.Receipt + m.Reason}
		})
	}
	return cmp.Or(err, c.flush())
}

func subscriptionReceive() *cobra.Command {
	var opts statestore.ReceiveOptions
	var complete bool
	cmd := &cobra.Command{Use: "receive NAME", Short: "Lease messages, and print them with their receipts", Args: cobra.ExactArgs(1)}
	cmd.Flags().IntVarP(&opts.Max, "max", "n", 1, "the most messages")
	cmd.Flags().Var((*duration)(&opts.Wait), "wait", "how long to wait for one, up to 1m")
	cmd.Flags().BoolVar(&complete, "complete", false, "complete each once it is printed")
	return remote(cmd, completeSubscription, func(c *call) error {
		messages, err := c.Receive(c.ctx, c.args[0], opts)
		if err == nil {
			err = c.printLetters(wire.AsLetters(messages), "RECEIPT")
		}
		var settlements []statestore.Settlement
		for _, m := range messages {
			settlements = append(settlements, statestore.Settlement{Receipt: m.Receipt, Action: statestore.Complete})
		}
		if err != nil || !complete {
			return err
		}
		return c.settle(settlements, func(statestore.Settled) {})
	})
}

func (c *call) settle(settlements []statestore.Settlement, tell func(statestore.Settled)) error {
	items, err := c.Settle(c.ctx, c.args[0], settlements)
	for _, item := range items {
		if err = cmp.Or(err, item.Err); item.Err == nil {
			tell(item.Value)
		}
	}
	return err
}

func subscriptionSettle(name, short string, action statestore.SettleAction) *cobra.Command {
	s := statestore.Settlement{Action: action}
	cmd := &cobra.Command{Use: name + " NAME RECEIPT", Short: short, Args: cobra.ExactArgs(2)}
	switch action {
	case statestore.Abandon:
		cmd.Flags().Var((*duration)(&s.After), "after", "the delay")
	case statestore.Extend:
		cmd.Flags().Var((*duration)(&s.After), "after", "how long from now the lease ends (default the subscription's)")
	case statestore.MoveToDeadLetters:
		cmd.Flags().StringVar(&s.Reason, "reason", "", "why")
	}
	return remote(cmd, completeSubscription, func(c *call) error {
		s.Receipt = c.args[1]
		return c.settle([]statestore.Settlement{s}, func(done statestore.Settled) { c.result(done, func() { c.printf("%s: %s", done.Topic, name) }) })
	})
}

func subscriptionRepublish() *cobra.Command {
	var producer avroenv.Producer
	cmd := &cobra.Command{Use: "republish NAME RECEIPT TOPIC", Short: "Put a leased message's value into another topic", Args: cobra.ExactArgs(3)}
	cmd.Flags().StringVar(&producer.ID, "producer", "", "the producer's `id`")
	return remote(cmd, completeSubscription, func(c *call) error {
		topic, err := topicpath.Parse(c.args[2])
		if err != nil {
			return err
		}
		result, err := c.Republish(c.ctx, c.args[0], c.args[1], topic, producer)
		if err == nil {
			c.result(result, func() { c.printf("%s: %s, revision %d", result.Topic, result.Outcome, result.Revision) })
		}
		return err
	})
}

func subscriptionDead() *cobra.Command {
	cmd := &cobra.Command{Use: "dead-letters NAME", Short: "List dead letters", Args: cobra.ExactArgs(1)}
	return remote(cmd, completeSubscription, func(c *call) error {
		for opts := (statestore.DeadLetterOptions{Limit: statestore.MaxPageEntries}); ; {
			page, err := c.DeadLetters(c.ctx, c.args[0], opts)
			if err = cmp.Or(err, c.printLetters(page.Letters, "REASON")); err != nil || page.Next == "" {
				return err
			}
			opts.Cursor = page.Next
		}
	})
}

func subscriptionTake(name, short string, take func(*call, context.Context, string, topicpath.Topic) error) *cobra.Command {
	return remote(&cobra.Command{Use: name + " NAME TOPIC", Short: short, Args: cobra.ExactArgs(2)}, completeSubscription, func(c *call) error {
		topic, err := topicpath.Parse(c.args[1])
		if err != nil {
			return err
		}
		return take(c, c.ctx, c.args[0], topic)
	})
}
