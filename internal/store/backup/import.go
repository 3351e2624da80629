package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// An Importer reads one export into the tenants that it names.
type Importer struct {
	// Open returns a tenant and its queues, and creates the tenant if there is none.
	Open func(ctx context.Context, name string) (*tenant.Tenant, *queue.Manager, error)
	// Tenant, Match and Overwrite may be zero. statestore.ImportOptions describes them.
	Tenant    string
	Match     topicpath.Pattern
	Overwrite bool
	// Progress, if not nil, is called after each batch of values.
	Progress func(ImportReport)
	// Report counts the values so far, also after an error.
	Report ImportReport

	// begun has the import of each tenant so far.
	begun []unfinishedImport
}

// An ImportReport has the fields of statestore.ImportReport, and converts to one.
type ImportReport struct {
	Restored  int64
	Skipped   int64
	Unmatched int64
}

// Import reads an export to its end. After an error, what it has written stays.
func (im *Importer) Import(ctx context.Context, r io.Reader) error {
	var current section = beforeFirstTenant{}
	for line, err := range exportfile.Read(r) {
		if err != nil {
			return err
		}
		switch {
		case line.StoreFormat != 0:
			err = line.CheckStoreFormat()
		case line.Tenant != "":
			current, err = im.nextTenant(ctx, current, line)
		default:
			err = current.add(ctx, line)
		}
		if err != nil {
			return err
		}
	}
	if err := current.flush(ctx); err != nil {
		return err
	}
	if im.Tenant != "" && len(im.begun) == 0 {
		return errcode.InvalidRequest.Errorf("the export has no tenant %s", errcode.Quote(im.Tenant))
	}
	// No tenant's import ends before the whole file is read, because a second run starts at the top.
	for _, begun := range im.begun {
		if err := begun.end(ctx); err != nil {
			return err
		}
	}
	return nil
}

// matches reports whether the import is to restore a topic.
func (im *Importer) matches(topic topicpath.Topic) bool {
	return !im.Match.IsValid() || im.Match.Match(topic)
}

// A section takes the lines of an export up to the next tenant.
type section interface {
	add(ctx context.Context, line exportfile.Line) error
	// flush writes what add has collected.
	flush(ctx context.Context) error
}

var errUnknownLine = errors.New("it is neither a tenant, nor anything of one")

// beforeFirstTenant is the section that must have no lines.
type beforeFirstTenant struct{}

func (beforeFirstTenant) add(_ context.Context, line exportfile.Line) error {
	return line.Fault(errUnknownLine)
}

func (beforeFirstTenant) flush(context.Context) error { return nil }

// An otherTenant is the section of a tenant that is not to be imported. It only counts the values.
type otherTenant struct{ report *ImportReport }

func (o otherTenant) add(_ context.Context, line exportfile.Line) error {
	if line.Envelope != nil {
		o.report.Unmatched++
	}
	return nil
}

func (otherTenant) flush(context.Context) error { return nil }

// nextTenant finishes the previous section, and begins that of the tenant which a line names.
func (im *Importer) nextTenant(ctx context.Context, previous section, line exportfile.Line) (section, error) {
	if err := previous.flush(ctx); err != nil {
		return nil, err
	}
	if im.Tenant != "" && line.Tenant != im.Tenant {
		return otherTenant{report: &im.Report}, nil
	}
	t, queues, err := im.Open(ctx, line.Tenant)
	if err != nil {
		return nil, line.Fault(err)
	}
	unfinished := newUnfinishedImport(t, line.ExportedAt, im.Match)
	im.begun = append(im.begun, unfinished)
	return &tenantImport{
		Importer:       im,
		tenant:         t,
		queues:         queues,
		unfinished:     unfinished,
		values:         newValueBatch(t),
		restoredQueues: map[string]bool{},
		seededQueues:   map[string]bool{},
	}, nil
}

// A tenantImport is the part of an import that belongs to one tenant. It collects events,
// values, histories and backlog topics into batches, and flush writes them in that order.
type tenantImport struct {
	*Importer
	tenant     *tenant.Tenant
	queues     *queue.Manager
	unfinished unfinishedImport

	events         [][]byte // all of the tenant's events so far
	importedEvents int      // how many of them the registry has been given
	values         valueBatch
	history        historyBatch
	backlog        backlogBatch

	// restoredQueues has the queue IDs of the subscriptions that this import added, in this run or
	// an earlier one. Their backlogs come from the export. For any other queue, a restored value is a change.
	restoredQueues map[string]bool
	// seededQueues are the restoredQueues that were also given the store's own values.
	// For them, a restored value is a change if it replaces a stored value.
	seededQueues map[string]bool
}

func (ti *tenantImport) add(ctx context.Context, line exportfile.Line) error {
	switch {
	case line.Subscription != "":
		return ti.addToQueue(ctx, line)
	case line.History != nil:
		return ti.addToHistory(ctx, line)
	case line.Event != nil:
		ti.events = append(ti.events, line.Event)
		return nil
	case line.Envelope != nil:
		return ti.addValue(ctx, line)
	}
	return line.Fault(errUnknownLine)
}

func (ti *tenantImport) flush(ctx context.Context) error {
	if err := ti.flushEvents(ctx); err != nil {
		return err
	}
	if err := ti.flushValues(ctx); err != nil {
		return err
	}
	if err := ti.history.flush(ctx, ti.tenant); err != nil {
		return err
	}
	return ti.flushBacklog(ctx)
}

func (ti *tenantImport) flushEvents(ctx context.Context) error {
	if ti.importedEvents == len(ti.events) {
		return nil
	}
	imported, err := ti.unfinished.importRegistry(ctx, ti.events)
	if err != nil {
		return fmt.Errorf("the registry of the tenant %s: %w", ti.tenant.Name, err)
	}
	added, err := ti.unfinished.addedQueues(ctx)
	if err != nil {
		return err
	}
	for _, sub := range imported {
		if !slices.Contains(added, sub.ID) {
			continue
		}
		ti.restoredQueues[sub.ID] = true
		if sub.GetsOwnValues {
			ti.seededQueues[sub.ID] = true
		}
		// A start must end now. Later, it would queue the export's values too.
		if err := ti.queues.Start(ctx, sub.Subscription); err != nil {
			return err
		}
	}
	ti.importedEvents = len(ti.events)
	return nil
}
