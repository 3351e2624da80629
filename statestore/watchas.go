package statestore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// Why a resolvingWatch stops following the change log.
var (
	errWatcherLeft        = errors.New("the watcher has stopped")
	errConversionsChanged = errors.New("a conversion that the watch uses has changed")
)

// A resolvingWatch is a watch with WatchOptions.As.
//
// Its watcher holds values that conversions gave. So when one of those conversions changes, the
// watch sends EventReset and starts again. Its cursors name the conversions too, so a watcher
// that was away during the change is reset when it resumes.
type resolvingWatch struct {
	store *Store
	opts  WatchOptions
	yield func(Event) bool
	inRun bool // whether the last event had More set

	// These are set anew each time that the watch starts.
	used    usedConversions
	checked tenant.Rules // the latest registry in which used is known to be unchanged
}

// run returns nil if the watcher has stopped, and otherwise why the watch has ended.
func (w *resolvingWatch) run(ctx context.Context) error {
	for {
		err := w.follow(ctx)
		if errors.Is(err, errConversionsChanged) {
			w.opts.Cursor = ""
			err = w.send(Event{Kind: EventReset})
		}
		if errors.Is(err, errWatcherLeft) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// follow sends events for as long as the conversions stay the same. It always returns an error.
func (w *resolvingWatch) follow(ctx context.Context) error {
	resolver, err := w.store.As(ctx, w.opts.As)
	if err != nil {
		return err
	}
	resolver.outlastsOutages = true
	if err := resolver.refresh(ctx); err != nil {
		return err
	}
	w.checked = w.store.tenant.Rules.Current()
	w.used = usedConversions{resolver: resolver, match: w.store.tenant.Query(w.opts.Match).Pattern()}
	w.used.changedAt = w.used.lastChange(w.checked)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go w.used.stopAtChange(ctx, w.store.tenant, stop)

	var failure error
	err = w.store.watchFeed(ctx, w.opts, w.used.String(), func(event Event) bool {
		failure = w.relay(ctx, event)
		return failure == nil
	})
	if errors.Is(failure, errWatcherLeft) {
		return failure
	}
	return cmp.Or(context.Cause(ctx), failure, err)
}

// relay sends one event of the feed, with its value resolved.
func (w *resolvingWatch) relay(ctx context.Context, event Event) error {
	if event.Kind == EventPut {
		if err := w.resolve(ctx, &event); err != nil {
			return err
		}
	}
	// This comes after the value was converted, so that no result of a changed conversion precedes the reset.
	if current := w.store.tenant.Rules.Current(); current != w.checked {
		if w.used.haveChanged(current) {
			return errConversionsChanged
		}
		w.checked = current
	}
	return w.send(event)
}

// resolve rewrites a put's value, or turns the event into an EventUnreadable.
func (w *resolvingWatch) resolve(ctx context.Context, event *Event) error {
	// Watchers share the stored value, but each gets its own copy of the result.
	sendHeartbeat := func() error { return w.send(Event{Kind: EventHeartbeat, More: w.inRun}) }
	if err := budget.ClaimOf(ctx).AwaitValue(ctx, len(event.Entry.Envelope.Payload), sendHeartbeat); err != nil {
		return err
	}
	err := w.used.resolver.Resolve(ctx, &event.Entry)
	if err == nil || isStoreFault(err) {
		return err
	}
	*event = Event{Kind: EventUnreadable, Entry: withoutValue(&event.Entry), Cause: err, More: event.More}
	return nil
}

func (w *resolvingWatch) send(event Event) error {
	w.inRun = event.More
	if !w.yield(event) {
		return errWatcherLeft
	}
	return nil
}

// usedConversions stands for the conversions that a watch may run, as they were when it started.
type usedConversions struct {
	resolver  *Resolver
	match     topicpath.Pattern
	changedAt int64 // what lastChange gave then
}

// lastChange returns the sequence of the registry's last event that changed one of the conversions, or 0.
func (u usedConversions) lastChange(registry tenant.Rules) int64 {
	watched := registry.NewestMinors(u.match)
	return registry.ConversionsChangedAt(func(typ string, major int) bool {
		isOfType := func(schema *schemareg.Schema) bool { return schema.Type() == typ }
		return u.resolver.mayConvertTo(typ, major) && slices.ContainsFunc(watched, isOfType)
	})
}

func (u usedConversions) haveChanged(registry tenant.Rules) bool {
	return u.lastChange(registry) != u.changedAt
}

// stopAtChange calls stop when one of the conversions changes, so that an idle watch is reset at once too.
func (u usedConversions) stopAtChange(ctx context.Context, t *tenant.Tenant, stop context.CancelCauseFunc) {
	for {
		registry := t.Rules.Current()
		if u.haveChanged(registry) {
			stop(errConversionsChanged)
			return
		}
		select {
		case <-registry.Superseded():
		case <-ctx.Done():
			return
		}
	}
}

// String returns what the watch's cursors say of the conversions. It is "" if there have never been any.
func (u usedConversions) String() string {
	if u.changedAt == 0 {
		return ""
	}
	return strconv.FormatInt(u.changedAt, 10)
}
