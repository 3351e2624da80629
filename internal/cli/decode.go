package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/filekind"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/framing"
	"github.com/statestored/statestored/statestore"
)

func decodeCommand() *cobra.Command {
	var writerFingerprint string
	cmd := &cobra.Command{
		Use:   "decode [FILE]",
		Short: "Turn a binary envelope, a single-object message or a Confluent frame into JSON",
		Long: "Turn a binary envelope, a single-object message or a Confluent frame into JSON, " +
			"by the schema that its fingerprint or its id names.\n\n" +
			"It also takes a record as 'redis-cli --raw hget' prints it.",
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&writerFingerprint, "fingerprint", "",
		"the writer schema of a message that is bare Avro binary")
	return remote(cmd, nil, func(c *call) error {
		input, err := readInput(cmd, argOr(c.args, 0, stdioPath))
		if err != nil {
			return err
		}
		if avroenv.IsConfluent(input) && writerFingerprint == "" {
			return c.printFrame(input)
		}
		entry, err := parseMessage(input, writerFingerprint)
		if err != nil {
			return withFileKind(err, input, filekind.Message, filekind.Values)
		}
		if entry.Envelope.Topic.IsValid() {
			return c.printEntry(&entry)
		}
		return c.printValue(&entry)
	})
}

// printFrame prints the value in a Confluent frame.
func (c *call) printFrame(frame []byte) error {
	var entry statestore.Entry
	if err := framing.Open(c.ctx, c.client, frame, &entry.Envelope); err != nil {
		return fmt.Errorf("%w\nThe input starts with 00, so it was read as a Confluent frame. "+
			"If it is bare Avro binary, give --fingerprint", err)
	}
	return c.printValue(&entry)
}

// parseMessage returns as much of an entry as the input holds:
//
//	a stored record           the revision and the envelope
//	an envelope               the envelope
//	a single-object message   the fingerprint and the payload
//
// If writerFingerprint is not empty, the input is a bare payload of the schema with that fingerprint.
func parseMessage(input []byte, writerFingerprint string) (entry statestore.Entry, err error) {
	envelope := &entry.Envelope
	if writerFingerprint != "" {
		envelope.Payload = input
		envelope.Fingerprint, err = fingerprint.Parse(writerFingerprint)
		return entry, err
	}
	record, err := storage.ParseRecord(input)
	if err == nil && record.Revision > 0 {
		entry.Revision = record.Revision
		input = withoutAddedNewline(record.Body)
	}
	envelope.Fingerprint, envelope.Payload, err = avroenv.ParseSingleObject(input)
	if envelope.Fingerprint == avroenv.SchemaFingerprint() { // An envelope is a single-object message too.
		err = envelope.UnmarshalBinary(input)
	}
	return entry, err
}

// withoutAddedNewline drops the line break that redis-cli prints after a record. An envelope's
// own last byte can be a line break too, so a body that is a valid envelope stays as it is.
func withoutAddedNewline(body []byte) []byte {
	if new(avroenv.Envelope).UnmarshalBinary(body) == nil {
		return body
	}
	return bytes.TrimSuffix(body, []byte("\n"))
}
