package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/avro/filekind"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// putFlags are the flags of put, most of which patch has too.
type putFlags struct {
	op         statestore.Op // the parts of the write that flags set
	file       string
	format     choice
	dryRun     bool
	ifRevision revisionFlag
}

func putCommand() *cobra.Command {
	var f putFlags
	cmd := &cobra.Command{
		Use:   "put TOPIC [JSON]",
		Short: "Store a value, from the argument, a file or standard input",
		Example: "  statestored put Site.berlin.Sensor.7.Battery '{\"percent\": 87}'\n" +
			"  statestored put Site.berlin.Info --file info.json\n" +
			"  statestored put Site.berlin.Info --format confluent --file record.bin",
		Args: cobra.RangeArgs(1, 2),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.op.Version, "version", "",
		"the version to write the value in, such as 1.2, or a major such as 2")
	addValueFormatFlag(cmd, &f.format)
	f.add(cmd)
	flags.BoolVar(&f.op.KeepExpiry, "keep-expiry", false, "expire when the value that is replaced would have")
	return remote(cmd, completeTopic, func(c *call) error {
		if f.dryRun {
			return f.write(c, c.client.Validate)
		}
		return f.write(c, c.client.Apply)
	})
}

// add adds the flags that mean the same to put and to patch.
func (f *putFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	envelope := &f.op.Envelope
	flags.StringVarP(&f.file, "file", "f", stdioPath, "the `file` that has the value, if no argument does")
	flags.Var((*duration)(&envelope.TTL), "ttl", "how long until the value expires")
	flags.StringVar(&envelope.Producer.ID, "producer", "", "the producer's `id`")
	flags.StringVar(&envelope.MessageID, "message-id", "", "an `id` that makes the write safe to repeat")
	flags.StringVar(&envelope.SessionID, "session-id", "", "the session's `id`")
	flags.StringToStringVar(&envelope.Attributes, "attribute", nil, "a `name=value` for the envelope")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the write, and store nothing")
	f.ifRevision.add(cmd)
}

// write gathers an Op from the arguments and the flags, passes it to apply, and prints the result.
func (f *putFlags) write(c *call, apply func(context.Context, statestore.Op) (statestore.Result, error)) error {
	topic, err := topicpath.Parse(c.args[0])
	if err != nil {
		return err
	}
	value, err := f.readValue(c)
	if err != nil {
		return err
	}
	op := f.op
	op.Envelope.Topic = topic
	op.If = f.ifRevision.condition()
	if f.format.value == wire.Confluent.Name {
		op.Confluent = value
	} else {
		op.JSON = value
	}

	result, err := apply(c.ctx, op)
	isBadValue := errors.Is(err, statestore.ErrInvalidPayload) || errors.Is(err, statestore.ErrTooLarge)
	if isBadValue && op.JSON != nil {
		return withFileKind(err, value, filekind.Values)
	}
	if err != nil {
		return err
	}
	c.out.result(result, func() {
		c.out.linef("%s: %s as %s, revision %d", result.Topic, result.Outcome, result.Version, result.Revision)
	})
	if !result.SunsetAt.IsZero() {
		c.notef("The topic is deprecated, and takes writes until %s.", formatTime(result.SunsetAt))
	}
	return nil
}

// readValue returns the JSON to store. The second argument is either the JSON itself or @FILE.
// Without that argument, the JSON comes from --file, which is standard input by default.
func (f *putFlags) readValue(c *call) ([]byte, error) {
	arg := argOr(c.args, 1, stdioPath)
	if arg == stdioPath {
		return readInput(c.cmd, f.file)
	}
	if c.cmd.Flags().Changed("file") {
		return nil, usageErrorf("give the value as an argument or with --file, not both")
	}
	if path, isFile := strings.CutPrefix(arg, "@"); isFile {
		return readInput(c.cmd, cmp.Or(path, stdioPath))
	}
	return []byte(arg), nil
}
