// Package metrics keeps one server's Prometheus metrics.
//
// No label takes its value from a request, so a client cannot create series.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/store/observe"
	"github.com/statestored/statestored/statestore"
)

const (
	// maxSeries bounds each metric whose labels are names from the registry.
	maxSeries = 1000
	// otherLabel replaces those names in the rejections beyond maxSeries.
	otherLabel = "(other)"
)

var (
	secondsBuckets   = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
	batchSizeBuckets = []float64{1, 2, 4, 8, 16, 32, 64, 128, 256}
)

// Metrics are the measurements of one store and its server. They are safe for concurrent use.
type Metrics struct {
	// Handler serves all the metrics to Prometheus.
	Handler http.Handler
	// Watchers is the number of open watches.
	Watchers prometheus.Gauge
	// Connections is the number of open connections.
	Connections prometheus.Gauge
	// MQTT has the metrics of the MQTT listener.
	MQTT *MQTT

	requests    *prometheus.CounterVec
	durations   *prometheus.HistogramVec
	commitSizes prometheus.Observer
	readSizes   prometheus.Observer
	watchLag    prometheus.Observer
	losses      *prometheus.CounterVec
	damage      *prometheus.CounterVec
	rejections  *prometheus.CounterVec

	mu              sync.Mutex
	rejectionSeries map[rejectionLabels]bool // the series that rejections has so far
}

type rejectionLabels struct{ tenant, code, typ, definition string }

// New returns the metrics of a store and of a memory budget, and makes them the store's observer.
func New(store *statestore.Store, memory *budget.Budget) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	prefixed := prometheus.WrapRegistererWithPrefix("statestored_", registry)
	factory := promauto.With(prefixed)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}

	batchSizes := histogram("batch_size", "Operations in one trip to storage.", batchSizeBuckets, "kind")
	watchLag := histogram("watch_lag_seconds",
		"Time from a commit, by the storage's clock, until a watcher was given it.", secondsBuckets)
	m := &Metrics{
		Handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		Watchers:    gauge("watchers", "Open watches."),
		Connections: gauge("connections", "Open connections of clients."),
		MQTT:        newMQTT(factory),
		requests:    counter("requests_total", "Requests answered.", "route", "status"),
		durations: histogram("request_duration_seconds",
			"Time to answer a request that is not a stream.", secondsBuckets, "route"),
		commitSizes: batchSizes.WithLabelValues("commit"),
		readSizes:   batchSizes.WithLabelValues("read"),
		watchLag:    watchLag.WithLabelValues(),
		losses: counter("storage_losses_total",
			"Times that storage was found to have lost what it had acknowledged.", "what"),
		damage:          counter("damage_total", "Times that a read or a write met damaged data.", "tenant"),
		rejections:      counter("rejections_total", "Writes that failed.", "tenant", "code", "type", "definition"),
		rejectionSeries: map[rejectionLabels]bool{},
	}
	addMemoryMetrics(factory, memory)
	// An alert can see the first loss only if the counter was reported as 0 before.
	for _, what := range []observe.Loss{observe.Values, observe.Registry} {
		m.losses.WithLabelValues(string(what))
	}
	openTenants := store.Observe(m) //nolint:staticcheck // It is deprecated for all but the server.
	prefixed.MustRegister(tenantCollector{openTenants: openTenants})
	return m
}

// A Route records the requests of one kind. Its series appear when it is first used.
type Route struct {
	name     string
	requests *prometheus.CounterVec
	// These two remember the series that most requests need, to save looking them up.
	successes func() prometheus.Counter
	duration  func() prometheus.Observer
}

// Route returns the recorder for the requests with a label such as "PUT /v1/state/*".
func (m *Metrics) Route(name string) *Route {
	return &Route{
		name:      name,
		requests:  m.requests,
		successes: sync.OnceValue(func() prometheus.Counter { return m.requests.WithLabelValues(name, "200") }),
		duration:  sync.OnceValue(func() prometheus.Observer { return m.durations.WithLabelValues(name) }),
	}
}

// Count counts a request that was answered with an HTTP status.
func (r *Route) Count(status int) {
	if status == http.StatusOK {
		r.successes().Inc()
		return
	}
	r.requests.WithLabelValues(r.name, strconv.Itoa(status)).Inc()
}

// Time records how long a request took.
func (r *Route) Time(took time.Duration) { r.duration().Observe(took.Seconds()) }

// Committed records the size of one commit. It is part of [observe.Observer].
func (m *Metrics) Committed(operations int) { m.commitSizes.Observe(float64(operations)) }

// Fetched records the size of one read from storage. It is part of [observe.Observer].
func (m *Metrics) Fetched(topics int) { m.readSizes.Observe(float64(topics)) }

// Delivered records how long a change took to reach a watcher. A negative lag comes from skew
// between two clocks, and counts as 0. It is part of [observe.Observer].
func (m *Metrics) Delivered(lag time.Duration) { m.watchLag.Observe(max(lag, 0).Seconds()) }

// Lost counts a loss of data by storage. It is part of [observe.Observer].
func (m *Metrics) Lost(what observe.Loss) { m.losses.WithLabelValues(string(what)).Inc() }

// Damaged counts a meeting with damaged data. It is part of [observe.Observer].
func (m *Metrics) Damaged(tenant string) { m.damage.WithLabelValues(tenant).Inc() }

// Rejected counts a write that failed. Once the metric has maxSeries series, a failure with new
// labels is counted by its code alone. It is part of [observe.Observer].
func (m *Metrics) Rejected(tenant, code, typ, definition string) {
	labels := rejectionLabels{tenant: tenant, code: code, typ: typ, definition: definition}
	m.mu.Lock()
	if !m.rejectionSeries[labels] && len(m.rejectionSeries) >= maxSeries {
		labels = rejectionLabels{tenant: otherLabel, code: code, typ: otherLabel, definition: otherLabel}
	}
	m.rejectionSeries[labels] = true
	m.mu.Unlock()
	m.rejections.WithLabelValues(labels.tenant, labels.code, labels.typ, labels.definition).Inc()
}
