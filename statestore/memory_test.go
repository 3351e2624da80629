package statestore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestGetsReserveWhatTheyRead(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		store := engine.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), teststore.Pump11)
		const largeSize = 100_000
		site := func(n int) topicpath.Topic { return topicpath.MustParse(fmt.Sprintf("Site.%d.Pump", n)) }
		small, large, absent := site(1), site(2), site(3)
		testkit.Must(store.Apply(t.Context(), teststore.JSON(small.String(), `{"rpm":1}`)))
		value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", largeSize))
		testkit.Must(store.Apply(t.Context(), teststore.JSON(large.String(), value)))

		memory := budget.New(512<<20, store.MaxEnvelope())
		claim := &budget.Claim{Account: &budget.Account{Budget: memory}}
		ctx := budget.WithClaim(t.Context(), claim)
		wantReserved := func(what string, least, most int) {
			t.Helper()
			if used := int(memory.Stats().Used); used < least || used > most {
				t.Errorf("%s reserved %d bytes, want %d to %d", what, used, least, most)
			}
			claim.Release()
		}

		testkit.Must(store.Get(ctx, small))
		wantReserved("a small get", 0, 0)
		testkit.Must(store.Get(ctx, large))
		wantReserved("a large get", budget.Cost(largeSize), budget.Cost(2*largeSize))
		testkit.Must(store.GetBatch(ctx, slices.Repeat([]topicpath.Topic{small, absent}, 500)))
		wantReserved("a batch of small and absent values", 0, 8<<20)
		for _, count := range []int{1, 100} {
			items := testkit.Must(store.GetBatch(ctx, slices.Repeat([]topicpath.Topic{small, large, absent}, count)))
			wantReserved("a mixed batch", budget.Cost(count*largeSize), budget.Cost(2*count*largeSize))
			for three := range slices.Chunk(items, 3) {
				testkit.Check(t, three[0].Err)
				if size := len(three[1].Value.Envelope.Payload); size < largeSize {
					t.Fatalf("the large value has %d bytes, and the error %v", size, three[1].Err)
				}
				testkit.WantError(t, three[2].Err, statestore.ErrTopicNotFound)
			}
		}

		hog := budget.Claim{Account: &budget.Account{Budget: memory}}
		testkit.Check(t, hog.Reserve(ctx, 512<<20))
		testkit.Must(store.Get(ctx, small))
		soon, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_, err := store.Get(soon, large)
		testkit.WantError(t, err, context.DeadlineExceeded)
	})
}
