package typed

import (
	"context"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/client/internal/onestep"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// A settlement is what one handler has to tell the store.
type settlement struct {
	statestore.Settlement
	wantsNext bool // The handler is free for another message.
}

// settled is the outcome of a settlement.
type settled struct {
	err  error
	next *statestore.Message // nil unless the handler wanted a message, and one was ready
}

// settle sends one settlement, together with any others that are ready, and returns its own outcome.
func (w *worker[T]) settle(s settlement) settled {
	outcome, err := w.settlements.Do(context.Background(), s, 1)
	if err != nil {
		return settled{err: err}
	}
	return outcome
}

// extend is settle for a handler that is still running.
func (w *worker[T]) extend(s statestore.Settlement) error {
	return w.settle(settlement{Settlement: s}).err
}

// sendSettlements settles a batch, and deals out the messages that came with the answer.
func (w *worker[T]) sendSettlements(ctx context.Context, batch []settlement) ([]settled, error) {
	call := wire.SettleCall{Subscription: w.subscription, Settlements: make([]statestore.Settlement, len(batch))}
	call.As = w.reader.knownMajors()
	for i, s := range batch {
		call.Settlements[i] = s.Settlement
		if s.wantsNext {
			call.Receive++
		}
	}
	answer, err := settleAndReceive(ctx, w.reader.backend, call)
	if err != nil {
		return nil, err
	}
	outcomes := make([]settled, len(batch))
	messages := answer.Messages
	for i, s := range batch {
		outcomes[i].err = answer.Results[i].Err
		if s.wantsNext && len(messages) > 0 {
			outcomes[i].next = &messages[0]
			messages = messages[1:]
		}
	}
	return outcomes, nil
}

// settleAndReceive saves a client a trip to the server. Any other backend only settles.
func settleAndReceive(ctx context.Context, backend Backend, call wire.SettleCall) (wire.SettleAnswer, error) {
	if c, isClient := backend.(*client.Client); isClient {
		return onestep.SettleAndReceive(ctx, c, call)
	}
	results, err := backend.Settle(ctx, call.Subscription, call.Settlements)
	return wire.SettleAnswer{Results: results}, err
}
