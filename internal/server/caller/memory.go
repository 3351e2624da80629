package caller

import (
	"bytes"
	"context"
	"io"

	"github.com/statestored/statestored/internal/budget"
)

// DefaultMaxMemory is the memory budget of a server that is not told otherwise, in bytes.
const DefaultMaxMemory = 512 << 20

// maxWaitingAnswer is the size of the largest answer that waits for room. An answer keeps its
// reservation while it waits, and larger ones would keep others from reading at all.
const maxWaitingAnswer = 2 << 20

// memory is what one request has of the server's budget.
type memory struct {
	account      budget.Account
	body, answer budget.Claim
}

// bodyClaim and answerClaim tie a claim to its account on use, because Begin returns the Caller by value.
func (c *Caller) bodyClaim() *budget.Claim {
	c.memory.body.Account = &c.memory.account
	return &c.memory.body
}

func (c *Caller) answerClaim() *budget.Claim {
	c.memory.answer.Account = &c.memory.account
	return &c.memory.answer
}

func (c *Caller) releaseMemory() {
	c.memory.body.Release()
	c.memory.answer.Release()
}

// reserve reserves memory for a read of storage, until the answer is held.
func (c *Caller) reserve(ctx context.Context, size int) error {
	return c.answerClaim().Reserve(ctx, size)
}

// ReadBody reads a request's body to its end, and holds it in the memory budget until End. It also reserves
// the memory to decode it. The error is budget.ErrFull, or that of body. The front end must limit the size of body.
//
// claimedSize is the length that the client announced, or -1. It is only a hint: bytes are
// charged as they arrive, because a client can announce any length and send nothing.
func (c *Caller) ReadBody(body io.Reader, claimedSize int64, client budget.Client) ([]byte, error) {
	c.setBusy(false) // The server is waiting for the client.
	data, err := readAll(&chargingReader{source: body, caller: c, client: client}, claimedSize)
	c.setBusy(true)
	if err == nil && len(data) > budget.SmallSize {
		err = c.reserve(context.Background(), budget.Cost(len(data))) // The wait is short.
	}
	if err != nil {
		c.releaseMemory()
		return nil, err
	}
	return data, nil
}

// readAll is io.ReadAll, with one allocation for a body that claims to be tiny.
func readAll(body io.Reader, claimedSize int64) ([]byte, error) {
	const tinySize = 8 << 10
	if claimedSize < 0 || claimedSize > tinySize {
		return io.ReadAll(body)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, claimedSize+bytes.MinRead))
	_, err := buffer.ReadFrom(body)
	return buffer.Bytes(), err
}

// HoldBody makes the request share its connection's allowance, and holds a body of size bytes that has been
// read already. Call it first. If it returns budget.ErrFull, drop the body and send that error.
func (c *Caller) HoldBody(shared *budget.Allowance, size int) error {
	c.memory.account.Allowance = shared
	return c.bodyClaim().Hold(size)
}

// HoldAnswer ends the request's reservation, and holds an answer of size bytes until End. Call it just
// before sending the answer. If it returns budget.ErrFull, drop the answer and send that error.
//
// It refuses only the answer to a request that has changed nothing, and only if the answer is
// large or the request's shared allowance is used up.
func (c *Caller) HoldAnswer(size int) error {
	isLarge := size > budget.SmallSize
	mayRefuse := !c.wrote && (isLarge || c.memory.account.Allowance != nil)
	var err error
	switch {
	case !mayRefuse:
		c.answerClaim().ForceHold(size)
	case isLarge && size <= maxWaitingAnswer:
		err = c.answerClaim().Grow(context.Background(), size) // The wait is short.
	default:
		err = c.answerClaim().Hold(size)
	}
	if err != nil {
		return err
	}
	if isLarge {
		c.setBusy(false) // The answer exceeds the socket's buffer, so the server will wait for the client.
	}
	return nil
}

// Stall notes that the server starts to wait for the client, which may be interrupted if it keeps memory from
// others. A front end calls it before each write that can block, and calls End on the result afterwards.
// It writes a large answer in pieces, so that a slow client does not look like one that has stopped.
func (c *Caller) Stall(client budget.Client) *budget.Stall { return c.memory.account.Stall(client) }

// A chargingReader holds what it reads in the memory budget, and fails when that is used up.
type chargingReader struct {
	source io.Reader
	caller *Caller
	client budget.Client
	size   int
}

func (r *chargingReader) Read(p []byte) (int, error) {
	stall := r.caller.Stall(r.client)
	n, err := r.source.Read(p)
	if interrupted := stall.End(); interrupted {
		return n, budget.ErrFull
	}
	r.size += n
	if err := r.caller.bodyClaim().Grow(context.Background(), r.size); err != nil {
		return n, err
	}
	return n, err
}
