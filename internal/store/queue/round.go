package queue

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
)

const (
	// startingInterval is how soon a waiting worker looks again at a subscription that is starting.
	startingInterval = 250 * time.Millisecond
	// maxNextDue bounds the wait for a topic that is due later, since the storage's clock may jump.
	maxNextDue = 5 * time.Second
	// findTimeout bounds the question which partitions have messages, so that one slow shard
	// does not hold up the messages of the others for long.
	findTimeout = time.Second
)

// lease asks some of a subscription's partitions for messages. retryAfter says how soon to ask a partition
// again, and lacks those whose queues are empty. It reports an error only if it has no messages, so that
// the failure of one shard does not hide the others' messages.
func (l *line) lease(
	ctx context.Context, sub rules.Subscription, partitions []int, limit int,
) (messages []Message, retryAfter map[int]time.Duration, err error) {
	round := leaseRound{manager: l.manager, sub: sub, limit: limit, retryAfter: map[int]time.Duration{}}
	switch {
	case ctx.Err() != nil:
		round.putOff(partitions, 0)
		return nil, round.retryAfter, interrupted(ctx)
	case sub.Starting:
		round.putOff(partitions, startingInterval)
		return nil, round.retryAfter, nil
	case len(partitions) == 0:
		return nil, round.retryAfter, nil
	}

	// The front end holds the messages until they are sent. A worker that goes on to wait holds nothing.
	claim := budget.ClaimOf(ctx)
	if err := claim.ReserveValues(ctx, limit, maxAnswerBytes); err != nil {
		round.putOff(partitions, 0)
		return nil, round.retryAfter, err
	}
	defer func() {
		if len(messages) == 0 {
			claim.Release()
		}
	}()

	round.token = newToken()
	if partition, ok := l.pickFromBacklog(); ok && slices.Contains(partitions, partition) {
		// While there is a backlog, one partition often fills the round, and saves the search for others.
		round.leaseFrom(ctx, partition)
		partitions = slices.DeleteFunc(slices.Clone(partitions), func(p int) bool { return p == partition })
	}
	if len(partitions) > 1 && !round.isOver() {
		due, unknown := round.findDue(ctx, partitions)
		l.noteBacklog(due)
		partitions = slices.Concat(rotateAtRandom(due), rotateAtRandom(unknown))
	}
	for len(partitions) > 0 && !round.isOver() {
		round.leaseFrom(ctx, partitions[0])
		partitions = partitions[1:]
	}
	round.putOff(partitions, 0)

	if len(round.messages) > 0 {
		return round.messages, round.retryAfter, nil
	}
	if errors.Is(round.firstErr, errcode.OutcomeUnknown) || errors.Is(round.firstErr, errcode.Damaged) {
		// Whatever was leased comes again when its lease ends, so the caller may simply retry.
		// A worker must also outlast damage to a whole partition, and older ones stop at the code for that.
		return nil, round.retryAfter, errcode.Unavailable.Errorf("receiving: %v", round.firstErr)
	}
	return nil, round.retryAfter, round.firstErr
}

// rotateAtRandom starts the list at a random partition, so that none is starved.
func rotateAtRandom(partitions []int) []int {
	if len(partitions) == 0 {
		return nil
	}
	first := rand.IntN(len(partitions))
	return slices.Concat(partitions[first:], partitions[:first])
}

// A leaseRound collects the messages of one pass over a subscription's partitions.
type leaseRound struct {
	manager *Manager
	sub     rules.Subscription
	token   string
	limit   int

	messages   []Message
	bytes      int
	firstLease time.Time             // zero until the round holds a lease
	retryAfter map[int]time.Duration // by partition
	firstErr   error
}

// timeLimit is how long a round may go on once it holds a lease. That lease is running out
// meanwhile, so the round does not wait long for a slow partition.
func (r *leaseRound) timeLimit() time.Duration { return max(r.sub.Lease/10, 200*time.Millisecond) }

// isOver reports whether the round is full, or too late to try another partition.
// A partition is tried only in the first quarter of the time limit, so that it has time to answer.
func (r *leaseRound) isOver() bool {
	isLate := len(r.messages) > 0 && time.Since(r.firstLease) > r.timeLimit()/4
	return len(r.messages) == r.limit || r.bytes >= maxAnswerBytes || isLate
}

// putOff records that the partitions were not asked, and should be after a delay.
func (r *leaseRound) putOff(partitions []int, delay time.Duration) {
	for _, partition := range partitions {
		r.retryAfter[partition] = delay
	}
}

// findDue asks all the partitions at once which of them have a topic due. That costs far less than
// a lease from each. unknown has the partitions that gave no answer.
func (r *leaseRound) findDue(ctx context.Context, partitions []int) (due, unknown []int) {
	timeout := findTimeout
	if !r.firstLease.IsZero() {
		timeout = min(timeout, r.timeLimit()/4)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	poll := r.manager.tenant.LastPoll()
	for i, first := range r.manager.tenant.Engine.LeasesDue(ctx, partitions, r.sub.Queue()) {
		partition := partitions[i]
		switch {
		case first.Err != nil || poll.ShowsFailure(partition): // The queue of a lost partition looks empty.
			unknown = append(unknown, partition)
		case first.At <= first.Now:
			due = append(due, partition)
		case first.At != storage.Never:
			r.retryAfter[partition] = time.Duration(min(first.At-first.Now, maxNextDue.Milliseconds())) * time.Millisecond
		}
	}
	return due, unknown
}

// leaseFrom adds the messages that one partition has ready.
func (r *leaseRound) leaseFrom(ctx context.Context, partition int) {
	deliveries, nextDue, err := r.askEngine(ctx, partition)
	if err != nil {
		r.firstErr = cmp.Or(r.firstErr, err)
		r.retryAfter[partition] = 0
		return
	}
	if nextDue >= 0 {
		r.retryAfter[partition] = min(nextDue, maxNextDue)
	}
	if len(deliveries) > 0 && r.firstLease.IsZero() {
		r.firstLease = time.Now()
	}
	for _, delivery := range deliveries {
		r.bytes += len(delivery.Record.Body)
		message, err := r.manager.decode(ctx, delivery)
		if isDamage(err) {
			r.manager.giveUp(ctx, r.sub, r.token, delivery, err)
			continue
		}
		if err != nil {
			r.firstErr = cmp.Or(r.firstErr, err)
			continue
		}
		message.Receipt = newReceipt(r.sub, r.token, delivery.Topic)
		message.LeaseExpiresAt = timeOf(delivery.Until)
		r.messages = append(r.messages, message)
	}
}

func (r *leaseRound) askEngine(ctx context.Context, partition int) ([]storage.Delivery, time.Duration, error) {
	if !r.firstLease.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.firstLease.Add(r.timeLimit()))
		defer cancel()
	}
	room := r.limit - len(r.messages)
	return r.manager.tenant.Engine.Lease(ctx, partition, r.sub.Queue(), r.token, room, maxAnswerBytes-r.bytes)
}
