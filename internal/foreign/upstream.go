package foreign

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

const (
	// fetchTimeout bounds the work for one id: waiting for a turn, the requests, and registering the schema.
	fetchTimeout = 10 * time.Second
	// concurrentFetches is how many ids are fetched at once.
	concurrentFetches = 8

	// rememberMiss is how long an id is not asked for again, after the upstream had no usable schema for it.
	rememberMiss = 5 * time.Second
	// rememberOutage is the same for an id that got no answer.
	rememberOutage = time.Second
	// maxRemembered bounds the remembered failures. When there are so many, all are forgotten.
	maxRemembered = 10_000
)

// An Upstream is a registry to which a server leaves its schema ids. All tenants share it, and each reaches it
// through a view from [Upstream.For]. It is safe for concurrent use.
type Upstream struct {
	client  *Client
	log     *slog.Logger
	flights singleflight.Group
	turns   *semaphore.Weighted

	mu       sync.Mutex
	failures map[string]failure // by the keys of share
}

// A failure is why an id could not be fetched a moment ago.
type failure struct {
	err   error
	until time.Time
}

// NewUpstream returns the upstream that a client reads. It makes no request, so a server starts while
// its upstream is down.
func NewUpstream(client *Client, log *slog.Logger) *Upstream {
	return &Upstream{
		client: client, log: log,
		turns:    semaphore.NewWeighted(concurrentFetches),
		failures: map[string]failure{},
	}
}

// share runs work once for all the callers that wait with the same key. A caller that leaves does not end it.
// If the work has failed a moment ago, share returns that error again.
func (u *Upstream) share(ctx context.Context, key string, work func(context.Context) error) error {
	done := u.flights.DoChan(key, func() (any, error) {
		if err := u.recentFailure(key); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		err := work(ctx)
		if err != nil {
			u.remember(key, err)
		}
		return nil, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return errcode.Unavailable.Errorf("waiting for the upstream registry at %s: %w", u.client, ctx.Err())
	}
}

// fetch returns the schema with an id, and those that it refers to.
func (u *Upstream) fetch(ctx context.Context, id int) (subjects.Foreign, error) {
	if err := u.turns.Acquire(ctx, 1); err != nil {
		return subjects.Foreign{}, errcode.Unavailable.Errorf(
			"too many schema ids are waiting for the upstream registry at %s", u.client)
	}
	defer u.turns.Release(1)

	s, err := u.client.schemaByID(ctx, id)
	switch {
	case errors.Is(err, errNotFound):
		return subjects.Foreign{}, subjects.SchemaNotFound.Errorf(
			"no schema has the id %d, here or in the upstream registry at %s", id, u.client)
	case err != nil:
		return subjects.Foreign{}, fmt.Errorf("fetching the schema id %d: %w", id, err)
	case s.whyUnsupported() != "":
		return subjects.Foreign{}, subjects.InvalidSchema.Errorf(
			"in the upstream registry, the schema with the id %d %s", id, s.whyUnsupported())
	}
	referenced, err := u.client.referencedTexts(ctx, s.References)
	if err != nil {
		return subjects.Foreign{}, fmt.Errorf("fetching the references of the schema id %d: %w", id, err)
	}
	return subjects.Foreign{ID: id, Text: s.Text, Referenced: referenced}, nil
}

// recentFailure returns the error with which the work for a key has just failed, or nil.
func (u *Upstream) recentFailure(key string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if f, found := u.failures[key]; found && time.Now().Before(f.until) {
		return f.err
	}
	return nil
}

func (u *Upstream) remember(key string, err error) {
	duration := rememberMiss
	if errors.Is(err, errcode.Unavailable) {
		duration = rememberOutage
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.failures) >= maxRemembered {
		clear(u.failures)
	}
	u.failures[key] = failure{err, time.Now().Add(duration)}
}
