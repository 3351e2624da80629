package exportfile

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"time"
)

const writeBufferSize = 64 << 10

// A Writer writes one export.
type Writer struct {
	out      *bufio.Writer
	checksum hash.Hash
}

// NewWriter starts an export with its header.
func NewWriter(w io.Writer) *Writer {
	writer := &Writer{out: bufio.NewWriterSize(w, writeBufferSize), checksum: sha256.New()}
	header := Line{Layout: layoutVersion, CreatedAt: time.Now().UTC().Truncate(time.Microsecond)}
	_ = writer.Write(header) // It only goes into the buffer, so it cannot fail.
	return writer
}

// Write adds a line.
func (w *Writer) Write(line Line) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	w.checksum.Write(text)
	_, err = w.out.Write(append(text, '\n'))
	return err
}

// Close writes the last line and flushes. An export without that line counts as cut off.
func (w *Writer) Close() error {
	if err := w.Write(Line{SHA256: hexSum(w.checksum)}); err != nil {
		return err
	}
	return w.out.Flush()
}

func hexSum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)) }
