// Package demo simulates a small fleet of sensors, in the middle of a schema change.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const (
	sensorsPerSite = 8
	// reportInterval is the time from one sensor's report to the next sensor's.
	reportInterval = 100 * time.Millisecond

	drainPerReport = 0.05 // percent of a battery
	lowBattery     = 5    // percent, below which the battery is replaced
)

type site struct {
	id, name            string
	latitude, longitude float64
	openedOn            string
	celsius             float64 // where its sensors' readings start
}

var sites = []site{
	{"berlin", "Berlin cold store", 52.52, 13.405, "2020-03-01", 4},
	{"lisbon", "Lisbon depot", 38.722, -9.139, "2021-03-01", 11},
	{"oslo", "Oslo greenhouse", 59.914, 10.752, "2022-03-01", 18},
}

type sensor struct {
	siteID         string
	number         int // from 1, within its site
	celsius        float64
	batteryPercent float64
	sequence       int64 // of its last reading
}

// Start fills an empty store with the example schemas, a subscription and the fleet's first
// values. It returns a function that keeps the sensors reporting until its context is done.
func Start(ctx context.Context, store *statestore.Store) (run func(context.Context), err error) {
	if err := register(ctx, store.Registry().As("demo")); err != nil {
		return nil, err
	}
	// No worker takes its messages, so that the console has a backlog to show.
	subscription := schemareg.Subscription{Name: "search-index", Pattern: topicpath.MustParsePattern("Site.*.Info")}
	if _, _, err := store.Subscribe(ctx, subscription); err != nil {
		return nil, err
	}

	var sensors []*sensor
	var ops []statestore.Op
	for _, site := range sites {
		ops = append(ops, site.info())
		for i := range sensorsPerSite {
			s := &sensor{siteID: site.id, number: i + 1, celsius: site.celsius, batteryPercent: between(40, 100)}
			sensors = append(sensors, s)
			ops = append(ops, s.report()...)
		}
	}
	results, err := store.ApplyBatch(ctx, ops)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.Err != nil {
			return nil, result.Err
		}
	}
	return func(ctx context.Context) { keepReporting(ctx, store, sensors) }, nil
}

// keepReporting lets a random sensor report every reportInterval, until ctx is done.
func keepReporting(ctx context.Context, store *statestore.Store, sensors []*sensor) {
	ticks := time.Tick(reportInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s := sensors[rand.IntN(len(sensors))]
			_, _ = store.ApplyBatch(ctx, s.report()) // A write may fail, as a visitor may have retired its version.
		}
	}
}

// info returns the write of the site's description.
func (s site) info() statestore.Op {
	const format = `{"name":%q,"location":{"latitude":%g,"longitude":%g},"opened_on":%q,"labels":{"tier":"gold"}}`
	return putf("Site."+s.id+".Info", format, s.name, s.latitude, s.longitude, s.openedOn)
}

// report moves the sensor's state on by one step, and returns the writes of its reading and its battery.
func (s *sensor) report() []statestore.Op {
	s.sequence++
	s.celsius += rand.NormFloat64() / 5
	s.batteryPercent -= drainPerReport
	if s.batteryPercent < lowBattery {
		s.batteryPercent = 100
	}

	version := "1.1"
	humidity := fmt.Sprintf(`,"humidity":%.1f`, between(55, 65))
	if s.number%3 == 0 { // Every third sensor has older firmware.
		version = "1.0"
		humidity = ""
	}
	entity := fmt.Sprintf("Site.%s.Sensor.%d", s.siteID, s.number)
	reading := putf(entity+".Reading", `{"celsius":%.2f,"taken_at":%d%s}`, s.celsius, time.Now().UnixMilli(), humidity)
	reading.Version = version
	reading.Envelope.Producer.ID = fmt.Sprint("sensor-", s.number)
	reading.Envelope.Sequence = s.sequence
	battery := putf(entity+".Battery", `{"percent":%.0f}`, s.batteryPercent)
	return []statestore.Op{reading, battery}
}

// putf returns a put of the formatted JSON.
func putf(topic, format string, args ...any) statestore.Op {
	return statestore.Op{
		Envelope: avroenv.Envelope{Topic: topicpath.MustParse(topic)},
		JSON:     fmt.Appendf(nil, format, args...),
	}
}

// between returns a random number from low up to high.
func between(low, high float64) float64 { return low + (high-low)*rand.Float64() }
