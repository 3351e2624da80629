package backup

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// An unfinishedImport is a tenant's import, as storage remembers it until the import has ended.
//
// An import treats the subscriptions that it adds differently from all others, and a second run finds
// both kinds in the store. So before an import adds a queue, it stores a note with the queue's ID and its own.
type unfinishedImport struct {
	tenant *tenant.Tenant
	id     string // the same for every run with one export and one pattern
}

func newUnfinishedImport(t *tenant.Tenant, exportedAt time.Time, match topicpath.Pattern) unfinishedImport {
	id := strings.TrimSpace(exportedAt.Format(time.RFC3339Nano) + " " + match.String())
	return unfinishedImport{tenant: t, id: id}
}

// importRegistry gives the registry an export's events, and notes the queues that they add.
func (u unfinishedImport) importRegistry(ctx context.Context, events [][]byte) ([]rules.ImportedSubscription, error) {
	var noted []string
	imported, err := u.tenant.Rules.Import(ctx, events, func(queueIDs []string) error {
		noted = append(noted, queueIDs...)
		return u.tenant.Engine.SetImportOfQueues(ctx, u.id, queueIDs)
	})
	if err != nil && len(noted) > 0 && errcode.Of(err) != errcode.OutcomeUnknown {
		_ = u.forgetUnlessAdded(ctx, noted) // The note of a queue that does not exist only takes room.
	}
	return imported, err
}

// forgetUnlessAdded removes the notes of those of the queues that the registry does not have.
func (u unfinishedImport) forgetUnlessAdded(ctx context.Context, queueIDs []string) error {
	if err := u.tenant.Partitions[0].AlignRegistry(ctx); err != nil {
		return err
	}
	for _, sub := range u.tenant.Rules.Current().Subscriptions() {
		queueIDs = slices.DeleteFunc(queueIDs, func(id string) bool { return id == sub.ID })
	}
	return u.forget(ctx, queueIDs)
}

func (u unfinishedImport) forget(ctx context.Context, queueIDs []string) error {
	if len(queueIDs) == 0 {
		return nil
	}
	return u.tenant.Engine.SetImportOfQueues(ctx, "", queueIDs)
}

// addedQueues returns the IDs of the queues that this import has added, in this run or an earlier one.
func (u unfinishedImport) addedQueues(ctx context.Context) ([]string, error) {
	importOf, err := u.tenant.Engine.ImportedQueues(ctx)
	if err != nil {
		return nil, err
	}
	var added []string
	for queueID, importID := range importOf {
		if importID == u.id {
			added = append(added, queueID)
		}
	}
	return added, nil
}

// isUpToDate reports whether a queue has been given every value that it is owed. That is not
// certain of a queue that any unfinished import has added.
func (u unfinishedImport) isUpToDate(ctx context.Context, queueID string) (bool, error) {
	importOf, err := u.tenant.Engine.ImportedQueues(ctx)
	return importOf[queueID] == "", err
}

// end removes the import's notes, and those that abandoned imports have left of queues that are gone.
func (u unfinishedImport) end(ctx context.Context) error {
	importOf, err := u.tenant.Engine.ImportedQueues(ctx)
	if err != nil {
		return err
	}
	removed := u.tenant.Rules.Current().RemovedQueues()
	var done []string
	for queueID, importID := range importOf {
		if importID == u.id || slices.Contains(removed, queueID) {
			done = append(done, queueID)
		}
	}
	return u.forget(ctx, done)
}
