package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func receiveCommand() *cobra.Command {
	var opts statestore.ReceiveOptions
	var complete bool
	cmd := &cobra.Command{
		Use:   "receive NAME",
		Short: "Lease messages, and print them with their receipts",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.IntVarP(&opts.Max, "max", "n", 1, "the most messages to receive")
	flags.Var((*duration)(&opts.Wait), "wait", "how long to wait for a message, up to 1m")
	addAsFlag(cmd, &opts.As)
	flags.BoolVar(&complete, "complete", false, "complete each message once it is printed")
	return remote(cmd, completeSubscription, func(c *call) error {
		subscription := c.args[0]
		messages, err := c.client.Receive(c.ctx, subscription, opts)
		if err != nil {
			return err
		}
		if err := c.printMessages(wire.AsLetters(messages), "RECEIPT"); err != nil {
			return err
		}
		if !complete {
			return nil
		}
		var settlements []statestore.Settlement
		for _, message := range messages {
			if message.Cause != nil { // Its value was not printed.
				c.notef("Not completed: %v", message.Cause)
				continue
			}
			settlement := statestore.Settlement{Receipt: message.Receipt, Action: statestore.Complete}
			settlements = append(settlements, settlement)
		}
		_, err = c.settle(subscription, settlements...)
		return err
	})
}

// settleCommand returns the command that settles one leased message with an action.
func settleCommand(name, short string, action statestore.SettleAction) *cobra.Command {
	settlement := statestore.Settlement{Action: action}
	cmd := &cobra.Command{
		Use:   name + " NAME RECEIPT",
		Short: short,
		Args:  cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	after := (*duration)(&settlement.After)
	switch action {
	case statestore.Abandon:
		flags.Var(after, "after", "how long to wait before the message is delivered again")
	case statestore.Extend:
		flags.Var(after, "after", "how long from now the lease ends (default the subscription's lease)")
	case statestore.MoveToDeadLetters:
		flags.StringVar(&settlement.Reason, "reason", "", "why the message cannot be handled")
	}
	return remote(cmd, completeSubscription, func(c *call) error {
		settlement.Receipt = c.args[1]
		results, err := c.settle(c.args[0], settlement)
		if err != nil {
			return err
		}
		for _, settled := range results {
			c.out.result(settled, func() { c.out.linef("%s: %s", settled.Topic, name) })
		}
		return nil
	})
}

// settle sends settlements to the server. It returns their results, or the first error among them.
func (c *call) settle(subscription string, settlements ...statestore.Settlement) ([]statestore.Settled, error) {
	items, err := c.client.Settle(c.ctx, subscription, settlements)
	if err != nil {
		return nil, err
	}
	var results []statestore.Settled
	for _, item := range items {
		if item.Err != nil {
			return nil, item.Err
		}
		results = append(results, item.Value)
	}
	return results, nil
}

func republishCommand() *cobra.Command {
	var producer avroenv.Producer
	cmd := &cobra.Command{
		Use:   "republish NAME RECEIPT TOPIC",
		Short: "Put a leased message's value into another topic",
		Args:  cobra.ExactArgs(3),
	}
	cmd.Flags().StringVar(&producer.ID, "producer", "", "the producer's `id`")
	return remote(cmd, completeSubscription, func(c *call) error {
		subscription, receipt := c.args[0], c.args[1]
		topic, err := topicpath.Parse(c.args[2])
		if err != nil {
			return err
		}
		result, err := c.client.Republish(c.ctx, subscription, receipt, topic, producer)
		if err != nil {
			return err
		}
		c.out.result(result, func() {
			c.out.linef("%s: %s, revision %d", result.Topic, result.Outcome, result.Revision)
		})
		return nil
	})
}

// printMessages prints leased messages or dead letters. The last column has the receipt of a
// leased message, or the reason of a dead letter. The error is nil only once all is written,
// so that no message is completed before it has been printed.
func (c *call) printMessages(letters []statestore.DeadLetter, lastHeading string) error {
	messages, err := wire.MessagesOf(letters, c.entryJSON)
	if err != nil {
		return err
	}
	printTable(c.out, messages, []any{"TOPIC", "DELIVERIES", "VALUE", lastHeading}, func(m wire.Message) []any {
		value := "(" + cmp.Or(m.Removal, string(m.Kind)) + ")"
		if m.Entry != nil {
			value = c.out.abbreviate(valueJSON(m.Entry))
		}
		return []any{m.Topic, m.DeliveryCount, value, cmp.Or(m.Receipt, m.Reason)}
	})
	return c.out.flush()
}
