package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

func topicCommand() *cobra.Command {
	return group("topic", "Manage topic definitions",
		topicListCommand(),
		topicShowCommand(),
		topicResolveCommand(),
		topicDefineCommand(),
		topicRemoveCommand(),
		topicStateCommand("activate", "Let a draft or deprecated definition take writes", schemareg.StateActive),
		topicStateCommand("deprecate", "Announce that a definition will retire", schemareg.StateDeprecated),
		topicStateCommand("retire", "Stop a deprecated definition from taking writes, for good",
			schemareg.StateRetired))
}

func topicListCommand() *cobra.Command {
	var filter schemareg.DefinitionFilter
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List definitions",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Producer, "producer", "", "only definitions that let this producer write")
	flags.StringVar(&filter.Consumer, "consumer", "", "only definitions with this consumer")
	flags.StringVar(&filter.Type, "type", "", "only definitions of this type")
	flags.StringVar((*string)(&filter.State), "state", "", "only definitions in this state")
	return remote(cmd, nil, func(c *call) error {
		definitions, err := c.client.Registry().Definitions(c.ctx, filter)
		if err != nil {
			return err
		}
		headings := []any{"NAME", "PATTERN", "TYPE", "PRODUCER", "STATE", "CONSUMERS"}
		printTable(c.out, definitions, headings, func(def schemareg.Definition) []any {
			producers := describeProducers(def.Producer, def.Producers)
			return []any{def.Name, def.Pattern, def.Type, producers, def.State, describeConsumers(def.Consumers)}
		})
		return nil
	})
}

func topicShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Print a definition",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeDefinition, func(c *call) error {
		def, err := c.client.Registry().Definition(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		c.printDefinition(def)
		return nil
	})
}

func topicResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve TOPIC",
		Short: "Find a topic's definition, producer and newest version",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeTopic, func(c *call) error {
		topic, err := topicpath.Parse(c.args[0])
		if err != nil {
			return err
		}
		resolution, err := c.client.Registry().Resolve(c.ctx, topic)
		if err != nil {
			return err
		}
		c.out.result(resolution, func() {
			c.out.row("DEFINITION", "STATE", "TYPE", "VERSION", "PRODUCER")
			c.out.row(resolution.Definition.Name, resolution.State,
				resolution.Type, resolution.Version, describeProducers(resolution.Producer, resolution.Producers))
		})
		return nil
	})
}

func topicDefineCommand() *cobra.Command {
	var def schemareg.Definition
	var producers, consumers []string
	cmd := &cobra.Command{
		Use:   "define NAME PATTERN",
		Short: "Register a definition, or replace it whole",
		Example: "  statestored topic define batteries 'Site.*.Sensor.*.Battery' " +
			"--producer 'sensor-{Sensor}' --consumer billing=1,2",
		Args: cobra.ExactArgs(2),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&producers, "producer", nil,
		"the `id` of a producer that may write each topic, or '*' for anyone; repeat the flag for more")
	flags.StringVar(&def.Type, "type", "", "what the topics hold (default the pattern's last segment)")
	flags.StringArrayVar(&consumers, "consumer", nil,
		"a consumer and the majors that it reads, as `id=1,2`; repeat the flag for more")
	flags.Var((*duration)(&def.TTL), "ttl", "the TTL of values that are written without one")
	flags.Var((*duration)(&def.DedupWindow), "dedup-window",
		"how long a message id is remembered, in place of the server's setting")
	flags.StringArrayVar(&def.Rules, "rule", nil,
		"a `condition` that each put must meet, such as 'value.percent <= 100'; repeat the flag for more")
	flags.IntVar(&def.History, "history", 0, "how many changes of each topic to keep, up to 10000")
	flags.Var((*duration)(&def.HistoryFor), "history-for", "how long to keep a change after the next has replaced it")
	flags.StringVar(&def.Description, "description", "", "what the topics are for")
	flags.StringVar((*string)(&def.State), "state", "", "the definition's state, such as draft (default active)")
	require(cmd, "producer")
	return remote(cmd, completeDefinition, func(c *call) error {
		for _, text := range consumers {
			consumer, err := parseConsumer(text)
			if err != nil {
				return err
			}
			def.Consumers = append(def.Consumers, consumer)
		}
		pattern, err := topicpath.ParsePattern(c.args[1])
		if err != nil {
			return err
		}
		def.Name = c.args[0]
		def.Pattern = pattern
		if len(producers) == 1 && producers[0] != anyProducer {
			def.Producer = producers[0] // Older servers know only this field.
		} else {
			def.Producers = producers
		}
		report, err := c.client.Registry().DefineWithReport(c.ctx, def)
		if err != nil {
			return err
		}
		c.printDefinition(report.Definition)
		c.printWarnings(report.Name, report.Warnings)
		return nil
	})
}

// parseConsumer reads a --consumer such as billing=1,2. The id may itself hold "=".
// The server checks the id and the majors, and so refuses the empty id of a text without "=".
func parseConsumer(text string) (schemareg.Consumer, error) {
	var consumer schemareg.Consumer
	majors := text
	if i := strings.LastIndexByte(text, '='); i >= 0 {
		consumer.ID = text[:i]
		majors = text[i+1:]
	}
	for digits := range strings.SplitSeq(majors, ",") {
		major, err := strconv.Atoi(digits)
		if err != nil {
			return schemareg.Consumer{}, usageErrorf("write a consumer as billing=1,2, not %q", text)
		}
		consumer.Majors = append(consumer.Majors, major)
	}
	return consumer, nil
}

// topicStateCommand returns 'topic activate', 'topic deprecate' or 'topic retire', which give a definition that state.
func topicStateCommand(name, short string, state schemareg.State) *cobra.Command {
	change := schemareg.StateChange{State: state}
	cmd := &cobra.Command{
		Use:   name + " NAME",
		Short: short,
		Args:  cobra.ExactArgs(1),
	}
	if state == schemareg.StateDeprecated {
		cmd.Flags().Var((*duration)(&change.DeprecationWindow), "window",
			"how long until the definition retires (default 90d)")
	}
	return remote(cmd, completeDefinition, func(c *call) error {
		def, err := c.client.Registry().SetState(c.ctx, c.args[0], change)
		if err != nil {
			return err
		}
		c.printDefinition(def)
		return nil
	})
}

func topicRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a draft or retired definition",
		Args:  cobra.ExactArgs(1),
	}
	return remote(cmd, completeDefinition, func(c *call) error {
		return c.client.Registry().RemoveDefinition(c.ctx, c.args[0])
	})
}

// printDefinition prints a line for each field of a definition that is set.
func (c *call) printDefinition(def schemareg.Definition) {
	printField := func(name, value string) {
		if value != "" {
			c.out.row(name, value)
		}
	}
	c.out.result(def, func() {
		printField("name", def.Name)
		printField("pattern", def.Pattern.String())
		printField("type", def.Type)
		printField("producer", describeProducers(def.Producer, def.Producers))
		printField("consumers", describeConsumers(def.Consumers))
		printField("state", string(def.State))
		printField("sunset", formatTime(def.SunsetAt))
		printField("ttl", (*duration)(&def.TTL).String())
		printField("dedup window", (*duration)(&def.DedupWindow).String())
		for _, rule := range def.Rules {
			printField("rule", rule)
		}
		if def.History > 0 {
			printField("history", plural(def.History, "change"))
		}
		printField("history for", (*duration)(&def.HistoryFor).String())
		printField("description", def.Description)
	})
}

// anyProducer, as the only entry of a list of producers, lets anyone write.
const anyProducer = "*"

// describeProducers shows the one producer or the list of producers that a definition has.
func describeProducers(producer string, producers []string) string {
	switch {
	case producer == anyProducer:
		return `only the id "*"`
	case producer != "":
		return producer
	case len(producers) == 1 && producers[0] == anyProducer:
		return "* (anyone)"
	}
	return strings.Join(producers, ", ")
}

// describeConsumers lists consumers with the majors that they read, as in "billing[1 2], web[1]".
func describeConsumers(consumers []schemareg.Consumer) string {
	var texts []string
	for _, consumer := range consumers {
		texts = append(texts, fmt.Sprintf("%s%v", consumer.ID, consumer.Majors))
	}
	return strings.Join(texts, ", ")
}
