package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/jsontext"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

const loadBatchLines, loadBatchBytes = 500, 4 << 20

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "load [FILE]", Short: "Store many values, from JSON Lines", Args: cobra.MaximumNArgs(1),
		Long: "Store many values, from a file or standard input. Each line is an entry, as 'list --json' prints it:\n\n" +
			`  {"topic": "Site.berlin.Sensor.7.Battery", "value": {"percent": 87}}` + "\n\n" +
			"A bad line is reported by its number, and the others are stored all the same.",
	}
	return remote(cmd, nil, func(c *call) error {
		in, release, err := openInput(cmd, cmp.Or(append(c.args, "-")...))
		if err != nil {
			return err
		}
		defer release()
		l := &loader{call: c, progress: newProgress(cmd.ErrOrStderr(), "Stored"), part: partRead(in)}
		err = l.read(bufio.NewReader(jsontext.NewReader(in)))
		l.progress.clear()
		c.result(l.count, func() { c.printf("Stored %s.", plural(l.count.Stored, "value")) })
		if err == nil && l.count.Failed > 0 {
			err = fmt.Errorf("%s failed", plural(l.count.Failed, "line"))
		}
		return err
	})
}

// partRead returns what tells how much of a file has been read, or -1 for a pipe.
func partRead(in io.Reader) func() float64 {
	return func() float64 {
		if file, ok := in.(*os.File); ok {
			at, seekErr := file.Seek(0, io.SeekCurrent)
			if info, err := file.Stat(); err == nil && seekErr == nil && info.Size() > 0 {
				return float64(at) / float64(info.Size())
			}
		}
		return -1
	}
}

type loader struct {
	*call
	progress *progress
	part     func() float64
	count    struct {
		Stored int64 `json:"stored"`
		Failed int64 `json:"failed"`
	}

	numbers []int
	ops     []statestore.BatchItem[statestore.Op]
	bytes   int
}

func (l *loader) read(lines *bufio.Reader) error {
	for number := 1; ; number++ {
		line, readErr := lines.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			if len(l.ops) == loadBatchLines || l.bytes+len(line) > loadBatchBytes {
				if err := l.send(); err != nil {
					return err
				}
			}
			l.numbers, l.ops, l.bytes = append(l.numbers, number), append(l.ops, parseLine(line)), l.bytes+len(line)
		}
		if errors.Is(readErr, io.EOF) {
			return l.send()
		} else if readErr != nil {
			return errors.Join(l.send(), fmt.Errorf("line %d: %w", number, readErr))
		}
	}
}

func parseLine(line []byte) (item statestore.BatchItem[statestore.Op]) {
	doc, err := jsontext.Parse(bytes.TrimRight(line, "\r\n"))
	switch item.Err = err; {
	case len(line) > statestore.MaxPageBytes:
		item.Err = errcode.TooLarge.Errorf("it is longer than %d bytes", statestore.MaxPageBytes)
	case err == nil:
		item.Value, item.Err = wire.OpFromJSON(doc)
	}
	return item
}

func (l *loader) send() error {
	if len(l.ops) == 0 {
		return nil
	}
	items, err := wire.Split(l.ops, func(ops []statestore.Op) ([]statestore.BatchItem[statestore.Result], error) {
		return l.ApplyBatch(l.ctx, ops)
	})
	if err != nil {
		return fmt.Errorf("from line %d on: %w", l.numbers[0], err)
	}
	for i, item := range items {
		if item.Err == nil {
			l.count.Stored++
			continue
		}
		l.count.Failed++
		l.progress.say("line %d: %s", l.numbers[i], safe(strings.ReplaceAll(item.Err.Error(), "line 1, column", "column")))
	}
	l.numbers, l.ops, l.bytes = nil, nil, 0
	l.progress.show(l.count.Stored, l.part())
	return nil
}
