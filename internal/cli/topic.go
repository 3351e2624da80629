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
	return group("topic", "Manage topic definitions", topicList(), topicShow(), topicResolve(), topicDefine(), topicRemove(),
		topicMove("activate", "Let a draft or deprecated definition take writes", schemareg.StateActive),
		topicMove("deprecate", "Announce that a definition will retire", schemareg.StateDeprecated),
		topicMove("retire", "Stop a deprecated definition from taking writes, for good", schemareg.StateRetired))
}

func consumersOf(def schemareg.Definition) string {
	var all []string
	for _, c := range def.Consumers {
		all = append(all, fmt.Sprint(c.ID, c.Majors))
	}
	return strings.Join(all, ", ")
}

func (c *call) printDefinition(def schemareg.Definition, err error) error {
	if err != nil {
		return err
	}
	c.result(def, func() {
		for _, row := range [][2]string{
			{"name", def.Name}, {"pattern", def.Pattern.String()}, {"type", def.Type}, {"producer", def.Producer}, {"consumers", consumersOf(def)},
			{"state", string(def.State)}, {"sunset", clock(def.SunsetAt)}, {"ttl", (*duration)(&def.TTL).String()},
			{"dedup window", (*duration)(&def.DedupWindow).String()}, {"description", def.Description},
		} {
			if row[1] != "" {
				c.row(row[0], row[1])
			}
		}
	})
	return nil
}

func topicList() *cobra.Command {
	var filter schemareg.DefinitionFilter
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List definitions", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&filter.Producer, "producer", "", "only those of a producer")
	cmd.Flags().StringVar(&filter.Consumer, "consumer", "", "only those of a consumer")
	cmd.Flags().StringVar(&filter.Type, "type", "", "only those of a type")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only those in a state")
	return remote(cmd, nil, func(c *call) error {
		found, err := c.Registry().Definitions(c.ctx, filter)
		listing(c.output, found, "NAME, PATTERN, TYPE, PRODUCER, STATE, CONSUMERS", func(d schemareg.Definition) []any {
			return []any{d.Name, d.Pattern, d.Type, d.Producer, d.State, consumersOf(d)}
		})
		return err
	})
}

func topicShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Print a definition", Args: cobra.ExactArgs(1)}
	return remote(cmd, completeDefinition, func(c *call) error { return c.printDefinition(c.Registry().Definition(c.ctx, c.args[0])) })
}

func topicResolve() *cobra.Command {
	cmd := &cobra.Command{Use: "resolve TOPIC", Short: "Find a topic's definition, producer and newest version", Args: cobra.ExactArgs(1)}
	return remote(cmd, completeTopic, func(c *call) error {
		topic, err := topicpath.Parse(c.args[0])
		if err != nil {
			return err
		}
		r, err := c.Registry().Resolve(c.ctx, topic)
		if err == nil {
			listing(c.output, []schemareg.Resolution{r}, "DEFINITION, STATE, TYPE, VERSION, PRODUCER", func(r schemareg.Resolution) []any {
				return []any{r.Definition.Name, r.State, r.Type, r.Version, r.Producer}
			})
		}
		return err
	})
}

func topicDefine() *cobra.Command {
	var def schemareg.Definition
	var consumers []string
	cmd := &cobra.Command{
		Use: "define NAME PATTERN", Short: "Register a definition, or replace it whole", Args: cobra.ExactArgs(2),
		Example: "  statestored topic define batteries 'Site.*.Sensor.*.Battery' --producer 'sensor-{Sensor}' --consumer billing=1,2",
	}
	flags := cmd.Flags()
	flags.StringVar(&def.Producer, "producer", "", "the only writer of each topic")
	flags.StringVar(&def.Type, "type", "", "what the topics hold (default the pattern's last segment)")
	flags.StringArrayVar(&consumers, "consumer", nil, "a consumer and the majors that it reads, as `id=1,2`; repeat it for more")
	flags.Var((*duration)(&def.TTL), "ttl", "that of a value which has none")
	flags.Var((*duration)(&def.DedupWindow), "dedup-window", "in place of the server's")
	flags.StringVar(&def.Description, "description", "", "what the topics are for")
	flags.StringVar((*string)(&def.State), "state", "", "such as draft (default active)")
	require(cmd, "producer")
	return remote(cmd, completeDefinition, func(c *call) (err error) {
		for _, text := range consumers {
			at := strings.LastIndexByte(text, '=')
			consumer := schemareg.Consumer{ID: text[:max(at, 0)]}
			for digits := range strings.SplitSeq(text[at+1:], ",") {
				major, err := strconv.Atoi(digits)
				if consumer.Majors = append(consumer.Majors, major); err != nil {
					return usageErrorf("write a consumer as billing=1,2, not %q", text)
				}
			}
			def.Consumers = append(def.Consumers, consumer)
		}
		if def.Pattern, err = topicpath.ParsePattern(c.args[1]); err == nil {
			def.Name = c.args[0]
			def, _, err = c.Registry().Define(c.ctx, def)
		}
		return c.printDefinition(def, err)
	})
}

func topicMove(name, short string, state schemareg.State) *cobra.Command {
	change := schemareg.StateChange{State: state}
	cmd := &cobra.Command{Use: name + " NAME", Short: short, Args: cobra.ExactArgs(1)}
	if state == schemareg.StateDeprecated {
		cmd.Flags().Var((*duration)(&change.DeprecationWindow), "window", "how long until it retires (default 90d)")
	}
	return remote(cmd, completeDefinition, func(c *call) error { return c.printDefinition(c.Registry().SetState(c.ctx, c.args[0], change)) })
}

func topicRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a draft or retired definition", Args: cobra.ExactArgs(1)}
	return remote(cmd, completeDefinition, func(c *call) error { return c.Registry().RemoveDefinition(c.ctx, c.args[0]) })
}
