// Package observe lets a store report on its work without knowing who listens.
// The server's metrics are the one listener.
package observe

import (
	"sync/atomic"
	"time"
)

// An Observer hears about a store's work. Its methods are called concurrently, and must be quick.
type Observer interface {
	// Committed reports how many operations one commit carried.
	Committed(operations int)
	// Fetched reports how many topics one read of storage asked for.
	Fetched(topics int)
	// Rejected reports a write that failed, with its error code. typ and definition are
	// those of the topic, or "" if it has none.
	Rejected(tenant, code, typ, definition string)
	// Delivered reports how long after its commit a change reached a watcher.
	Delivered(lag time.Duration)
	// Lost reports that storage no longer has something that it once acknowledged.
	Lost(what Loss)
	// Damaged reports that a read or a write has met a topic's damaged data.
	Damaged(tenant string)
}

// A Loss is the kind of data that storage has lost.
type Loss string

// The kinds of loss.
const (
	Values   Loss = "values"
	Registry Loss = "registry"
)

// A Slot holds a store's Observer, which may be set while the store is running.
// The zero Slot holds an Observer that does nothing.
type Slot struct {
	observer atomic.Pointer[Observer]
}

// Set replaces the Observer.
func (s *Slot) Set(o Observer) { s.observer.Store(&o) }

// Get returns the Observer. It never returns nil.
func (s *Slot) Get() Observer {
	if o := s.observer.Load(); o != nil {
		return *o
	}
	return nobody{}
}

type nobody struct{}

func (nobody) Committed(int)              {}
func (nobody) Fetched(int)                {}
func (nobody) Rejected(_, _, _, _ string) {}
func (nobody) Delivered(time.Duration)    {}
func (nobody) Lost(Loss)                  {}
func (nobody) Damaged(string)             {}
