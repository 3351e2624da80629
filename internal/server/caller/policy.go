package caller

import (
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// restrict returns a view of store that asks the credential's Grant about every topic, pattern
// and subscription. The methods in this file are the Grant's answers. A nil credential stands
// for a caller of a server without authentication.
func restrict(store *statestore.Store, credential *Credential) *statestore.Store {
	var policy access.Policy = access.Anonymous
	if credential != nil {
		policy = &credential.Grant
	}
	return store.Restrict(policy) //nolint:staticcheck // It is deprecated for all but the server.
}

// Actor returns the identity, which the registry's events record as the author of a change.
func (g *Grant) Actor() string { return g.Identity }

// CheckRead refuses a topic outside the read scopes.
func (g *Grant) CheckRead(topic topicpath.Topic) error {
	if !g.Read.Has(topic) {
		return g.refuse("read "+topic.String(), "a read scope that matches it")
	}
	return nil
}

// CheckWrite refuses a topic outside the write scopes.
func (g *Grant) CheckWrite(topic topicpath.Topic) error {
	if !g.Write.Has(topic) {
		return g.refuse("write "+topic.String(), "a write scope that matches it")
	}
	return nil
}

// Producer returns the identity, unless the envelope claims another producer. It allows that
// only for a topic within the delegate scopes.
func (g *Grant) Producer(topic topicpath.Topic, claimed string) (string, error) {
	if claimed == "" || claimed == g.Identity {
		return g.Identity, nil
	}
	if !g.Delegate.Has(topic) {
		return "", g.refuse("publish as "+errcode.Quote(claimed),
			"a token with that identity, or a delegate scope that matches "+topic.String())
	}
	return claimed, nil
}

// WrittenBy returns the identity, unless that is the producer.
func (g *Grant) WrittenBy(producerID string) string {
	if producerID == g.Identity {
		return ""
	}
	return g.Identity
}

// CheckDelete lets a topic be deleted only by its producers, and by a delegate, who may write as any of them.
func (g *Grant) CheckDelete(topicRules rules.TopicRules) error {
	if g.Delegate.Has(topicRules.Topic) {
		return nil
	}
	return topicRules.CheckProducer(g.Identity)
}

// Readable returns the topics of the read scopes. It refuses a pattern that matches none of them.
func (g *Grant) Readable(pattern topicpath.Pattern) (access.Topics, error) {
	if g.Read.Within(pattern) == nil {
		return nil, g.refuse("read "+pattern.String(), "a read scope that matches some of it")
	}
	return g.Read, nil
}

// Deletable returns the topics of the write scopes. It refuses a pattern that matches none of them.
func (g *Grant) Deletable(pattern topicpath.Pattern) (access.Topics, error) {
	if g.Write.Within(pattern) == nil {
		return nil, g.refuse("delete "+pattern.String(), "a write scope that matches some of it")
	}
	return g.Write, nil
}

// CheckSeeSubscription asks for the subscription's work scope, or for the scope registry.
func (g *Grant) CheckSeeSubscription(name string) error {
	if !g.Registry && !g.hasWorkScope(name) {
		return g.refuse("see the subscription "+errcode.Quote(name), "its work scope, or the scope registry")
	}
	return nil
}

// CheckWork asks for the subscription's work scope, and for a read scope that covers its whole
// pattern. The pattern is zero if no subscription has that name; then the work scope is enough
// to learn so.
func (g *Grant) CheckWork(name string, pattern topicpath.Pattern) error {
	mayReadAll := !pattern.IsValid() || slices.Contains(g.Read.Within(pattern), pattern)
	if !g.hasWorkScope(name) || !mayReadAll {
		return g.refuse("work the subscription "+errcode.Quote(name),
			"its work scope, and a read scope for all of its pattern")
	}
	return nil
}
