package backup

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// An unfinishedImport is what storage remembers of a tenant's import until the import has ended.
//
// An import treats the subscriptions that it finds in the store differently from those that it adds. A
// second run finds both in the store. So before it adds any, the first run stores a note with the IDs
// of the queues that it found, and every later run goes by that note.
type unfinishedImport struct {
	tenant *tenant.Tenant
	id     string
	// notes has the note of every unfinished import of the tenant, by ID. Each is the word
	// "found" and then queue IDs, with spaces between them.
	notes map[string]string
}

// beginImport begins an import, or takes up the unfinished one of the same export and pattern.
func beginImport(
	ctx context.Context, t *tenant.Tenant, exportedAt time.Time, match topicpath.Pattern,
) (unfinishedImport, error) {
	if err := t.Partitions[0].AlignRegistry(ctx); err != nil {
		return unfinishedImport{}, err
	}
	note := []string{"found"}
	for _, sub := range t.Rules.Current().Subscriptions() {
		note = append(note, sub.ID)
	}
	id := strings.TrimSpace(exportedAt.Format(time.RFC3339Nano) + " " + match.String())
	notes, err := t.Engine.BeginImport(ctx, id, strings.Join(note, " "))
	return unfinishedImport{tenant: t, id: id, notes: notes}, err
}

func (u unfinishedImport) end(ctx context.Context) error { return u.tenant.Engine.EndImport(ctx, u.id) }

// foundQueue reports whether the store had a queue before the first run of this import.
func (u unfinishedImport) foundQueue(queueID string) bool { return namesQueue(u.notes[u.id], queueID) }

// isUpToDate reports whether a queue has been given every value that it is owed. That is not
// certain of a queue that any unfinished import may have added.
func (u unfinishedImport) isUpToDate(queueID string) bool {
	for _, note := range u.notes {
		if !namesQueue(note, queueID) {
			return false
		}
	}
	return true
}

func namesQueue(note, queueID string) bool {
	_, queueIDs, _ := strings.Cut(note, " ")
	return slices.Contains(strings.Fields(queueIDs), queueID)
}
