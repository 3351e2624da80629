package statestore_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// The topic that these tests damage. It is queued between two healthy ones.
const queueVictim = "Site.1.Hall.2.Pump"

// queueDamages are ways to damage stored bytes. nil removes them.
var queueDamages = map[string]func([]byte) []byte{
	"garbage":        func([]byte) []byte { return []byte("garbage") },
	"like a removal": func([]byte) []byte { return []byte("d17") },
	"cut":            func(stored []byte) []byte { return stored[:len(stored)/2] },
	"missing":        func([]byte) []byte { return nil },
}

func flipLastQueuedBit(stored []byte) []byte {
	stored[len(stored)-1] ^= 1
	return stored
}

// A damagedQueue is a store with the subscription "jobs", whose storage a test can damage.
type damagedQueue struct {
	queue
	engine *teststore.Engine
	store  *statestore.Store
}

// newDamagedQueue queues three topics in a session, or in none if that is "".
func newDamagedQueue(t *testing.T, e *teststore.Engine, session string) *damagedQueue {
	store := e.Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	q := &damagedQueue{subscribe(t, store, schemareg.Subscription{MaxDeliveries: 1}), e, store}
	for hall := 1; hall <= 3; hall++ {
		op := teststore.JSON(fmt.Sprintf("Site.1.Hall.%d.Pump", hall), `{"rpm":1}`)
		op.Envelope.SessionID = session
		testkit.Must(store.Apply(t.Context(), op))
	}
	return q
}

func (q *damagedQueue) damage(part teststore.Part, edit func([]byte) []byte) {
	testkit.Check(q.t, q.store.Close())
	q.engine.TamperWithTopic(part, queueVictim, edit)
	q.store = q.engine.Open(statestore.Options{})
	q.API = q.store
}

func (q *damagedQueue) completeHealthy() {
	q.t.Helper()
	q.complete(q.want("put Site.1.Hall.1.Pump #1", "put Site.1.Hall.3.Pump #1")...)
}

// wantUnreadableLetter checks that the victim's letter is all that is left, also after a trip over the wire.
func (q *damagedQueue) wantUnreadableLetter(reason string) {
	q.t.Helper()
	q.wantState(0, 0, 1)
	sent := testkit.Must(wire.V2.AppendLetters(nil, statestore.DeadLetterPage{Letters: q.letters()}))
	m := testkit.Must(wire.MessagesOf(testkit.Must(wire.ReadLetters(sent)).Letters, nil))[0]
	if m.Kind != statestore.EventUnreadable || m.Topic.String() != queueVictim || m.Reason != reason || m.Removal != "" {
		q.t.Fatalf("got %+v", m)
	}
}

func (q *damagedQueue) replay() {
	q.t.Helper()
	testkit.Check(q.t, q.ReplayDeadLetter(q.t.Context(), "jobs", topicpath.MustParse(queueVictim)))
}

func eachQueueDamage(
	t *testing.T, damages map[string]func([]byte) []byte,
	test func(t *testing.T, e *teststore.Engine, edit func([]byte) []byte),
) {
	t.Parallel()
	for name, edit := range damages {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) { test(t, e, edit) })
		})
	}
}

func TestDamagedValueBecomesOneDeadLetter(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"garbage":        queueDamages["garbage"],
		"like a removal": queueDamages["like a removal"],
		"flipped bit":    flipLastQueuedBit,
		"seems expired":  func(stored []byte) []byte { return bytes.Replace(stored, []byte(" 0 "), []byte(" 1 "), 1) },
	}
	eachQueueDamage(t, damages, func(t *testing.T, e *teststore.Engine, edit func([]byte) []byte) {
		q := newDamagedQueue(t, e, "")
		q.damage(teststore.Records, edit)
		q.completeHealthy()
		q.wantUnreadableLetter("damaged")

		q.replay()
		q.want()
		q.wantUnreadableLetter("damaged")

		// A new subscription does not pass over the damaged value in silence.
		testkit.Check(t, q.Unsubscribe(t.Context(), "jobs"))
		subscribe(t, q.store, schemareg.Subscription{})
		q.completeHealthy()
		q.wantUnreadableLetter("damaged")

		testkit.Must(q.Apply(t.Context(), teststore.JSON(queueVictim, `{"rpm":2}`)))
		q.want("put " + queueVictim + " #1")
	})
}

func TestMissingValueBecomesOneDeadLetter(t *testing.T) {
	t.Parallel()
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		q := newDamagedQueue(t, e, "")
		q.damage(teststore.Records, queueDamages["missing"])
		q.completeHealthy()
		q.wantUnreadableLetter("damaged")
		q.replay()
		q.want("delete " + queueVictim + " #1")
	})
}

func TestMissingValueIsNotRepublishedAsDelete(t *testing.T) {
	t.Parallel()
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		q := newDamagedQueue(t, e, "")
		messages := q.want("put Site.1.Hall.1.Pump #1", "put "+queueVictim+" #1", "put Site.1.Hall.3.Pump #1")
		q.damage(teststore.Records, queueDamages["missing"])
		target := messages[0].Entry.Envelope
		_, err := q.Republish(t.Context(), "jobs", messages[1].Receipt, target.Topic, target.Producer)
		testkit.WantError(t, err, statestore.ErrDamaged, queueVictim)
	})
}

func TestDamagedQueueItemBecomesOneDeadLetter(t *testing.T) {
	eachQueueDamage(t, queueDamages, func(t *testing.T, e *teststore.Engine, edit func([]byte) []byte) {
		q := newDamagedQueue(t, e, "shift")
		first := q.want("put Site.1.Hall.1.Pump #1") // The other two now wait for their turn.
		q.damage(teststore.QueueItems, edit)
		q.complete(first...)
		q.complete(q.want("put Site.1.Hall.3.Pump #1")...)
		q.wantUnreadableLetter("damaged")
		teststore.WantSound(t, q.store)

		q.replay()
		q.complete(q.want("put " + queueVictim + " #1")...)
		q.wantState(0, 0, 0)
	})
}

func TestPutReplacesDamagedQueueItem(t *testing.T) {
	t.Parallel()
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		q := newDamagedQueue(t, e, "shift")
		first := q.want("put Site.1.Hall.1.Pump #1")
		q.damage(teststore.QueueItems, queueDamages["garbage"])
		if report := testkit.Must(q.store.Verify(t.Context(), statestore.VerifyOptions{})); report.FaultCount == 0 {
			t.Errorf("verify missed the damage: %+v", report)
		}
		testkit.Must(q.Apply(t.Context(), teststore.JSON(queueVictim, `{"rpm":2}`)))
		q.complete(first...)
		q.complete(q.want("put "+queueVictim+" #1", "put Site.1.Hall.3.Pump #1")...)
		q.wantState(0, 0, 0)
		teststore.WantSound(t, q.store)
	})
}

// Whichever byte of a queue item is changed, the healthy messages come, and no put turns into a delete.
func TestFlippedBitInQueueItem(t *testing.T) {
	t.Parallel()
	teststore.EachEngine(t, flipEachByteOfQueueItem)
}

func flipEachByteOfQueueItem(t *testing.T, e *teststore.Engine) {
	q := newDamagedQueue(t, e, "")
	for at, length := 0, 1; at < length; at++ {
		q.damage(teststore.QueueItems, func(stored []byte) []byte {
			length = len(stored)
			stored[at] ^= 8 // This also turns the letter of a put into that of an expiry.
			return stored
		})
		messages := testkit.Must(q.Receive(t.Context(), "jobs", statestore.ReceiveOptions{Max: 10}))
		for _, m := range messages {
			if m.Kind != statestore.EventPut {
				t.Fatalf("byte %d: got %+v", at, m)
			}
		}
		q.complete(messages...)
		q.wantState(0, 0, int64(3-len(messages)))
		if len(messages) < 3 {
			testkit.Check(t, q.DropDeadLetter(t.Context(), "jobs", topicpath.MustParse(queueVictim)))
		}
		var puts []statestore.Op
		for hall := 1; hall <= 3; hall++ {
			puts = append(puts, teststore.JSON(fmt.Sprintf("Site.1.Hall.%d.Pump", hall), `{"rpm":1}`))
		}
		testkit.Must(q.ApplyBatch(t.Context(), puts))
	}
}

// letterDamages are ways to damage a dead letter, by the reason that the letter has afterwards.
var letterDamages = map[string]func([]byte) []byte{"damaged": queueDamages["garbage"], "no good ü": flipLastQueuedBit}

// newDamagedLetter returns a queue that has only the victim's dead letter, which edit has changed.
func newDamagedLetter(t *testing.T, e *teststore.Engine, edit func([]byte) []byte) *damagedQueue {
	q := newDamagedQueue(t, e, "")
	messages := q.want("put Site.1.Hall.1.Pump #1", "put "+queueVictim+" #1", "put Site.1.Hall.3.Pump #1")
	q.complete(messages[0], messages[2])
	q.settle(messages[1], statestore.MoveToDeadLetters, 0, nil)
	q.damage(teststore.DeadLetters, edit)
	return q
}

func TestDamagedDeadLetterCanBeReplayed(t *testing.T) {
	t.Parallel()
	for reason, edit := range letterDamages {
		t.Run(reason, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				q := newDamagedLetter(t, e, edit)
				q.wantUnreadableLetter(reason)
				q.replay()
				q.complete(q.want("put " + queueVictim + " #1")...)
				q.wantState(0, 0, 0)
			})
		})
	}
}

func TestUnreadableLetterSurvivesBackup(t *testing.T) {
	t.Parallel()
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		q := newDamagedQueue(t, e, "")
		q.damage(teststore.QueueItems, queueDamages["garbage"])
		q.completeHealthy()
		var file bytes.Buffer
		testkit.Must(q.store.Export(t.Context(), &file, statestore.ExportOptions{}))
		restored := teststore.Bolt(t).Open(statestore.Options{})
		testkit.Must(restored.Import(t.Context(), &file, statestore.ImportOptions{}))
		q.API = restored
		q.wantUnreadableLetter("damaged")
	})
}

func TestDamagedDeadLetterIsExportedWithoutItsValue(t *testing.T) {
	eachQueueDamage(t, letterDamages, func(t *testing.T, e *teststore.Engine, edit func([]byte) []byte) {
		q := newDamagedLetter(t, e, edit)
		_, err := q.store.Export(t.Context(), io.Discard, statestore.ExportOptions{})
		testkit.WantError(t, err, statestore.ErrDamaged, queueVictim)

		var file bytes.Buffer
		testkit.Must(q.store.Export(t.Context(), &file, statestore.ExportOptions{Damaged: func(error) {}}))
		restored := teststore.Bolt(t).Open(statestore.Options{})
		testkit.Must(restored.Import(t.Context(), &file, statestore.ImportOptions{}))
		teststore.WantSound(t, restored)
		q.API = restored
		q.wantUnreadableLetter("damaged")
		q.replay()
		q.want("put " + queueVictim + " #1")
	})
}

func TestRepairReplacesOnlyTheDeadLetterThatItSaved(t *testing.T) {
	// repairWhile calls meanwhile between the repair's read and its write.
	repairWhile := func(q *damagedQueue, wantRemoved int64, meanwhile func()) {
		q.t.Helper()
		save := func([]statestore.DamagedData) error {
			meanwhile()
			return nil
		}
		got := testkit.Must(q.store.Repair(q.t.Context(), statestore.RepairOptions{Save: save}))
		if got.Removed != wantRemoved {
			q.t.Errorf("got %+v", got)
		}
		teststore.WantSound(q.t, q.store)
	}
	eachQueueDamage(t, letterDamages, func(t *testing.T, e *teststore.Engine, edit func([]byte) []byte) {
		q := newDamagedLetter(t, e, edit)
		repairWhile(q, 0, func() {
			q.replay()
			q.settle(q.want("put " + queueVictim + " #1")[0], statestore.MoveToDeadLetters, 0, nil)
		})
		if letter := q.letters()[0]; letter.Kind != statestore.EventPut {
			t.Errorf("the newer letter has become %+v", letter)
		}

		q.damage(teststore.DeadLetters, edit)
		repairWhile(q, 1, func() {})
		q.wantUnreadableLetter("damaged")

		q.damage(teststore.DeadLetters, queueDamages["garbage"])
		repairWhile(q, 0, q.replay)
		q.wantState(1, 0, 0)
	})
}
