package cli

import (
	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type getFlags struct {
	asVersion  string
	at         timeFlag
	wholeEntry bool
}

func getCommand() *cobra.Command {
	var f getFlags
	cmd := &cobra.Command{
		Use:   "get TOPIC",
		Short: "Print a topic's value",
		Example: "  statestored get Site.berlin.Sensor.7.Battery\n" +
			"  statestored get Site.berlin.Sensor.7.Battery --entry --as 1.1\n" +
			"  statestored get Site.berlin.Sensor.7.Battery --at 24h",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	addAsFlag(cmd, &f.asVersion)
	flags.Var(&f.at, "at", "print the value that the topic held at this time"+timeHelp)
	flags.BoolVarP(&f.wholeEntry, "entry", "e", false, "print the envelope and the revision too, as --json does")
	return remote(cmd, completeTopic, f.run)
}

// addAsFlag adds --as, which makes the server resolve or convert each value.
func addAsFlag(cmd *cobra.Command, as *string) {
	cmd.Flags().StringVar(as, "as", "", "the `version` to read values as, such as 1.2, or 1 for that major's newest")
}

func (f *getFlags) run(c *call) error {
	topic, err := topicpath.Parse(c.args[0])
	if err != nil {
		return err
	}
	var entry statestore.Entry
	if f.at.text != "" {
		entry, err = c.client.GetAt(c.ctx, topic, f.at.Time, f.asVersion)
	} else {
		entry, err = c.client.GetAs(c.ctx, topic, f.asVersion)
	}
	if err != nil {
		return err
	}
	if f.wholeEntry {
		return c.printEntry(&entry)
	}
	return c.printValue(&entry)
}
