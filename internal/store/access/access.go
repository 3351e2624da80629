// Package access is how a store asks what its caller may do, topic by topic.
//
// The store only asks. The answers come from package caller, which knows about
// tokens and scopes.
package access

import (
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/topicpath"
)

// A Policy decides what one caller may do with topics and subscriptions. Its errors
// match errcode.Forbidden. Its methods are called concurrently.
//
// A Policy is not asked about calls that are allowed or refused as a whole, such as
// an export or a change of the registry. Package caller checks those itself.
type Policy interface {
	// Actor returns the name that the registry's events record for the caller.
	Actor() string

	// CheckRead refuses a topic that the caller may not read.
	CheckRead(topic topicpath.Topic) error
	// CheckWrite refuses a topic that the caller may not put or delete.
	CheckWrite(topic topicpath.Topic) error
	// Producer returns the producer id to store in an envelope that the caller puts
	// into a topic. claimed is the id that the envelope came with, or "".
	Producer(topic topicpath.Topic, claimed string) (id string, err error)
	// WrittenBy returns the writer to store with a value of a producer. That is the token's identity,
	// or "" if the caller has no token or is that producer.
	WrittenBy(producerID string) string
	// CheckDelete refuses to delete a topic that belongs to producers for whom the caller may not act.
	CheckDelete(topicRules rules.TopicRules) error

	// Readable returns all the topics that the caller may read, or nil if there is no
	// limit. It refuses a pattern that matches none of them.
	Readable(pattern topicpath.Pattern) (Topics, error)
	// Deletable is like Readable, for the topics that the caller may delete.
	Deletable(pattern topicpath.Pattern) (Topics, error)

	// CheckSeeSubscription refuses a subscription whose settings and counts the caller
	// may not see.
	CheckSeeSubscription(name string) error
	// CheckWork refuses a subscription whose messages the caller may not take.
	// The pattern is zero if no subscription has that name.
	CheckWork(name string, pattern topicpath.Pattern) error
}

// Unrestricted is the Policy that allows everything. Its value is the actor's name.
type Unrestricted string

// The actors that have no token.
const (
	// Local is a program that uses the store as a library.
	Local Unrestricted = "local"
	// Anonymous is a client of a server that has no authentication.
	Anonymous Unrestricted = "anonymous"
)

// Actor returns u.
func (u Unrestricted) Actor() string { return string(u) }

// CheckRead allows every topic.
func (Unrestricted) CheckRead(topicpath.Topic) error { return nil }

// CheckWrite allows every topic.
func (Unrestricted) CheckWrite(topicpath.Topic) error { return nil }

// Producer believes the envelope.
func (Unrestricted) Producer(_ topicpath.Topic, claimed string) (string, error) { return claimed, nil }

// WrittenBy names nobody.
func (Unrestricted) WrittenBy(string) string { return "" }

// CheckDelete allows every delete. A delete has no envelope that could name its
// producer, so only a caller with a token can be held to a topic's producer.
func (Unrestricted) CheckDelete(rules.TopicRules) error { return nil }

// Readable sets no limit.
func (Unrestricted) Readable(topicpath.Pattern) (Topics, error) { return nil, nil }

// Deletable sets no limit.
func (Unrestricted) Deletable(topicpath.Pattern) (Topics, error) { return nil, nil }

// CheckSeeSubscription allows every subscription.
func (Unrestricted) CheckSeeSubscription(string) error { return nil }

// CheckWork allows every subscription.
func (Unrestricted) CheckWork(string, topicpath.Pattern) error { return nil }
