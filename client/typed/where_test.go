package typed_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestFilteredListingsAndMirrors(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10)
		const where = "value.rpm < 10"
		pumps, m := mirror(t, w, typed.MirrorOptions{Where: where})
		put := func(n int, rpm int32) statestore.Result {
			return testkit.Must(w.Apply(ctx, teststore.JSON(site(n).String(), fmt.Sprintf(`{"rpm":%d}`, rpm))))
		}
		put(1, 1)
		put(2, 20)
		testkit.Check(t, m.WaitFor(ctx, put(3, 3)))
		equal(t, contents(m), " 1=1 3=3")
		testkit.Check(t, errors.Join(m.WaitFor(ctx, put(2, 2)), m.WaitFor(ctx, put(1, 10))))
		equal(t, contents(m), " 2=2 3=3")

		var listed string
		for entry, err := range pumps.AllWhere(ctx, topicpath.Pattern{}, where) {
			testkit.Check(t, err)
			listed += fmt.Sprint(" ", entry.Value.RPM)
		}
		equal(t, listed, " 2 3")

		_, mistyped := mirror(t, w, typed.MirrorOptions{Where: "value.rmp < 10"})
		testkit.WantError(t, mistyped.WaitSynced(ctx), statestore.ErrInvalidExpression, "rmp")
	})
}
