package statestore

import (
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/observe"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// Observe has every tenant tell of its work, and returns a function that counts
// their definitions. It is for the server alone, and may change in any release.
func (s *Store) Observe(o observe.Observer) (definitions func() map[schemareg.State]int) {
	s.all.observer.Store(&o)
	return func() map[schemareg.State]int {
		counts := map[schemareg.State]int{}
		for t := range s.all.each {
			for state, n := range t.gate.Rules().States() {
				counts[state] += n
			}
		}
		return counts
	}
}

func (all *tenants) tell(what func(observe.Observer)) {
	if o := all.observer.Load(); o != nil {
		what(*o)
	}
}

func (t *tenant) tellRejected(topic topicpath.Topic, err error) {
	t.all.tell(func(o observe.Observer) {
		terms := t.gate.Rules().For(topic)
		typ, definition := terms.Names()
		o.Rejected(t.name, errcode.Of(err).Name, typ, definition)
	})
}
