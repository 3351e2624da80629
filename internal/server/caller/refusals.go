package caller

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const (
	maxRefusals      = 100 // for each tenant
	maxRefusalDetail = 500 // bytes
)

// A Refusal stands for the writes of one identity to one topic that the store refused with one code.
type Refusal struct {
	Topic    topicpath.Topic `json:"topic"`
	Identity string          `json:"identity,omitempty"` // "" if the server has no authentication
	Code     string          `json:"code"`
	Detail   string          `json:"detail"` // of the latest write
	At       time.Time       `json:"at"`     // of the latest write
	Count    int64           `json:"count"`
}

// A refusalLog keeps each tenant's latest refusals in memory. The zero value is ready for use.
type refusalLog struct {
	mu       sync.Mutex
	byTenant map[string][]Refusal // oldest first
}

// add records a refusal. It takes the place of an earlier one of its kind, so that one
// device that keeps failing does not push out all others.
func (l *refusalLog) add(tenant string, refusal Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusals := l.byTenant[tenant]
	earlier := slices.IndexFunc(refusals, func(r Refusal) bool {
		return r.Topic == refusal.Topic && r.Identity == refusal.Identity && r.Code == refusal.Code
	})
	if earlier >= 0 {
		refusal.Count += refusals[earlier].Count
		refusals = slices.Delete(refusals, earlier, earlier+1)
	} else if len(refusals) == maxRefusals {
		refusals = slices.Delete(refusals, 0, 1)
	}
	if l.byTenant == nil {
		l.byTenant = map[string][]Refusal{}
	}
	l.byTenant[tenant] = append(refusals, refusal)
}

// list returns a copy of a tenant's refusals, newest first. It is never nil.
func (l *refusalLog) list(tenant string) []Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusals := append([]Refusal{}, l.byTenant[tenant]...)
	slices.Reverse(refusals)
	return refusals
}

// noteRefusal records the error of a write, if there is one and it is the writer's fault.
// A failed condition is left out, because it is a normal step of an optimistic update.
func (c *Caller) noteRefusal(topic topicpath.Topic, err error) {
	if err == nil || !topic.IsValid() || errors.Is(err, errcode.RevisionMismatch) {
		return
	}
	problem := wire.ProblemOf(err, true)
	if problem.Status >= http.StatusInternalServerError {
		return
	}
	detail := errcode.ClipTo(problem.Detail, maxRefusalDetail)
	tenant, identity := c.Identity()
	c.gateway.refusals.add(tenant, Refusal{
		Topic:    topicpath.MustParse(strings.Clone(topic.String())), // The original may hold on to a whole request.
		Identity: identity,
		Code:     problem.Code,
		Detail:   detail,
		At:       time.Now().UTC().Truncate(time.Millisecond),
		Count:    1,
	})
}

// noteRefusedTxn records the error of a transaction under the operation that caused it, if one did.
func (c *Caller) noteRefusedTxn(ops []statestore.Op, err error) {
	failed, ok := errors.AsType[*statestore.TxnError](err)
	if !ok {
		return
	}
	topic := ops[failed.Op].Envelope.Topic
	if errors.Is(err, errcode.InvalidRequest) && topic.Root() != ops[0].Envelope.Topic.Root() {
		// The store's error names the first operation's root entity, which a reader of this topic may not know of.
		err = errcode.InvalidRequest.Errorf("a transaction stays within one root entity, but this one has several")
	}
	c.noteRefusal(topic, err)
}

// Refusals returns the writes that this server has refused lately in the caller's tenant, newest
// first. It needs [ReadValues]. A refusal may quote the value, so the caller sees only the topics that it may read.
func (c *Caller) Refusals(ctx context.Context) ([]Refusal, error) {
	if err := c.Require(ctx, ReadValues); err != nil {
		return nil, err
	}
	tenant, _ := c.Identity()
	return slices.DeleteFunc(c.gateway.refusals.list(tenant), func(r Refusal) bool {
		return c.gateway.NeedsToken() && !c.credential.Read.Has(r.Topic)
	}), nil
}
