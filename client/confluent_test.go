package client_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func putFrame(topic string, id int, payload string) statestore.Op {
	return statestore.Op{
		Envelope:  avroenv.Envelope{Topic: topicpath.MustParse(topic)},
		Confluent: avroenv.AppendConfluent(nil, id, []byte(payload)),
	}
}

func TestConfluentFramesArePutInEveryWay(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		fp := teststore.Register(t, w.Registry, teststore.Pump10)
		id := testkit.Must(w.SchemaID(ctx, fp))
		if schema := testkit.Must(w.SchemaByID(ctx, id)); schema.Fingerprint() != fp {
			t.Fatalf("the id %d stands for %s", id, schema)
		}
		wantStored := func(topic, payload string) {
			t.Helper()
			env := testkit.Must(w.Get(ctx, topicpath.MustParse(topic))).Envelope
			if env.Fingerprint != fp || string(env.Payload) != payload {
				t.Errorf("%s holds [% X] of %s", topic, env.Payload, env.Fingerprint)
			}
		}

		testkit.Must(w.Apply(ctx, putFrame("Site.1.Pump", id, "\x02")))
		testkit.Must(w.Validate(ctx, putFrame("Site.1.Pump", id, "\x04")))
		wantStored("Site.1.Pump", "\x02")

		batch := []statestore.Op{putFrame("Site.2.Pump", id, "\x06"), putFrame("Site.2.Hall.1.Pump", 7, "\x06")}
		_, err := w.Txn(ctx, batch)
		if txn, ok := errors.AsType[*statestore.TxnError](err); !ok || txn.Op != 1 {
			t.Errorf("a transaction with an unknown id gives %v", err)
		}
		items := testkit.Must(w.ApplyBatch(ctx, batch))
		testkit.Check(t, items[0].Err)
		testkit.WantError(t, items[1].Err, schemareg.ErrSchemaNotFound, "id 7")
		wantStored("Site.2.Pump", "\x06")

		testkit.Must(w.Txn(ctx, []statestore.Op{putFrame("Site.2.Pump", id, "\x08")}))
		wantStored("Site.2.Pump", "\x08")

		// An id names a version as a fingerprint does, so a frame may change a topic's major.
		major2 := testkit.Must(w.SchemaID(ctx, teststore.Register(t, w.Registry, teststore.Pump20)))
		result := testkit.Must(w.Apply(ctx, putFrame("Site.1.Pump", major2, "12345678")))
		if result.Version.Major != 2 {
			t.Errorf("the frame was stored as %s", result.Version)
		}
	})
}

func TestABadFrameGetsAnErrorThatSaysWhy(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		fan := teststore.Register(t, w.Registry, testkit.Record("plant.Fan_v1", testkit.Field("rpm", "int")))
		id := testkit.Must(w.Store.SchemaID(ctx, teststore.Register(t, w.Registry, teststore.Pump10)))
		refused := func(op statestore.Op, target error, phrases ...string) {
			t.Helper()
			_, err := w.Apply(ctx, op)
			testkit.WantError(t, err, target, phrases...)
		}

		refused(putFrame("Site.1.Pump", 7, "\x02"), schemareg.ErrSchemaNotFound, "id 7")
		refused(putFrame("Site.1.Pump", 0, "\x02"), schemareg.ErrSchemaNotFound, "id 0")
		refused(putFrame("Site.1.Fan", id, "\x02"), statestore.ErrTypeMismatch, fmt.Sprint(id), "plant.Fan", "plant.Pump")
		refused(putFrame("Site.1.Pump", id, "\x02\x02"), statestore.ErrInvalidPayload)

		good := putFrame("Site.1.Pump", id, "\x02")
		short, twice, disagreeing := good, good, good
		short.Confluent = good.Confluent[:4]
		refused(short, statestore.ErrInvalidPayload, "too short")
		twice.JSON = []byte(`{"rpm":1}`)
		refused(twice, statestore.ErrInvalidRequest, "give the value once")
		disagreeing.Envelope.Fingerprint = fan
		refused(disagreeing, statestore.ErrInvalidRequest, "leave out the fingerprint")

		if page := testkit.Must(w.List(ctx, statestore.ListOptions{})); len(page.Entries) > 0 {
			t.Errorf("refused puts have stored %v", page.Entries)
		}
	})
}
