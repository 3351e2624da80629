package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/statestored/statestored/internal/budget"
)

// addMemoryMetrics reports on the memory budget.
func addMemoryMetrics(factory promauto.Factory, memory *budget.Budget) {
	gauge := func(name, help string, value func() int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	counter := func(name, help string, value func() int64) {
		factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("memory_budget_bytes", "The memory that requests may take together.",
		func() int64 { return memory.Stats().Limit })
	gauge("memory_used_bytes", "The part of the memory budget that is in use.",
		func() int64 { return memory.Stats().Used })
	counter("memory_refusals_total", "Requests refused for lack of memory.",
		func() int64 { return memory.Stats().Refusals })
	counter("memory_evictions_total", "Stalled clients cut off to free memory.",
		func() int64 { return memory.Stats().Evictions })
}
