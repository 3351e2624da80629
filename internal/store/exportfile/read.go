package exportfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"time"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// maxLineSize is above the base64 of the largest envelope, and of the largest event.
const maxLineSize = 16 << 20

var errCutOff = errcode.InvalidRequest.Errorf("the export is cut off: it lacks its last line")

// Read yields the lines between an export's header and its last line. It ends with an error
// if the export is not exactly what was written, which it may find out only at the end.
// A byte order mark, UTF-16, CRLF and blank lines make no difference, as a shell may add them.
func Read(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		in := reader{lines: bufio.NewScanner(jsontext.NewReader(r)), checksum: sha256.New()}
		in.lines.Buffer(nil, maxLineSize)
		if err := in.readHeader(); err != nil {
			yield(Line{}, err)
			return
		}
		if err := in.readContent(func(line Line) bool { return yield(line, nil) }); err != nil {
			yield(Line{}, err)
		}
	}
}

// Check reads a whole export as an import would, and returns how many values it has.
func Check(r io.Reader) (values int64, err error) {
	for line, err := range Read(r) {
		if err != nil {
			return values, err
		}
		if err := line.CheckStoreFormat(); err != nil {
			return values, err
		}
		if line.Envelope != nil {
			values++
		}
	}
	return values, nil
}

type reader struct {
	lines      *bufio.Scanner
	number     int       // of the line that was read last
	checksum   hash.Hash // of the header and the content so far
	exportedAt time.Time // from the header
}

// next returns the text of the next line that is not blank, or nil at the end of the input.
func (r *reader) next() ([]byte, error) {
	for r.lines.Scan() {
		r.number++
		if text := bytes.TrimSpace(r.lines.Bytes()); len(text) > 0 {
			return text, nil
		}
	}
	if err := r.lines.Err(); err != nil {
		return nil, fmt.Errorf("reading the export: %w", err)
	}
	return nil, nil
}

// require is next, where the export may not end yet.
func (r *reader) require() ([]byte, error) {
	text, err := r.next()
	if err == nil && text == nil {
		return nil, errCutOff
	}
	return text, err
}

func (r *reader) readHeader() error {
	text, err := r.require()
	if err != nil {
		return err
	}
	header := Line{Number: r.number}
	err = json.Unmarshal(text, &header)
	switch {
	case header.Layout > layoutVersion: // even if a newer layout has changed another field's type
		return errcode.InvalidRequest.Errorf(
			"the export has layout %d, but this build reads only layout %d; upgrade statestored",
			header.Layout, layoutVersion)
	case header.Layout < 1:
		return errcode.InvalidRequest.Errorf(
			"this is not a file from 'statestored export'; if it is compressed, unpack it first")
	case err != nil:
		return header.Fault(err)
	}
	r.checksum.Write(text)
	r.exportedAt = header.CreatedAt
	return nil
}

// readContent yields each line up to the last, and then checks the last.
func (r *reader) readContent(yield func(Line) bool) error {
	for {
		text, err := r.require()
		if err != nil {
			return err
		}
		line := Line{Number: r.number, ExportedAt: r.exportedAt}
		if err := json.Unmarshal(text, &line); err != nil {
			return r.explainBadJSON(line, err)
		}
		if line.SHA256 != "" {
			return r.checkEnd(line)
		}
		r.checksum.Write(text)
		if !yield(line) {
			return nil
		}
	}
}

// explainBadJSON takes bad JSON at the very end of the input for a line that was cut off.
func (r *reader) explainBadJSON(line Line, err error) error {
	if isLast := !r.lines.Scan() && r.lines.Err() == nil; isLast {
		return errCutOff
	}
	return line.Fault(err)
}

func (r *reader) checkEnd(last Line) error {
	if last.SHA256 != hexSum(r.checksum) {
		return errcode.InvalidRequest.Errorf("the export has been damaged or edited: its checksum does not match")
	}
	extra, err := r.next()
	if extra != nil {
		return Line{Number: r.number}.Fault(errors.New("it follows the last line"))
	}
	return err
}
