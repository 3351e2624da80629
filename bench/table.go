package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

const tableHeader = `| Measure | Contender | Median (lowest to highest) | p50 | p99 | Ratio (lowest to highest) |
|---|---|---|---|---|---|`

// A unit says how to print a figure.
type unit struct {
	decimals int
	suffix   string
}

var (
	perSecond      = unit{0, "/s"}
	inMicroseconds = unit{0, " µs"}
	inMilliseconds = unit{0, " ms"}
	inBytes        = unit{0, " bytes"}
	inMebibytes    = unit{0, " MiB"}
	inPercent      = unit{1, "%"}
)

// row returns an entrant's line of the table. The map has every entrant's scores, one for each round.
func row(measure string, resultUnit unit, e entrant, scores map[string][]score) string {
	var results, p50s, p99s []float64
	for _, s := range scores[e.name] {
		results = append(results, s.result)
		p50s = append(p50s, float64(s.p50)/float64(time.Microsecond))
		p99s = append(p99s, float64(s.p99)/float64(time.Microsecond))
	}

	// Each ratio is taken within one round, where both entrants met the machine in about the same state.
	var ratios []float64
	for round, baseline := range scores[e.baseline] {
		ratios = append(ratios, results[round]/baseline.result)
	}
	ratioUnit := unit{2, "× " + e.baseline}

	cells := []string{
		measure, e.name, resultUnit.spread(results), latencyCell(p50s), latencyCell(p99s), ratioUnit.spread(ratios),
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// spread returns the median of some figures with their range, as in "120 ms (110 to 135)".
// It leaves out a range whose ends look the same, and returns "" if there are no figures.
func (u unit) spread(figures []float64) string {
	if len(figures) == 0 {
		return ""
	}
	text := u.format(median(figures))
	lowest := u.number(slices.Min(figures))
	highest := u.number(slices.Max(figures))
	if lowest == highest {
		return text
	}
	return fmt.Sprintf("%s (%s to %s)", text, lowest, highest)
}

func (u unit) format(figure float64) string { return u.number(figure) + u.suffix }

// english prints numbers with a comma between the thousands.
var english = message.NewPrinter(language.English)

func (u unit) number(figure float64) string {
	return english.Sprint(number.Decimal(figure, number.Scale(u.decimals)))
}

// latencyCell returns the median of the turns' latencies, or "" for a measure that has none.
func latencyCell(microseconds []float64) string {
	if slices.Max(microseconds) == 0 {
		return ""
	}
	return inMicroseconds.format(median(microseconds))
}

// median returns the middle value, or the mean of the two middle values.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
