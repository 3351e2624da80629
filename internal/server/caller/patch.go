package caller

import (
	"context"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/statestore"
)

// Patch is [statestore.Store.Patch]. It needs [WriteValues], and gets its producer as a put does.
// The store reserves memory for the value that it reads.
func (c *Caller) Patch(ctx context.Context, patch statestore.Patch) (statestore.Result, error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return statestore.Result{}, err
	}
	result, err := store.Patch(budget.WithClaim(ctx, c.answerClaim()), patch)
	if !patch.DryRun {
		c.noteRefusal(patch.Envelope.Topic, err)
	}
	return result, err
}
