package storagetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// ErrDisagreement is matched by the error of [Compare] when two engines give different answers.
var ErrDisagreement = errors.New("the engines disagree")

// comparisonSteps is how many random steps Compare takes for one seed.
const comparisonSteps = 1500

// Compare makes the same random calls on an engine of each backend, and returns an error
// for the first call that fails or that the two answer differently. The seed decides all
// the calls.
//
// Both engines get the same clock, so even their revisions and times must be equal. Only
// what the contract leaves to the engine is kept out of the comparison: the order and the
// cursors of Backlog, the size of a log entry, and when the log is trimmed.
//
// Compare also fails if the calls never produced one of the outcomes that they are meant to
// cover, so that it cannot pass by doing too little.
func Compare(ctx context.Context, seed uint64, a, b Backend) (err error) {
	c := &comparison{
		ctx:           ctx,
		random:        rand.New(rand.NewPCG(seed, seed)),
		historyRandom: rand.New(rand.NewPCG(seed, 0)),
		backends:      [2]Backend{a, b},
		now:           startTime,
		seen:          map[string]bool{},
	}
	for i, backend := range c.backends {
		backend.SetClock(c.now)
		c.engines[i], err = backend.Open(storage.DefaultTenant, partitionCount, storage.LogLimits{})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.engines[i].Close()) }()
	}
	for step := range comparisonSteps {
		c.step()
		if c.err != nil {
			return fmt.Errorf("seed %d, step %d: %w", seed, step, c.err)
		}
	}
	missing := slices.DeleteFunc(wantedOutcomes(), func(outcome string) bool { return c.seen[outcome] })
	if len(missing) > 0 {
		return fmt.Errorf("seed %d never produced these outcomes: %q", seed, missing)
	}
	return nil
}

// wantedOutcomes returns what every run of Compare must have seen at least once.
func wantedOutcomes() []string {
	outcomes := []string{
		"redelivery", "delivery of an expiry", "exhausted letter", "refused settlement", "resumed scan",
		"resumed history", "tombstone in the past", "aged history",
	}
	for verdict := storage.Passed; verdict <= storage.RegistryChanged; verdict++ {
		outcomes = append(outcomes, verdictOutcome(verdict))
	}
	for _, action := range settleActions {
		outcomes = append(outcomes, settleOutcome(action))
	}
	return outcomes
}

func verdictOutcome(verdict storage.Verdict) string { return fmt.Sprintf("verdict %d", verdict) }

func settleOutcome(action storage.SettleAction) string { return fmt.Sprintf("settlement %c", action) }

// A comparison is one run of Compare.
type comparison struct {
	ctx           context.Context
	random        *rand.Rand
	historyRandom *rand.Rand // see useHistoryRandom
	backends      [2]Backend
	engines       [2]storage.Engine
	now           time.Time

	partition int             // where the current step works
	leases    []heldLease     // the most recent leases, some of which have ended
	seen      map[string]bool // the outcomes so far
	err       error           // the first failure or disagreement
}

// ask makes one call on both engines and returns the first engine's answer. A failure or a
// difference goes to c.err, together with the description of the call.
func ask[T any](c *comparison, description string, call func(storage.Engine) (T, error)) T {
	first, firstErr := call(c.engines[0])
	second, secondErr := call(c.engines[1])
	if c.err != nil {
		return first
	}
	// The answers are compared as text, in which a nil slice equals an empty one.
	firstText := fmt.Sprintf("%+v", first)
	secondText := fmt.Sprintf("%+v", second)
	if err := errors.Join(firstErr, secondErr); err != nil {
		c.err = fmt.Errorf("%s: %w", description, err)
	} else if firstText != secondText {
		c.err = fmt.Errorf("%w on %s\nfirst:  %s\nsecond: %s", ErrDisagreement, description, firstText, secondText)
	}
	return first
}

// tell is ask for a call that returns only an error.
func tell(c *comparison, description string, call func(storage.Engine) error) {
	ask(c, description, func(e storage.Engine) (struct{}, error) { return struct{}{}, call(e) })
}

// see records that an outcome has happened, if it has.
func (c *comparison) see(outcome string, happened bool) {
	if happened {
		c.seen[outcome] = true
	}
}

// pick returns one of the choices at random. A choice that is listed twice is twice as likely.
func pick[T any](c *comparison, choices ...T) T { return choices[c.random.IntN(len(choices))] }

// oneIn returns true once in n calls, on average.
func (c *comparison) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// step does one random thing. Most steps share a partition, so that they meet each other's data.
func (c *comparison) step() {
	c.partition = partition
	if c.oneIn(20) {
		c.partition = otherPartition
	}
	pick(c,
		c.advanceClock, c.advanceClock,
		c.commit, c.commit, c.commit, c.commitPlainPuts,
		c.scan, c.readLog, c.readPartition, c.changeRegistry,
		c.lease, c.lease, c.lease, c.settle, c.settle, c.settle,
		c.readQueue, c.administerQueue,
	)()
	c.historyStep()
}

// The durations of a comparison are multiples of tick, so that deadlines often fall exactly on the present.
const tick = 25 * time.Millisecond

func (c *comparison) advanceClock() {
	c.now = c.now.Add(pick(c, time.Microsecond, tick, tick, 2*tick, 4*tick))
	for _, backend := range c.backends {
		backend.SetClock(c.now)
	}
}
