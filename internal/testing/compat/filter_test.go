package compat

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// checkFiltersAreNotIgnored sends today's filters to a released server. If it ignored one, it would delete everything.
func checkFiltersAreNotIgnored(t *testing.T, released, _ version) {
	ctx := t.Context()
	c := teststore.Connect(t, released.serve(t, newFile(t)).url)
	teststore.Register(t, c.Registry(), teststore.Pump10)
	put := testkit.Must(c.Apply(ctx, teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
	const where = "value.rpm > 1"

	_, listErr := c.List(ctx, statestore.ListOptions{Where: where})
	_, deleteErr := c.DeleteAll(ctx, statestore.DeleteOptions{Match: topicpath.MustParsePattern(">"), Where: where})
	var watchErr error
	for _, watchErr = range c.Watch(ctx, statestore.WatchOptions{Where: where}) {
		break
	}
	for _, err := range []error{listErr, deleteErr, watchErr} {
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "where")
	}
	if _, err := c.Count(ctx, statestore.CountOptions{Where: where}); err == nil {
		t.Error("a count got an answer")
	}
	_, err := c.Get(ctx, put.Topic)
	testkit.Check(t, err)
}
