package typed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// TestAFleetCrossesABreakingChange takes a fleet from major 1 to 2. Publishers, watchers, mirrors and workers
// of both majors run all the while, and each reader checks every value that it meets.
func TestAFleetCrossesABreakingChange(t *testing.T) {
	size := 10_000
	if testing.Short() {
		size = 400
	}
	for name, engine := range map[string]func(*testing.T) *teststore.Engine{"bolt": teststore.Bolt, "redis": teststore.Redis} {
		t.Run(name, func(t *testing.T) { upgradeFleet(t, engine(t).Open(statestore.Options{Partitions: 4}), size) })
	}
}

func upgradeFleet(t *testing.T, store *statestore.Store, size int) {
	ctx := t.Context()
	f := newFleet(t, store, size)
	registry := f.client.Registry()
	teststore.Register(t, registry, teststore.Silo1)
	_, _, err := registry.Define(ctx, schemareg.Definition{
		Name: "silos", Pattern: allSilos, Producer: "plc", Consumers: []schemareg.Consumer{{ID: "old", Majors: []int{1}}},
	})
	testkit.Check(t, err)
	f.fill()

	// The devices are in four groups. The last never writes again, so only the migration moves it.
	oldReaders := startReaders(f, "old", f.old.Reader, func(v oldSilo) int64 { return int64(v.Tonnes) * 1000 })
	f.publish(0, f.putOld)
	f.awaitWrites()

	teststore.Register(t, registry, teststore.Silo2)
	teststore.SetConversions(t, store, teststore.SiloUp, teststore.SiloDown)
	testkit.Must(registry.Acknowledge(ctx, "Silo", 2, "old")) // It reads major 2 through the conversion.
	newReaders := startReaders(f, "new", f.new.Reader, func(v newSilo) int64 { return v.Kilos })
	f.publish(1, f.putNew)
	f.publish(2, f.putNew, f.putOld) // These are upgraded and rolled back, again and again.
	f.awaitWrites()

	if migrated := f.migrate(); migrated < size/4 {
		t.Errorf("only %d values were migrated", migrated)
	}
	f.awaitWrites()
	testkit.Must(registry.SetStatus(ctx, "Silo", 1, schemareg.StatusChange{Status: schemareg.Retired, Force: true}))
	f.migrate() // for what the old publishers have written since
	f.awaitWrites()

	usage := testkit.Must(registry.Usage(ctx, "Silo"))
	equal(t, []int64{usage.Fingerprints[0].Values, usage.Fingerprints[1].Values}, []int64{0, int64(size)})
	f.stopPublishers()
	const inADrawer = 3
	equal(t, f.write(inADrawer, f.putOld).Version.String(), "2.0")

	oldReaders.wantAllValues()
	newReaders.wantAllValues()
	teststore.WantSound(t, store)
}

var allSilos = topicpath.MustParsePattern("Site.*.Bay.*.Silo")

// A fleet is a number of devices, each with one topic. A value names its device and counts that
// device's writes, so a reader can tell a wrong or a missed value.
type fleet struct {
	t      *testing.T
	client *client.Client
	old    *typed.Type[oldSilo]
	new    *typed.Type[newSilo]

	topics  []topicpath.Topic
	devices map[topicpath.Topic]int
	sent    []atomic.Int64 // for each device, the number of its latest write, which may still be on its way

	stopping   atomic.Bool
	publishers sync.WaitGroup
	writes     []*atomic.Int64 // of each publisher
}

// writesPerDevice is above what the test reaches.
const writesPerDevice = 100_000

func tonnesOf(device int, write int64) int64 { return int64(device)*writesPerDevice + write }

func newFleet(t *testing.T, store *statestore.Store, size int) *fleet {
	c := teststore.Connect(t, teststore.Serve(t, store))
	f := &fleet{
		t: t, client: c, old: mustBind[oldSilo](c, teststore.Silo1), new: mustBind[newSilo](c, teststore.Silo2),
		devices: map[topicpath.Topic]int{}, sent: make([]atomic.Int64, size),
	}
	for device := range size {
		topic := topicpath.MustParse(fmt.Sprintf("Site.%d.Bay.%d.Silo", device/100, device))
		f.topics = append(f.topics, topic)
		f.devices[topic] = device
	}
	t.Cleanup(f.stopPublishers)
	return f
}

// A putFunc puts a value in one major.
type putFunc func(env avroenv.Envelope, tonnes int64) (statestore.Result, error)

func (f *fleet) putOld(env avroenv.Envelope, tonnes int64) (statestore.Result, error) {
	return f.old.PutEnvelope(f.t.Context(), env, oldSilo{Tonnes: int(tonnes)})
}

func (f *fleet) putNew(env avroenv.Envelope, tonnes int64) (statestore.Result, error) {
	return f.new.PutEnvelope(f.t.Context(), env, newSilo{Kilos: tonnes * 1000})
}

// write makes a device's next write.
func (f *fleet) write(device int, put putFunc) statestore.Result {
	number := f.sent[device].Add(1)
	env := avroenv.Envelope{Topic: f.topics[device], Producer: avroenv.Producer{ID: "plc"}, Sequence: number}
	result, err := put(env, tonnesOf(device, number))
	if err != nil || result.Gap != 0 {
		f.t.Errorf("the write %d of %s: %+v, %v", number, env.Topic, result, err)
	}
	return result
}

// fill makes each device's first write, in major 1.
func (f *fleet) fill() {
	for topics := range slices.Chunk(f.topics, 200) {
		var puts sync.WaitGroup
		for _, topic := range topics {
			puts.Go(func() { f.write(f.devices[topic], f.putOld) })
		}
		puts.Wait()
	}
}

// publish writes to random devices of one of four groups, until stopPublishers.
func (f *fleet) publish(group int, puts ...putFunc) {
	writes := new(atomic.Int64)
	f.writes = append(f.writes, writes)
	random := rand.New(rand.NewPCG(1, uint64(group)))
	f.publishers.Go(func() {
		for !f.stopping.Load() && !f.t.Failed() {
			f.write(4*random.IntN(len(f.topics)/4)+group, puts[random.IntN(len(puts))])
			writes.Add(1)
		}
	})
}

// awaitWrites waits until each publisher has made some more writes.
func (f *fleet) awaitWrites() {
	for _, writes := range f.writes {
		goal := writes.Load() + 20
		eventually(f.t, "a publisher has written", func() bool { return writes.Load() >= goal || f.t.Failed() })
	}
}

func (f *fleet) stopPublishers() {
	f.stopping.Store(true)
	f.publishers.Wait()
}

func (f *fleet) migrate() (migrated int) {
	opts := statestore.MigrateOptions{Type: "Silo", To: 2}
	for {
		step := testkit.Must(f.client.Migrate(f.t.Context(), opts))
		migrated += step.Migrated
		if len(step.Failed) > 0 {
			f.t.Errorf("the migration failed on %v", step.Failed)
		}
		if step.Next == "" {
			return migrated
		}
		opts.Cursor = step.Next
	}
}

// writeIn returns the number of the write that made a value, and fails the test if no write did.
func (f *fleet) writeIn(topic topicpath.Topic, kilos int64) int64 {
	device := f.devices[topic]
	number := kilos/1000 - tonnesOf(device, 0)
	if kilos%1000 != 0 || number < 1 || number > f.sent[device].Load() {
		f.t.Errorf("%s was never %d kilos", topic, kilos)
	}
	return number
}

// readers are a watcher, a mirror and a worker of one major.
type readers[T any] struct {
	*fleet
	name    string
	reader  *typed.Reader[T]
	kilosOf func(T) int64
	mirror  *typed.Mirror[T]
	// For each device, the number of the latest write that was seen.
	watched, worked []atomic.Int64
}

func startReaders[T any](f *fleet, name string, reader *typed.Reader[T], kilosOf func(T) int64) *readers[T] {
	t := f.t
	r := &readers[T]{
		fleet: f, name: name, reader: reader, kilosOf: kilosOf,
		watched: make([]atomic.Int64, len(f.topics)), worked: make([]atomic.Int64, len(f.topics)),
	}
	_, _, err := f.client.Subscribe(t.Context(), schemareg.Subscription{Name: name, Pattern: allSilos, Start: schemareg.FromCurrent})
	testkit.Check(t, err)
	r.mirror = reader.Mirror(t.Context(), typed.MirrorOptions{
		Match:   allSilos,
		OnError: func(topic topicpath.Topic, err error) { t.Errorf("the %s mirror, %s: %v", name, topic, err) },
	})
	t.Cleanup(r.mirror.Close)

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(r.watch)
	running.Go(r.work)
	testkit.Check(t, r.mirror.WaitSynced(t.Context()))
	return r
}

// watch checks that each topic's writes come one by one. A migration repeats one, and only a reset may skip some.
func (r *readers[T]) watch() {
	previous := map[topicpath.Topic]int64{}
	for e, err := range r.reader.Watch(r.t.Context(), statestore.WatchOptions{Match: allSilos}) {
		topic := e.Entry.Envelope.Topic
		switch {
		case r.t.Context().Err() != nil:
			return
		case err != nil || e.Err != nil || e.Kind == statestore.EventDelete:
			r.t.Errorf("the %s watcher got %+v and %v", r.name, e, err)
		case e.Kind == statestore.EventReset:
			clear(previous)
		case e.Kind == statestore.EventPut:
			number := r.writeIn(topic, r.kilosOf(e.Value))
			if before, ok := previous[topic]; ok && number != before && number != before+1 {
				r.t.Errorf("the %s watcher got the write %d of %s after %d", r.name, number, topic, before)
			}
			previous[topic] = number
			r.watched[r.devices[topic]].Store(number)
		}
	}
}

// work checks that no topic goes back to an earlier write. A subscription may skip writes that are outdated.
func (r *readers[T]) work() {
	ctx := r.t.Context()
	opts := typed.WorkOptions{Concurrency: statestore.MaxReceive, OnError: func(err error) {
		if ctx.Err() == nil {
			r.t.Errorf("the %s worker: %v", r.name, err)
		}
	}}
	err := r.reader.Work(ctx, r.name, opts, func(_ context.Context, m typed.Message[T]) error {
		topic := m.Entry.Envelope.Topic
		number := r.writeIn(topic, r.kilosOf(m.Value))
		if before := r.worked[r.devices[topic]].Swap(number); number < before {
			return fmt.Errorf("got the write %d after %d", number, before)
		}
		return nil
	})
	if ctx.Err() == nil {
		r.t.Errorf("the %s worker has ended: %v", r.name, err)
	}
}

// wantAllValues waits until the readers have each device's last write, and checks a listing too.
func (r *readers[T]) wantAllValues() {
	for device, topic := range r.topics {
		last := r.sent[device].Load()
		eventually(r.t, fmt.Sprintf("the %s readers have the last write of %s", r.name, topic), func() bool {
			mirrored := testkit.Must(r.mirror.Get(topic))
			inMirror := r.writeIn(topic, r.kilosOf(mirrored.Value))
			return r.t.Failed() || inMirror == last && r.watched[device].Load() == last && r.worked[device].Load() == last
		})
	}
	listed := 0
	for entry, err := range r.reader.All(r.t.Context(), allSilos) {
		testkit.Check(r.t, err)
		topic := entry.Envelope.Topic
		equal(r.t, r.writeIn(topic, r.kilosOf(entry.Value)), r.sent[r.devices[topic]].Load())
		listed++
	}
	equal(r.t, listed, len(r.topics))
	equal(r.t, testkit.Must(r.client.Subscription(r.t.Context(), r.name)).DeadLetters, 0)
}
