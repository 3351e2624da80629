package schemareg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

// A State is where a definition is in its life. Values stay readable in each.
type State string

// The states, in order. A deprecated definition can also become active again.
const (
	StateDraft      State = "draft" // refuses writes
	StateActive     State = "active"
	StateDeprecated State = "deprecated" // takes writes until its SunsetAt
	StateRetired    State = "retired"    // refuses writes, for good
)

const defaultDeprecationWindow = 90 * day

var (
	nextStates = map[State][]State{
		StateDraft: {StateActive}, StateActive: {StateDeprecated}, StateDeprecated: {StateActive, StateRetired}, StateRetired: nil,
	}
	eventOfState = map[State]EventKind{StateActive: TopicActivated, StateDeprecated: TopicDeprecated, StateRetired: TopicRetired}
)

// check lets the empty state pass.
func (s State) check() error {
	if _, known := nextStates[s]; !known && s != "" {
		return errcode.InvalidRequest.Errorf("the state must be draft, active, deprecated or retired, not %s", errcode.Quote(string(s)))
	}
	return nil
}

// A StateChange moves a definition on.
type StateChange struct {
	State State `json:"state"`
	// DeprecationWindow, if not 0, replaces the definition's.
	DeprecationWindow Duration `json:"deprecation_window,omitempty"`
}

// SetState moves a definition to its next state. It is safe to repeat.
func (r *Registry) SetState(ctx context.Context, name string, change StateChange) (Definition, error) {
	if change.State == "" {
		return Definition{}, errcode.InvalidRequest.Errorf("the state is missing")
	}
	after, err := r.change(ctx, false, func(d *draft) error {
		def, err := d.definitionNamed(name)
		if err != nil {
			return err
		}
		def.State, def.DeprecationWindow = change.State, cmp.Or(change.DeprecationWindow, def.DeprecationWindow)
		return d.define(def)
	})
	if err != nil {
		return Definition{}, err
	}
	return after.definitionNamed(name)
}

// follow sets the state and times of a definition that replaces old, which is
// zero for a new one.
func (d *Definition) follow(old Definition, now time.Time) error {
	d.State = cmp.Or(d.State, old.State, StateActive)
	if old.State != "" && d.State != old.State && !slices.Contains(nextStates[old.State], d.State) {
		return errcode.DefinitionConflict.Errorf("the definition %s is %s and cannot become %s; the order is draft, active, deprecated, retired, "+
			"and only a deprecation can be taken back", d.Name, old.State, d.State)
	}
	switch d.State {
	case StateDeprecated:
		d.DeprecatedAt = cmp.Or(old.DeprecatedAt, now)
		d.SunsetAt = d.DeprecatedAt.Add(time.Duration(cmp.Or(d.DeprecationWindow, defaultDeprecationWindow)))
		if d.DeprecationWindow != old.DeprecationWindow && !d.SunsetAt.After(now) {
			return errcode.DefinitionConflict.Errorf("the definition %s was deprecated at %s, so that window has ended; to retire it now, set its state",
				d.Name, d.DeprecatedAt.Format(time.RFC3339))
		}
	case StateRetired:
		if d.DeprecatedAt, d.SunsetAt = old.DeprecatedAt, old.SunsetAt; d.SunsetAt.After(now) {
			d.SunsetAt = now
		}
	}
	return nil
}

// isDue reports whether its window has ended, though no event says so yet.
func (d *definition) isDue() bool {
	return d.State == StateDeprecated && !time.Now().Before(d.SunsetAt)
}

func (d *definition) currentState() State {
	if d.isDue() {
		return StateRetired
	}
	return d.State
}

func (d *definition) describe() Definition {
	described := d.clone()
	described.State = d.currentState()
	return described
}

func (d *draft) retireDue() error {
	for _, name := range slices.Sorted(maps.Keys(d.definitions)) {
		if def := d.definitions[name]; def.isDue() {
			if err := d.define(def.describe()); err != nil {
				return err
			}
		}
	}
	return nil
}
