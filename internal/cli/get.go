package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type getFlags struct {
	asVersion  string
	at         timeFlag
	wholeEntry bool
	format     choice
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
	addValueFormatFlag(cmd, &f.format)
	return remote(cmd, completeTopic, f.run)
}

// addAsFlag adds --as, which makes the server resolve or convert each value.
func addAsFlag(cmd *cobra.Command, as *string) {
	cmd.Flags().StringVar(as, "as", "", "the `version` to read values as, such as 1.2, or 1 for that major's newest")
}

// addValueFormatFlag adds the --format of put and get.
func addValueFormatFlag(cmd *cobra.Command, format *choice) {
	*format = choice{wire.JSON.Name, []string{wire.JSON.Name, wire.Confluent.Name}}
	cmd.Flags().Var(format, "format", "the value's format; confluent is the byte 00, the schema's id and Avro binary")
}

func (f *getFlags) run(c *call) error {
	isFramed := f.format.value == wire.Confluent.Name
	if isFramed && (f.wholeEntry || c.out.asJSON) {
		return usageErrorf("--format confluent prints only the value, so it does not go with --entry or --json")
	}
	if isFramed && isTerminal(c.out.w) {
		return usageErrorf("--format confluent prints binary data; send it to a file or a pipe")
	}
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
	switch {
	case isFramed:
		return c.writeFrame(&entry.Envelope)
	case f.wholeEntry:
		return c.printEntry(&entry)
	}
	return c.printValue(&entry)
}

// writeFrame writes an envelope's payload to standard output, as a Confluent frame.
func (c *call) writeFrame(env *avroenv.Envelope) error {
	if !env.DataRef.IsZero() {
		return fmt.Errorf("the value of %s is kept elsewhere, behind a data_ref; read it with --entry", env.Topic)
	}
	id, err := c.client.SchemaID(c.ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	_, err = c.out.w.Write(avroenv.AppendConfluent(nil, id, env.Payload))
	return err
}
