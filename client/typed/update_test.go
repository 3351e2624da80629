package typed_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func increment(p *pump10, _ bool) error {
	p.RPM++
	return nil
}

func TestNoIncrementIsLost(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		first := e.Open(statestore.Options{})
		second := first
		if e.Shared {
			second = e.Open(statestore.Options{})
		}
		teststore.Register(t, first.Registry(), teststore.Pump10)
		var servers []*typed.Type[pump10]
		for _, store := range []*statestore.Store{first, second} {
			c := teststore.Connect(t, teststore.Serve(t, store))
			servers = append(servers, mustBind[pump10](c, teststore.Pump10))
		}
		const writers, each = 64, 5
		var wg sync.WaitGroup
		for writer := range writers {
			wg.Go(func() {
				for range each {
					testkit.Must(servers[writer%2].Update(t.Context(), pump, increment))
				}
			})
		}
		wg.Wait()
		equal(t, testkit.Must(servers[0].Get(t.Context(), pump)).Value.RPM, writers*each)
	})
}

func TestUpdateErasesNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10, teststore.Pump11)
		older := mustBind[pump10](w, teststore.Pump10)
		newer := mustBind[pump11](w, teststore.Pump11)
		refusal := errors.New("no pump")
		_, err := older.Update(ctx, pump, func(_ *pump10, exists bool) error {
			equal(t, exists, false)
			return refusal
		})
		testkit.WantError(t, err, refusal)

		env := avroenv.Envelope{Topic: pump, TTL: time.Hour, Attributes: map[string]string{"k": "v"}, MessageID: "m"}
		// The newer field holds its default, so the older schema can update the value. The value
		// stays of 1.1, or a later minor with another default would read it differently.
		testkit.Must(newer.PutEnvelope(ctx, env, pump11{Site: "here"}))
		equal(t, testkit.Must(older.Update(ctx, pump, increment)).Version.String(), "1.1")
		testkit.Must(newer.Update(ctx, pump, func(p *pump11, exists bool) error {
			equal(t, exists, true)
			p.Site += " and there"
			return nil
		}))
		_, err = older.Update(ctx, pump, increment)
		testkit.WantError(t, err, typed.ErrNewerMinor, "plant.Pump 1.1")

		got := testkit.Must(newer.Get(ctx, pump))
		equal(t, got.Value, pump11{pump10: pump10{1}, Site: "here and there"})
		equal(t, []any{got.Envelope.TTL, got.Envelope.Attributes}, []any{env.TTL, env.Attributes})
	})
}

func TestAnUpdateIsNotLostInAMinorThatRemovedItsField(t *testing.T) {
	withSite := record("Pump_v1", field("rpm", "int"), field("site", "string", `"default":""`))
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, withSite, record("Pump_v1", field("rpm", "int")))
		testkit.Must(w.Apply(ctx, teststore.JSONIn("1.1", pump.String(), `{"rpm":1}`)))
		older := mustBind[pump11](w, withSite)
		_, err := older.Update(ctx, pump, func(p *pump11, _ bool) error {
			p.Site = "here"
			return nil
		})
		testkit.WantError(t, err, typed.ErrNewerMinor, "Pump 1.1")

		testkit.Must(older.Update(ctx, pump, func(p *pump11, _ bool) error { return increment(&p.pump10, true) }))
		equal(t, testkit.Must(older.Get(ctx, pump)).Value, pump11{pump10: pump10{2}})
	})
}

func TestAnUpdateKeepsTheFieldsOfTheValueButNotThoseOfTheWrite(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10)
		pumps := mustBind[pump10](w, teststore.Pump10)
		first := testkit.WithAllFields(avroenv.Envelope{Topic: pump})
		first.TTL = time.Hour
		testkit.Must(pumps.PutEnvelope(ctx, first, pump10{}))
		// stored returns the envelope without the fields that every write sets.
		stored := func() avroenv.Envelope {
			env := testkit.Must(pumps.Get(ctx, pump)).Envelope
			equal(t, env.ProducedAt.Equal(first.ProducedAt), false)
			env.ProducedAt = time.Time{}
			env.Fingerprint = fingerprint.Fingerprint{}
			env.Payload = nil
			return env
		}

		testkit.Must(pumps.Update(ctx, pump, increment))
		equal(t, stored(), avroenv.Envelope{
			Topic:         pump,
			Attributes:    first.Attributes,
			CorrelationID: first.CorrelationID,
			SessionID:     first.SessionID,
			TTL:           first.TTL,
		})

		given := avroenv.Envelope{Topic: pump, MessageID: "u", CorrelationID: "c", SessionID: "s", TTL: 2 * time.Hour}
		withoutAttributes := given
		withoutAttributes.Attributes = map[string]string{}
		testkit.Must(pumps.UpdateEnvelope(ctx, withoutAttributes, increment))
		equal(t, stored(), given)

		_, err := pumps.UpdateEnvelope(ctx, given, increment)
		testkit.WantError(t, err, statestore.ErrIDReused)
		equal(t, testkit.Must(pumps.Get(ctx, pump)).Value.RPM, 2)
	})
}

func TestAnUpdateCanNameItsProducer(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		owner := avroenv.Producer{ID: "gateway", Kind: avroenv.Service}
		teststore.Register(t, w.Registry, teststore.Pump10)
		_, _, err := w.Registry.Define(ctx, schemareg.Definition{
			Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: owner.ID,
		})
		testkit.Check(t, err)
		pumps := mustBind[pump10](w, teststore.Pump10)

		for range 2 { // without a value, and with one
			_, err = pumps.Update(ctx, pump, increment)
			testkit.WantError(t, err, statestore.ErrForbidden)
			testkit.Must(pumps.UpdateEnvelope(ctx, avroenv.Envelope{Topic: pump, Producer: owner}, increment))
		}
		got := testkit.Must(pumps.Get(ctx, pump))
		equal(t, got.Value.RPM, 2)
		equal(t, got.Envelope.Producer, owner)
	})
}

func TestDataRef(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10)
		pumps := mustBind[pump10](w, teststore.Pump10)
		blobs := map[string][]byte{}
		fetching := pumps.WithFetcher(func(_ context.Context, url string) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(blobs[url])), nil
		})
		put := func(payload []byte) {
			blobs["mem://1"] = payload
			ref := avroenv.NewDataRef("mem://1", payload)
			testkit.Must(w.Put(ctx, avroenv.Envelope{Topic: pump, Fingerprint: pumps.Fingerprint(), DataRef: ref}))
		}
		put(testkit.Must(pumps.Encode(ctx, avroenv.Envelope{}, pump10{7})).Payload)
		equal(t, testkit.Must(fetching.Get(ctx, pump)).Value, pump10{7})
		_, err := pumps.Get(ctx, pump)
		testkit.WantError(t, err, statestore.ErrUnsupportedFormat, "WithFetcher")
		_, err = pumps.Update(ctx, pump, increment)
		testkit.WantError(t, err, statestore.ErrUnsupportedFormat)

		blobs["mem://1"] = []byte{16}
		_, err = fetching.Get(ctx, pump)
		testkit.WantError(t, err, avroenv.ErrDataMismatch)
		put([]byte{0x80})
		_, err = fetching.Get(ctx, pump)
		testkit.WantError(t, err, statestore.ErrInvalidPayload, "field rpm")
	})
}
