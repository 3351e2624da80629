package typed_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type (
	oldSilo struct {
		Tonnes int `avro:"tonnes"`
	}
	newSilo struct {
		Kilos int64 `avro:"kilos"`
	}
)

var smallSilo, hugeSilo = topicpath.MustParse("Site.1.Silo"), topicpath.MustParse("Site.2.Silo")

// withNewSilos runs a test in each way, on a store with two values of major 2. Major 1 can hold only the first.
func withNewSilos(t *testing.T, test func(*testing.T, teststore.Way, *typed.Type[oldSilo])) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		teststore.Register(t, w.Registry, teststore.Silo1, teststore.Silo2)
		_, _, err := w.Subscribe(t.Context(), schemareg.Subscription{Name: "all", Pattern: topicpath.MustParsePattern(">")})
		testkit.Check(t, err)
		testkit.Must(w.Apply(t.Context(), teststore.JSONIn("2", smallSilo.String(), `{"kilos":7000}`)))
		testkit.Must(w.Apply(t.Context(), teststore.JSONIn("2", hugeSilo.String(), teststore.HugeSilo)))
		test(t, w, mustBind[oldSilo](w.API, teststore.Silo1))
	})
}

// eventually waits for a condition to hold.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestAReaderGetsConvertedValues(t *testing.T) {
	withNewSilos(t, func(t *testing.T, w teststore.Way, silos *typed.Type[oldSilo]) {
		ctx := t.Context()
		_, err := silos.Get(ctx, smallSilo)
		testkit.WantError(t, err, statestore.ErrMajorMismatch, "handles only the majors [1]")

		teststore.SetConversions(t, w.Store, teststore.SiloDown)
		equal(t, testkit.Must(silos.Get(ctx, smallSilo)).Value, oldSilo{7})
		huge, err := silos.Get(ctx, hugeSilo)
		testkit.WantError(t, err, statestore.ErrInvalidPayload, "tonnes")
		equal(t, huge.Envelope.Topic, hugeSilo)

		var listed []string
		for entry, err := range silos.All(ctx, topicpath.Pattern{}) {
			listed = append(listed, fmt.Sprint(entry.Envelope.Topic, " ", entry.Value.Tonnes, " ", err != nil))
		}
		equal(t, listed, []string{"Site.1.Silo 7 false", "Site.2.Silo 0 true"})

		// The program's own function comes before the registered conversion.
		both := testkit.Must(typed.AlsoRead(silos.Reader, mustBind[newSilo](w, teststore.Silo2),
			func(newSilo) (oldSilo, error) { return oldSilo{-1}, nil }))
		for entry, err := range both.All(ctx, topicpath.Pattern{}) {
			testkit.Check(t, err)
			equal(t, entry.Value, oldSilo{-1})
		}

		// Writing a converted value back could erase what the old major lacks.
		_, err = silos.Update(ctx, smallSilo, func(*oldSilo, bool) error { return nil })
		testkit.WantError(t, err, statestore.ErrMajorMismatch)
	})
}

func TestAnUpdateUpgradesAValueOfAnOlderMajor(t *testing.T) {
	withNewSilos(t, func(t *testing.T, w teststore.Way, _ *typed.Type[oldSilo]) {
		ctx := t.Context()
		testkit.Must(w.Apply(ctx, teststore.JSONIn("1", smallSilo.String(), `{"tonnes":2}`)))
		silos := mustBind[newSilo](w.API, teststore.Silo2)
		addKilo := func(silo *newSilo, _ bool) error {
			silo.Kilos++
			return nil
		}
		_, err := silos.Update(ctx, smallSilo, addKilo)
		testkit.WantError(t, err, statestore.ErrMajorMismatch)

		teststore.SetConversions(t, w.Store, teststore.SiloUp)
		equal(t, testkit.Must(silos.Update(ctx, smallSilo, addKilo)).Version.Major, 2)
		equal(t, testkit.Must(silos.Get(ctx, smallSilo)).Value, newSilo{2001})
	})
}

func TestAMirrorFollowsItsConversions(t *testing.T) {
	withNewSilos(t, func(t *testing.T, w teststore.Way, silos *typed.Type[oldSilo]) {
		m := silos.Mirror(t.Context(), typed.MirrorOptions{})
		defer m.Close()
		testkit.Check(t, m.WaitSynced(t.Context()))
		_, err := m.Get(smallSilo)
		testkit.WantError(t, err, statestore.ErrMajorMismatch)

		conversion := teststore.SiloDown
		for expression, want := range map[string]int{"old.kilos / 1000": 7, "old.kilos / 500": 14} {
			conversion.Fields = map[string]string{"tonnes": expression}
			teststore.SetConversions(t, w.Store, conversion)
			eventually(t, "the mirror has the converted value", func() bool {
				entry, err := m.Get(smallSilo)
				return err == nil && entry.Value.Tonnes == want
			})
			_, err = m.Get(hugeSilo)
			testkit.WantError(t, err, statestore.ErrInvalidPayload, "tonnes")
		}
	})
}

func TestAWorkerGetsConvertedValues(t *testing.T) {
	withNewSilos(t, func(t *testing.T, w teststore.Way, silos *typed.Type[oldSilo]) {
		teststore.SetConversions(t, w.Store, teststore.SiloDown)
		handled := workInBackground(t, silos, typed.WorkOptions{})
		equal(t, <-handled, oldSilo{7})
		var letters []statestore.DeadLetter
		eventually(t, "there is a dead letter", func() bool {
			letters = testkit.Must(w.DeadLetters(t.Context(), "all", statestore.DeadLetterOptions{})).Letters
			return len(letters) > 0
		})
		if letters[0].Entry.Envelope.Topic != hugeSilo || !strings.Contains(letters[0].Reason, "tonnes") {
			t.Errorf("got %+v", letters)
		}
	})
}

// workInBackground works the subscription "all" until the test ends, and passes on each value.
func workInBackground(t *testing.T, silos *typed.Type[oldSilo], opts typed.WorkOptions) <-chan oldSilo {
	handled := make(chan oldSilo, 10)
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		_ = silos.Work(t.Context(), "all", opts, func(_ context.Context, m typed.Message[oldSilo]) error {
			handled <- m.Value
			return nil
		})
	}()
	return handled
}

// A schema without _vN says nothing of its major until it is registered.
func TestReadersThatStartBeforeTheirTypeIsRegistered(t *testing.T) {
	ctx, store := t.Context(), teststore.Bolt(t).Open(statestore.Options{})
	_, _, err := store.Subscribe(ctx, schemareg.Subscription{Name: "all", Pattern: topicpath.MustParsePattern(">")})
	testkit.Check(t, err)
	unsuffixed := strings.Replace(teststore.Silo1, "_v1", "", 1)
	backend := announcingReceives{Store: store, receives: make(chan struct{}, 10)}
	handled := workInBackground(t, mustBind[oldSilo](backend, unsuffixed), typed.WorkOptions{RetryDelay: time.Millisecond})
	m := mustBind[oldSilo](store, unsuffixed).Mirror(ctx, typed.MirrorOptions{
		OnError: func(_ topicpath.Topic, err error) { t.Error(err) },
	})
	defer m.Close()
	testkit.Check(t, m.WaitSynced(ctx))
	<-backend.receives

	teststore.Register(t, store.Registry(), unsuffixed, teststore.Silo2)
	teststore.SetConversions(t, store, teststore.SiloDown)
	put := testkit.Must(store.Apply(ctx, teststore.JSONIn("2", smallSilo.String(), `{"kilos":7000}`)))
	testkit.Check(t, m.WaitFor(ctx, put))
	equal(t, testkit.Must(m.Get(smallSilo)).Value, oldSilo{7})
	equal(t, <-handled, oldSilo{7})
}

// announcingReceives is a store that signals the start of each Receive.
type announcingReceives struct {
	*statestore.Store
	receives chan struct{}
}

func (a announcingReceives) Receive(
	ctx context.Context, subscription string, opts statestore.ReceiveOptions,
) ([]statestore.Message, error) {
	a.receives <- struct{}{}
	return a.Store.Receive(ctx, subscription, opts)
}
