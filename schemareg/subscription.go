package schemareg

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A Subscription hands each changed topic under a pattern to a pool of workers.
// A store or a client makes and works one.
type Subscription struct {
	// Name is 1 to 260 ASCII letters, digits, _ and single inner -.
	Name    string            `json:"name"`
	Pattern topicpath.Pattern `json:"pattern"`
	// Lease is how long a worker has a message to itself, up to a day; 30 seconds if 0.
	Lease Duration `json:"lease,omitempty"`
	// MaxDeliveries is how often a message is tried before it is a dead letter; 10 if 0.
	MaxDeliveries int `json:"max_deliveries,omitempty"`
	// Start is FromCurrent if empty.
	Start Start `json:"start,omitempty"`
}

// A Start says what a new subscription begins with.
type Start string

// The starts.
const (
	FromCurrent Start = "current" // each value that is stored
	FromNow     Start = "now"     // only the changes to come
)

// MaxLease bounds a lease, an extension of it, and the delay of a retry.
const MaxLease = 24 * time.Hour

// maxSubscriptions bounds what one write can cost.
const maxSubscriptions = 100

var validSubscription = regexp.MustCompile(`^[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*$`)

func (s Subscription) normalize() (Subscription, error) {
	s.Lease, s.MaxDeliveries, s.Start = cmp.Or(s.Lease, Duration(30*time.Second)), cmp.Or(s.MaxDeliveries, 10), cmp.Or(s.Start, FromCurrent)
	switch {
	case len(s.Name) > 260 || !validSubscription.MatchString(s.Name):
		return s, errcode.InvalidRequest.Errorf("the name %s must be 1 to 260 ASCII letters, digits, _ and single inner -", errcode.Quote(s.Name))
	case !s.Pattern.IsValid():
		return s, errcode.InvalidRequest.Errorf("a subscription needs a pattern, such as Site.*.Sensor.*.Reading")
	case s.MaxDeliveries < 1 || s.MaxDeliveries > maxNumber:
		return s, errcode.InvalidRequest.Errorf("max_deliveries must be from 1 to %d, not %d", maxNumber, s.MaxDeliveries)
	case s.Start != FromCurrent && s.Start != FromNow:
		return s, errcode.InvalidRequest.Errorf(`start must be "current" or "now", not %s`, errcode.Quote(string(s.Start)))
	}
	return s, s.Lease.check("lease", Duration(MaxLease))
}

// A Subscribed is a subscription as its store uses it. It is for package statestore alone.
type Subscribed struct {
	Subscription
	ID string // new each time that its name is taken
	// Starting says that its current values are yet to be queued.
	Starting bool
}

// Queue returns what an engine needs of it.
func (s Subscribed) Queue() storage.Queue {
	return storage.Queue{ID: s.ID, Lease: time.Duration(s.Lease), MaxDeliveries: s.MaxDeliveries}
}

func (s *state) applySubscription(r record) {
	switch name := r.Subscription.Name; r.Kind {
	case SubscriptionRemoved:
		delete(s.subscriptions, name)
		s.removedQueues = append(slices.Clip(s.removedQueues), r.Queue)
	default:
		starting := r.Kind == SubscriptionCreated && r.Subscription.Start == FromCurrent || r.Kind == SubscriptionChanged && s.subscriptions[name].Starting
		s.subscriptions[name] = Subscribed{r.Subscription, r.Queue, starting}
	}
}

func (d *draft) emitAbout(kind EventKind, s Subscribed) error {
	return d.emitRecord(record{Event: Event{Kind: kind, Subscription: s.Subscription}, Queue: s.ID})
}

// As returns the gate with another actor in its events.
func (g Gate) As(actor string) Gate { return Gate{g.registry.As(actor)} }

// Subscribe records a subscription, or another lease or count for one.
func (g Gate) Subscribe(ctx context.Context, s Subscription) (created bool, err error) {
	if s, err = s.normalize(); err != nil {
		return false, err
	}
	_, err = g.registry.change(ctx, false, func(d *draft) error {
		old, exists := d.subscriptions[s.Name]
		if created = !exists; exists {
			s.Start = old.Start
		}
		switch {
		case !exists && len(d.subscriptions) >= maxSubscriptions:
			return errcode.SubscriptionConflict.Errorf("a tenant can have %d subscriptions; remove one first", maxSubscriptions)
		case !exists:
			return d.emitAbout(SubscriptionCreated, Subscribed{Subscription: s, ID: rand.Text()[:10]})
		case old.Pattern != s.Pattern:
			return errcode.SubscriptionConflict.Errorf("the subscription %s has the pattern %s, which cannot change; remove it first, or take another name", s.Name, old.Pattern)
		case old.Subscription == s:
			return nil
		}
		return d.emitAbout(SubscriptionChanged, Subscribed{Subscription: s, ID: old.ID})
	})
	return created, err
}

// Started records that a subscription has its current values.
func (g Gate) Started(ctx context.Context, s Subscribed) error {
	_, err := g.registry.change(ctx, false, func(d *draft) error {
		if now := d.subscriptions[s.Name]; now.ID == s.ID && now.Starting {
			return d.emitAbout(SubscriptionStarted, now)
		}
		return nil
	})
	return err
}

// Unsubscribe records that a subscription is removed.
func (g Gate) Unsubscribe(ctx context.Context, name string) error {
	_, err := g.registry.change(ctx, false, func(d *draft) error {
		s, err := Rules{d.state}.Subscription(name)
		if err != nil {
			return err
		}
		return d.emitAbout(SubscriptionRemoved, s)
	})
	return err
}

// Subscription returns one by its name.
func (r Rules) Subscription(name string) (Subscribed, error) {
	s, ok := r.state.subscriptions[name]
	if !ok {
		return s, errcode.SubscriptionNotFound.Errorf("no subscription is called %s", errcode.Quote(name))
	}
	return s, nil
}

// Subscriptions returns all, in order of name.
func (r Rules) Subscriptions() []Subscribed {
	return slices.SortedFunc(maps.Values(r.state.subscriptions), func(a, b Subscribed) int { return strings.Compare(a.Name, b.Name) })
}

// RemovedQueues returns the IDs of all that were removed.
func (r Rules) RemovedQueues() []string { return r.state.removedQueues }

// Queues returns the IDs of those that match a topic.
func (r Rules) Queues(topic topicpath.Topic) []string {
	if len(r.state.subscriptions) == 0 {
		return nil
	}
	return r.state.queues.AppendMatches(nil, topic)
}
