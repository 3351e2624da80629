package schemareg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

// A Status says whether a major takes writes. Its values stay readable in each.
type Status string

// The statuses.
const (
	Active  Status = "active"
	Pending Status = "pending" // until every consumer of its type has acknowledged it
	Retired Status = "retired"
)

var statusAfter = map[EventKind]Status{MajorActivated: Active, MajorPending: Pending, MajorRetired: Retired}

// A Major is the versions of a type that resolve into each other.
type Major struct {
	Type            string    `json:"type"`
	Major           int       `json:"major"`
	Status          Status    `json:"status"`
	StatusChangedAt time.Time `json:"status_changed_at"`
	// ReadBy are the type's consumers that can read it. Those of retired
	// definitions do not count.
	ReadBy []string `json:"read_by,omitempty"`
	// WaitingFor are the others, while it is Pending.
	WaitingFor []string `json:"waiting_for,omitempty"`
}

type majorState struct {
	status Status
	since  time.Time
}

func (t typeState) withStatus(major int, status Status, at time.Time) typeState {
	majors := map[int]majorState{}
	maps.Copy(majors, t.majors)
	majors[major] = majorState{status, at}
	t.majors = majors
	return t
}

// consumers returns, in order, the ids of a type's consumers that pass a test in
// any definition.
func (s *state) consumers(typ string, test func(Consumer) bool) (ids []string) {
	for _, def := range s.definitions {
		if def.Type != typ || def.State == StateRetired {
			continue
		}
		for _, c := range def.Consumers {
			if test(c) {
				ids = append(ids, c.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s *state) unready(typ string, major int) []string {
	return s.consumers(typ, func(c Consumer) bool { return !slices.Contains(c.Majors, major) })
}

func (s *state) describeMajor(typ string, major int) Major {
	m, unready := s.types[typ].majors[major], s.unready(typ, major)
	described := Major{Type: typ, Major: major, Status: m.status, StatusChangedAt: m.since}
	described.ReadBy = s.consumers(typ, func(c Consumer) bool { _, lacks := slices.BinarySearch(unready, c.ID); return !lacks })
	if m.status == Pending {
		described.WaitingFor = unready
	}
	return described
}

func (s *state) setReads(typ, consumer string, major int, reads bool) {
	for name, def := range s.definitions {
		if def.Type == typ && def.State != StateRetired && def.consumer(consumer) != nil {
			changed := &definition{def.clone(), def.producer}
			c := changed.consumer(consumer)
			if c.Majors = slices.DeleteFunc(c.Majors, func(m int) bool { return m == major }); reads {
				c.Majors = slices.Sorted(slices.Values(append(c.Majors, major)))
			}
			s.definitions[name] = changed
		}
	}
}

// settleMajors makes the plan's new majors wait for their consumers, and
// activates those that have nobody left to wait for.
func (d *draft) settleMajors() error {
	for _, name := range slices.Sorted(maps.Keys(d.types)) {
		for _, major := range slices.Sorted(maps.Keys(d.types[name].majors)) {
			e := Event{Type: name, Major: major}
			switch status := d.types[name].majors[major].status; {
			case status == Pending && d.unready(name, major) == nil:
				e.Kind = MajorActivated
			case status == Active && d.started[joinName(name, major)] && d.unready(name, major) != nil:
				e.Kind = MajorPending
			default:
				continue
			}
			if err := d.emit(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// changeMajor is change for a plan about one major. It gives that the start of its events.
func (r *Registry) changeMajor(ctx context.Context, typ string, major int, plan func(*draft, Event) error) (Major, error) {
	after, err := r.change(ctx, false, func(d *draft) error {
		t, err := d.typeNamed(typ)
		if err != nil {
			return err
		}
		if _, known := t.majors[major]; !known {
			return errcode.SchemaNotFound.Errorf("%s has no major %d, only %s", t.name, major, t.versionList())
		}
		typ = t.name
		return plan(d, Event{Type: typ, Major: major})
	})
	if err != nil {
		return Major{}, err
	}
	return after.describeMajor(typ, major), nil
}

// Acknowledge records that a consumer can read a major, in each definition of the
// type that lists it. The last acknowledgement activates a pending major.
func (r *Registry) Acknowledge(ctx context.Context, typ string, major int, consumer string) (Major, error) {
	return r.changeMajor(ctx, typ, major, func(d *draft, e Event) error {
		if err := d.checkConsumer(e.Type, consumer); err != nil || !slices.Contains(d.unready(e.Type, major), consumer) {
			return err
		}
		e.Kind, e.Consumer = Acknowledged, consumer
		return d.emit(e)
	})
}

// Withdraw takes an acknowledgement back, as when a consumer is rolled back. An
// active major then is pending again.
func (r *Registry) Withdraw(ctx context.Context, typ string, major int, consumer string) (Major, error) {
	return r.changeMajor(ctx, typ, major, func(d *draft, e Event) error {
		reads := func(c Consumer) bool { return c.ID == consumer && slices.Contains(c.Majors, major) }
		if err := d.checkConsumer(e.Type, consumer); err != nil || d.consumers(e.Type, reads) == nil {
			return err
		}
		if d.consumers(e.Type, func(c Consumer) bool { return reads(c) && len(c.Majors) == 1 }) != nil {
			return errcode.InUse.Errorf("%s is the only major that %s reads; acknowledge another first, or remove the consumer from its definitions",
				joinName(e.Type, major), errcode.Quote(consumer))
		}
		withdrawn := e
		withdrawn.Kind, withdrawn.Consumer, e.Kind = AcknowledgementWithdrawn, consumer, MajorPending
		if err := d.emit(withdrawn); err != nil || d.types[e.Type].majors[major].status != Active {
			return err
		}
		return d.emit(e)
	})
}

func (s *state) checkConsumer(typ, id string) error {
	if s.consumers(typ, func(c Consumer) bool { return c.ID == id }) == nil {
		return errcode.DefinitionNotFound.Errorf("no topic definition of %s has the consumer %s", typ, errcode.Quote(id))
	}
	return nil
}

// A StatusChange retires or reactivates a major.
type StatusChange struct {
	Status Status `json:"status"` // Retired or Active
	// Force retires a major that is in use, or activates one that consumers have
	// not acknowledged.
	Force bool `json:"force,omitempty"`
}

// SetStatus retires a major, which is ErrInUse while a value is stored in it or a
// consumer reads no other that is active. Or it reactivates one, which is pending
// if a consumer cannot read it.
func (r *Registry) SetStatus(ctx context.Context, typ string, major int, change StatusChange) (Major, error) {
	switch change.Status {
	case Retired:
		return r.retire(ctx, typ, major, change.Force)
	case Active:
		return r.changeMajor(ctx, typ, major, func(d *draft, e Event) error {
			status, unready := d.types[e.Type].majors[major].status, d.unready(e.Type, major) != nil
			switch e.Kind, e.Forced = MajorActivated, unready && change.Force; {
			case status == Active:
				return nil
			case status == Pending && !e.Forced:
				return d.checkActive(e.Type, major, "; to activate it without them, use force")
			case unready && !e.Forced:
				e.Kind = MajorPending
			}
			return d.emit(e)
		})
	}
	return Major{}, errcode.InvalidRequest.Errorf(`the status must be "retired" or "active", not %s`, errcode.Quote(string(change.Status)))
}

func (r *Registry) retire(ctx context.Context, typ string, major int, force bool) (Major, error) {
	var was Status
	retired, err := r.changeMajor(ctx, typ, major, func(d *draft, e Event) error {
		t := d.types[e.Type]
		if was = t.majors[major].status; was == Retired {
			return nil
		}
		e.Kind, e.Forced = MajorRetired, force
		if force {
			return d.emit(e)
		}
		if stranded := d.consumers(t.name, func(c Consumer) bool {
			return slices.Contains(c.Majors, major) && !slices.ContainsFunc(c.Majors, func(m int) bool { return m != major && t.majors[m].status == Active })
		}); stranded != nil {
			return errcode.InUse.Errorf("%s is needed by %s, for want of another active major; acknowledge one, or use force", joinName(t.name, major), quoteAll(stranded))
		}
		if err := r.checkUnused(ctx, d.state, t.name, major); err != nil {
			return err
		}
		return d.emit(e)
	})
	if err != nil || force || was != Active {
		return retired, err
	}
	// No write can follow the event, but one may have come between it and the count.
	inUse := r.checkUnused(ctx, r.log.state.Load(), retired.Type, major)
	if errcode.Of(inUse) == errcode.InUse {
		if _, err = r.As(ownActor).SetStatus(ctx, typ, major, StatusChange{Active, true}); err == nil {
			return Major{}, inUse
		}
	}
	if inUse != nil {
		return Major{}, errcode.OutcomeUnknown.Errorf("%s is retired, but a value may just have been stored in it; see its usage: %v", joinName(retired.Type, major), inUse)
	}
	return retired, nil
}

// checkActive refuses a major that takes no writes. advice ends the message.
func (s *state) checkActive(typ string, major int, advice string) error {
	switch m := s.types[typ].majors[major]; m.status {
	case Pending:
		waiting := s.unready(typ, major)
		return &NotActiveError{fmt.Sprintf("%s is pending until it is acknowledged by %s%s", joinName(typ, major), quoteAll(waiting), advice), waiting}
	case Retired:
		return &NotActiveError{Detail: fmt.Sprintf("%s was retired at %s, and takes no writes%s", joinName(typ, major), m.since.Format(time.RFC3339), advice)}
	}
	return nil
}

// quoteAll keeps a long list short.
func quoteAll(ids []string) string {
	const most = 10
	var quoted []string
	for _, id := range ids[:min(len(ids), most)] {
		quoted = append(quoted, errcode.Quote(id))
	}
	if len(ids) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(ids)-most))
	}
	return strings.Join(quoted, ", ")
}
