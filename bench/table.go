package main

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

// A score is the outcome of one turn.
type score struct {
	result   float64
	p50, p99 time.Duration // 0 if there are none
}

func scoreOf(result float64, latencies []time.Duration) score {
	slices.Sort(latencies)
	return score{result, latencies[len(latencies)/2], latencies[len(latencies)*99/100]}
}

// An entrant is one row of a measure.
type entrant struct {
	name string
	turn func() score
	// Its result is divided by that of against. It is to be at least atLeast, or at most atMost.
	against         string
	atLeast, atMost float64
}

// race lets the entrants take turns, and prints the median of each figure.
func (r *rig) race(measure, format string, entrants ...entrant) {
	entrants = slices.DeleteFunc(entrants, func(e entrant) bool { return regexp.MustCompile(*without).MatchString(e.name) })
	if !regexp.MustCompile(*measures).MatchString(measure) {
		return
	}
	scores := map[string][]score{}
	for range *rounds {
		for _, e := range entrants {
			check(r.ctx.Err())
			scores[e.name] = append(scores[e.name], e.turn())
		}
	}
	result := func(s score) float64 { return s.result }
	for _, e := range entrants {
		own, ratio, target := median(scores[e.name], result), "", ""
		if other := scores[e.against]; other != nil {
			times := own / median(other, result)
			switch ratio = fmt.Sprintf("%.2f× %s", times, e.against); {
			case e.atLeast > 0:
				target = fmt.Sprintf("≥ %g×: %s", e.atLeast, verdict(times >= e.atLeast))
			case e.atMost > 0:
				target = fmt.Sprintf("≤ %g×: %s", e.atMost, verdict(times <= e.atMost))
			}
		}
		fmt.Printf("| %s | %s | "+format+" | %s | %s | %s | %s |\n", measure, e.name, own,
			micros(median(scores[e.name], func(s score) float64 { return float64(s.p50) })),
			micros(median(scores[e.name], func(s score) float64 { return float64(s.p99) })), ratio, target)
		measure = ""
	}
}

func median(scores []score, figure func(score) float64) float64 {
	var all []float64
	for _, s := range scores {
		all = append(all, figure(s))
	}
	slices.Sort(all)
	return (all[len(all)/2] + all[(len(all)-1)/2]) / 2
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func micros(nanos float64) string {
	if nanos == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f µs", nanos/1000)
}
