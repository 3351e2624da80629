package statestore

import (
	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/scope"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// Restrict returns the store as one caller may use its values. It is for the
// server alone, and may change in any release.
// A nil grant stands for a caller of a server without authentication.
func (s *Store) Restrict(grant *scope.Grant) *Store {
	if grant == nil {
		return &Store{tenant: s.tenant, actor: "anonymous"}
	}
	return &Store{tenant: s.tenant, grant: grant, actor: grant.Identity}
}

func (s *Store) checkAdmin(what string) error {
	if s.grant != nil && !s.grant.Admin {
		return s.grant.Refuse(what, "the scope admin")
	}
	return nil
}

func (s *Store) checkRead(topic topicpath.Topic) error {
	switch {
	case !topic.IsValid():
		return errcode.InvalidTopic.Errorf("the topic is missing")
	case s.grant != nil && !s.grant.Read.Has(topic):
		return s.grant.Refuse("read "+topic.String(), "a read scope that matches it")
	}
	return nil
}

// checkScope lets a writer test a condition too, as a conditional write would.
func (s *Store) checkScope(action Action, topic topicpath.Topic) error {
	switch {
	case s.grant == nil || s.grant.Write.Has(topic):
		return nil
	case action == Check:
		return s.checkRead(topic)
	}
	return s.grant.Refuse("write "+topic.String(), "a write scope that matches it")
}

// stampProducer makes the caller an envelope's producer.
func (s *Store) stampProducer(p *avroenv.Producer) error {
	if s.grant == nil {
		return nil
	}
	if p.ID != "" && p.ID != s.grant.Identity {
		return s.grant.Refuse("publish as "+errcode.Quote(p.ID), "a token with that identity")
	}
	p.ID = s.grant.Identity
	return nil
}

// checkDelete needs a grant, as a delete has no envelope to name its producer.
func (s *Store) checkDelete(terms *schemareg.Terms) error {
	if s.grant == nil || s.grant.Admin {
		return nil
	}
	return terms.CheckProducer(s.grant.Identity)
}

// queryToRead is newQuery, narrowed to the caller's read scopes.
func (s *Store) queryToRead(pattern topicpath.Pattern) (*query, error) {
	q := s.newQuery(pattern)
	if s.grant != nil && !q.narrow(s.grant.Read) {
		return nil, s.grant.Refuse("read "+q.pattern.String(), "a read scope that matches some of it")
	}
	return q, nil
}

func (s *Store) queryToDelete(pattern topicpath.Pattern) (*query, error) {
	q := s.newQuery(pattern)
	if s.grant != nil && !q.narrow(s.grant.Write) {
		return nil, s.grant.Refuse("delete "+q.pattern.String(), "a write scope that matches some of it")
	}
	return q, nil
}
