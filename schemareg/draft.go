package schemareg

import (
	"encoding/json"
	"time"
)

// A draft is a state with events that are not yet in the log.
type draft struct {
	*state
	now   time.Time
	actor string
	// planned is where the plan's events start, after those that time has brought.
	planned int
	started map[string]bool // the names of the majors that the plan has added
}

func newDraft(base *state) *draft {
	return &draft{state: base.clone(), now: time.Now().UTC().Truncate(time.Millisecond), started: map[string]bool{}}
}

// carryOut adds the events that are due, those of a plan, and their consequences.
func (d *draft) carryOut(actor string, plan func(*draft) error) error {
	d.actor = ownActor
	if err := d.retireDue(); err != nil {
		return err
	}
	if err := d.settleMajors(); err != nil {
		return err
	}
	d.actor, d.planned = actor, len(d.events)
	if err := plan(d); err != nil {
		return err
	}
	return d.settleMajors()
}

func (d *draft) emit(e Event) error { return d.emitRecord(record{Event: e}) }

func (d *draft) emitRecord(r record) error {
	r.At, r.Actor = d.now, d.actor
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return d.apply(text)
}

func (d *draft) configure(typ string, change Config) error {
	if config := d.types[typ].config; config.with(change) == config {
		return nil
	}
	return d.emit(Event{Kind: TypeConfigured, Type: typ, Compatibility: change.Compatibility, DefaultMajor: change.DefaultMajor})
}
