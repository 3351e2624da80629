package wire_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	pump = topicpath.MustParse("Site.1.Pump")

	entry = statestore.Entry{
		Envelope:  testkit.WithAllFields(avroenv.Envelope{Topic: pump, Fingerprint: fingerprint.FromUint64(7)}),
		Revision:  9,
		Type:      "Pump",
		Version:   schemareg.Version{Major: 1, Minor: 2},
		ExpiresAt: time.UnixMilli(5).UTC(),
		StoredAt:  time.UnixMilli(4).UTC(),
		WrittenBy: "admin",
	}
	deletion = statestore.Entry{Envelope: avroenv.Envelope{Topic: pump}, Revision: 10}
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

// wantCodeIfRefused fails the test for an error that a server would report as its own fault.
func wantCodeIfRefused(t *testing.T, err error) {
	t.Helper()
	if err != nil && errcode.Of(err) == errcode.Internal {
		t.Fatalf("the error has no code: %v", err)
	}
}

func describe(err error) wire.Problem { return wire.ProblemOf(err, false) }

// fuzzRoundTrip checks that each seed is read back as it was written, and that whatever
// else read accepts is also read back the same once it is written again.
func fuzzRoundTrip[T any](f *testing.F, write func(T) ([]byte, error), read func([]byte) (T, error), seeds ...T) {
	for _, seed := range seeds {
		data := testkit.Must(write(seed))
		if got := testkit.Must(read(data)); !reflect.DeepEqual(got, seed) {
			f.Fatalf("got  %+v\nwant %+v", got, seed)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := read(data)
		if err != nil {
			return
		}
		again, err := read(testkit.Must(write(first)))
		testkit.Check(t, err)
		wantEqual(t, again, first)
	})
}

func FuzzPage(f *testing.F) {
	write := func(page statestore.Page) ([]byte, error) { return wire.V2.AppendPage(nil, page) }
	fuzzRoundTrip(f, write, wire.ReadPage, statestore.Page{Entries: []statestore.Entry{entry}, Next: "n"})
}

func FuzzLetters(f *testing.F) {
	at := func(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
	message := statestore.DeadLetter{Message: statestore.Message{
		Kind: statestore.EventPut, Entry: entry, DeliveryCount: 2,
		FirstDeliveredAt: at(1), DeliveredAt: at(2), Receipt: "r", LeaseExpiresAt: at(3),
	}}
	dead := statestore.DeadLetter{Reason: "why", DiedAt: at(6), Message: statestore.Message{
		Kind: statestore.EventDelete, Entry: deletion, Expired: true, FirstDeliveredAt: at(4), DeliveredAt: at(5),
	}}
	write := func(page statestore.DeadLetterPage) ([]byte, error) { return wire.V2.AppendLetters(nil, page) }
	page := statestore.DeadLetterPage{Letters: []statestore.DeadLetter{message, dead}, Next: "n"}
	fuzzRoundTrip(f, write, wire.ReadLetters, page)
}

func FuzzTopics(f *testing.F) {
	write := func(topics []topicpath.Topic) ([]byte, error) { return wire.AppendTopics(nil, topics), nil }
	read := func(data []byte) ([]topicpath.Topic, error) {
		items, err := wire.ReadTopics(data)
		if err != nil {
			return nil, err
		}
		return wire.AllOrNothing(items)
	}
	fuzzRoundTrip(f, write, read, []topicpath.Topic{pump, topicpath.MustParse("A.b.C.d.E")})
}

var errNotFound = errcode.TopicNotFound.Errorf("%s", "no value")

func FuzzEntries(f *testing.F) {
	type items = []statestore.BatchItem[statestore.Entry]
	write := func(all items) ([]byte, error) { return wire.V2.AppendEntries(nil, all, describe) }
	read := func(data []byte) (items, error) { return wire.ReadEntries(data, 2) }
	fuzzRoundTrip(f, write, read, items{{Value: entry}, {Err: errNotFound}})
}

func FuzzResults(f *testing.F) {
	type items = []statestore.BatchItem[statestore.Result]
	put := statestore.Result{
		Topic: pump, Revision: 3, Fingerprint: fingerprint.FromUint64(7), Version: entry.Version,
		Outcome: statestore.Applied, Created: true, Gap: 1, SunsetAt: entry.ExpiresAt,
	}
	stale := &statestore.StaleSequenceError{Detail: "stale", HighWater: 4}
	notActive := &schemareg.NotActiveError{Detail: "waiting", WaitingFor: []string{"a", "b"}}
	write := func(all items) ([]byte, error) { return wire.AppendResults(nil, all, describe) }
	read := func(data []byte) (items, error) { return wire.ReadResults(data, 2) }
	fuzzRoundTrip(f, write, read,
		items{{Value: put}, {Value: statestore.Result{Topic: pump}}},
		items{{Err: stale}, {Err: notActive}})
}

func FuzzEvent(f *testing.F) {
	write := func(e statestore.Event) ([]byte, error) { return wire.V2.AppendEvent(nil, &e, describe) }
	read := func(data []byte) (statestore.Event, error) {
		const bufferSize = 64 // so that some events fit in the buffer, and some do not
		e, err := wire.ReadEvent(bufio.NewReaderSize(bytes.NewReader(data), bufferSize))
		if err != nil {
			return e, err
		}
		e.Cursor.Covers(pump, 1) // A watch passes any cursor here, so none may make it panic.
		isPut, isDelete := e.Kind == statestore.EventPut, e.Kind == statestore.EventDelete
		hasEntry := e.Entry.Envelope.Fingerprint.IsValid()
		hasDeletion := e.Entry.Envelope.Topic.IsValid() && !hasEntry
		if isPut != hasEntry || isDelete != hasDeletion {
			return e, errors.New("no server writes an event whose kind and data disagree")
		}
		return e, nil
	}
	fuzzRoundTrip(f, write, read,
		statestore.Event{Kind: statestore.EventPut, Entry: entry, More: true},
		statestore.Event{Kind: statestore.EventDelete, Entry: deletion, Expired: true},
		statestore.Event{Kind: statestore.EventSynced, Cursor: "c"},
		statestore.Event{Kind: statestore.EventStale, Cause: errNotFound})
}

func FuzzProblem(f *testing.F) {
	write := func(err error) ([]byte, error) { return json.Marshal(describe(err)) }
	read := func(data []byte) (error, error) { // The first error is the value that travels.
		var p wire.Problem
		err := json.Unmarshal(data, &p)
		if len(p.Problems) == 0 { // An empty list is not written.
			p.Problems = nil
		}
		if len(p.WaitingFor) == 0 {
			p.WaitingFor = nil
		}
		for i := range p.Problems { // A server always names a version, and the zero version cannot be read.
			p.Problems[i].Against = entry.Version
		}
		return p.Err(), err
	}
	fuzzRoundTrip[error](f, write, read,
		errNotFound,
		&statestore.TxnError{Op: 2, Err: &statestore.StaleSequenceError{Detail: "a: b", HighWater: 4}},
		&schemareg.NotActiveError{Detail: "waiting", WaitingFor: []string{"a"}},
		&schemareg.IncompatibleError{Detail: "no"},
		(&errcode.Code{Name: "of_a_later_release", Status: 418}).Errorf("%s", "new"))
}

func FuzzSettled(f *testing.F) {
	f.Add(`{"results":[{"topic":"Site.1.Pump","lease_expires_at":"2030-01-01T00:00:00Z"},{"code":"invalid_receipt"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		items, err := wire.ReadSettled([]byte(text), 2)
		if err != nil {
			return
		}
		wantEqual(t, len(items), 2)
		for _, item := range items {
			if item.Err != nil {
				wantEqual(t, item.Value, statestore.Settled{})
			}
		}
	})
}

// A settlement that passes the check reaches the server as it is.
func FuzzSettlement(f *testing.F) {
	f.Add("rAbc-_", "dead_letter", int64(0), "<é\n")
	f.Add("r", "extend", int64(time.Minute+1), "")
	f.Add("\xff", "\xff", int64(100_000*24*time.Hour), "\xff")
	f.Fuzz(func(t *testing.T, receipt, action string, after int64, reason string) {
		s := statestore.Settlement{
			Receipt: receipt,
			Action:  statestore.SettleAction(action),
			After:   schemareg.Duration(after),
			Reason:  reason,
		}
		err := wire.CheckSettlement(s)
		wantCodeIfRefused(t, err)
		if err != nil {
			return
		}
		var got statestore.Settlement
		testkit.Check(t, jsontext.Unmarshal(testkit.Must(jsontext.Marshal(s)), &got))
		wantEqual(t, got, s)
	})
}

// Whatever else an If-None-Match lists, it matches the ETag that the server gave out.
func FuzzNotModified(f *testing.F) {
	f.Add(`W/"6", nonsense`, int64(7))
	f.Fuzz(func(t *testing.T, otherTags string, revision int64) {
		if revision < 1 {
			return
		}
		answer := http.Header{}
		wire.WriteRevision(answer, revision)
		etag := answer.Get("ETag")
		wantEqual(t, wire.NotModified(http.Header{"If-None-Match": {otherTags + ", " + etag}}, revision), true)
		wantEqual(t, wire.NotModified(http.Header{"If-None-Match": {etag}}, revision-1), false)
	})
}
