package caller

import (
	"context"

	"github.com/statestored/statestored/statestore"
)

// MigrateValues allows rewriting stored values in another major, whoever their producers are.
// A dry run needs it too, because it shows values whatever the read scopes.
var MigrateValues = admin

// Migrate is [statestore.Store.Migrate]. It needs [MigrateValues].
func (c *Caller) Migrate(ctx context.Context, opts statestore.MigrateOptions) (statestore.MigrateStep, error) {
	store, err := c.forWriting(ctx, MigrateValues)
	if err != nil {
		return statestore.MigrateStep{}, err
	}
	// The values that a step reads and those that it makes take no more than a page together.
	if err := c.reservePage(ctx, statestore.MaxPageEntries); err != nil {
		return statestore.MigrateStep{}, err
	}
	return store.Migrate(ctx, opts)
}
