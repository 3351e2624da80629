package caller

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
)

// This file has what the front ends that speak HTTP share: how a body and an answer move within the memory budget.

// pieceSize is how much of an answer a client must read within budget.MaxStall, while memory is short.
const pieceSize = 128 << 10

// ReadHTTPBody is [Caller.ReadBody] for the body of r, which may have at most limit bytes. what names the body
// in error messages.
func ReadHTTPBody(
	c *Caller, client budget.Client, w http.ResponseWriter, r *http.Request, what string, limit int,
) ([]byte, error) {
	encoding := r.Header.Get("Content-Encoding")
	if encoding != "" && encoding != "identity" {
		return nil, errcode.UnsupportedFormat.Errorf(
			"Content-Encoding %s is not supported; send the body as it is", errcode.Quote(encoding))
	}
	if r.ContentLength > int64(limit) {
		return nil, bodyTooLarge(what, limit)
	}
	body, err := c.ReadBody(http.MaxBytesReader(w, r.Body, int64(limit)), r.ContentLength, client)
	if err == nil || errors.Is(err, budget.ErrFull) {
		return body, err
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, bodyTooLarge(what, limit)
	}
	return nil, errcode.InvalidRequest.Errorf("reading the %s: %w", what, err)
}

func bodyTooLarge(what string, limit int) error {
	return errcode.TooLarge.Errorf("the %s is larger than the limit of %d bytes", what, limit)
}

// ReserveToEncode reserves the memory to encode an answer whose texts have size bytes, until [Caller.HoldAnswer].
func ReserveToEncode(ctx context.Context, c *Caller, size int) error {
	return c.reserve(ctx, budget.Cost(size))
}

// WriteInPieces writes a part of an answer in the way that [Caller.Stall] asks for.
func WriteInPieces(c *Caller, client budget.Client, w io.Writer, data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		piece := data[written:min(written+pieceSize, len(data))]
		var n int
		stall := c.Stall(client)
		n, err = w.Write(piece)
		stall.End()
		written += n
	}
	return written, err
}

// InterruptHTTP fails the read of the body, or the write of the answer, that waits for the client.
// It sets a deadline, which leaves the other requests of an HTTP/2 connection alone.
func InterruptHTTP(w http.ResponseWriter, answerBegun bool) {
	control := http.NewResponseController(w)
	setDeadline := control.SetReadDeadline
	if answerBegun {
		setDeadline = control.SetWriteDeadline
	}
	_ = setDeadline(time.Now()) // It fails only for a writer that has no deadlines.
}
