package queue

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/store/feed"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

const (
	// lineLinger is how long a line outlives its last worker, who will usually be back soon.
	lineLinger = 5 * time.Second
	// recheckInterval is how often a line asks a partition of which it has heard no news. That finds
	// what nothing announces, such as a repaired queue.
	recheckInterval = 30 * time.Second
	// backlogMemory is how long a line trusts that the partitions with a backlog still have one.
	backlogMemory = 100 * time.Millisecond
)

// A line is this process's workers of one subscription. Those that found no message wait in the line,
// and only the first of them listens for news and asks storage. When that worker leaves, the next takes
// its place. So a commit wakes one worker, and a hundred workers cost no more than one.
//
// The line keeps the time at which to ask each partition again. These things bring that time forward:
//
//	a commit through any server                  the hub's tail reports it at once
//	a settlement or replay through this server   it calls wakeWorkers
//	the same through another server              the tenant's next poll shows it
//	the end of a lease or of a retry's delay     the partition's last answer gave the time
type line struct {
	manager *Manager
	queueID string
	topics  *scan.Query

	// workers and linger are guarded by the manager's mutex.
	workers int
	linger  *time.Timer

	// first holds an element while a worker is first in line. Only that worker uses notifier and poll.
	first    chan struct{}
	notifier *feed.Notifier // nil until a worker waits, and after the hub has dropped it
	poll     *tenant.Poll   // the last one that the line has seen

	// wake gets a signal when another goroutine has changed askAt.
	wake chan struct{}

	mu    sync.Mutex
	askAt []time.Time // by partition; the zero time means at once
	// backlog is the partitions that had messages due at backlogAt.
	backlog   []int
	backlogAt time.Time
}

// joinLine counts the caller as a worker of a queue, until it calls leave.
func (m *Manager) joinLine(queueID string, topics *scan.Query) *line {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.lines[queueID]
	if l == nil {
		l = &line{
			manager: m,
			queueID: queueID,
			topics:  topics,
			first:   make(chan struct{}, 1),
			poll:    m.tenant.LastPoll(),
			wake:    make(chan struct{}, 1),
			askAt:   make([]time.Time, len(m.tenant.Partitions)),
		}
		l.linger = time.AfterFunc(lineLinger, l.closeIfUnused)
		m.lines[queueID] = l
	}
	l.workers++
	return l
}

func (l *line) leave() {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	l.workers--
	if l.workers == 0 {
		l.linger.Reset(lineLinger)
	}
}

func (l *line) closeIfUnused() {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	if l.workers > 0 || l.manager.lines[l.queueID] != l {
		return
	}
	delete(l.manager.lines, l.queueID)
	if l.notifier != nil {
		l.notifier.Close()
	}
}

// wakeWorkers tells the first waiting worker, if there is one, that some partitions may have a message.
// Without a list, that is all of the subscription's partitions.
func (m *Manager) wakeWorkers(sub rules.Subscription, partitions ...int) {
	m.mu.Lock()
	l := m.lines[sub.ID]
	m.mu.Unlock()
	if l == nil {
		return
	}
	if len(partitions) == 0 {
		partitions = l.topics.Partitions()
	}
	l.askWithin(0, partitions...)
	select {
	case l.wake <- struct{}{}:
	default: // A signal is waiting already.
	}
}

// askWithin makes sure that the partitions are asked no later than delay from now.
func (l *line) askWithin(delay time.Duration, partitions ...int) {
	at := time.Now().Add(delay)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, partition := range partitions {
		if at.Before(l.askAt[partition]) {
			l.askAt[partition] = at
		}
	}
}

// takeDue returns the partitions whose time has come. The caller must ask them, and pass on what it learns
// with askWithin. Their times are reset first, so that news which comes during the asking is kept.
func (l *line) takeDue() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	var due []int
	for _, partition := range l.topics.Partitions() {
		if !l.askAt[partition].After(now) {
			due = append(due, partition)
			l.askAt[partition] = now.Add(recheckInterval)
		}
	}
	return due
}

// untilDue returns how long it is until takeDue has a partition, or limit if that is shorter.
func (l *line) untilDue(limit time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, partition := range l.topics.Partitions() {
		limit = min(limit, l.askAt[partition].Sub(now))
	}
	return limit
}

// noteBacklog remembers the partitions that have messages due.
func (l *line) noteBacklog(partitions []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog = partitions
	l.backlogAt = time.Now()
}

// pickFromBacklog returns a partition that had messages due a moment ago, if there is one.
func (l *line) pickFromBacklog() (partition int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) == 0 || time.Since(l.backlogAt) > backlogMemory {
		return 0, false
	}
	return l.backlog[rand.IntN(len(l.backlog))], true
}

// The methods below are for the worker that is first in line.

// gatherNews brings forward the partitions in which something has happened since the last call.
func (l *line) gatherNews(ctx context.Context) error {
	l.gatherPoll()
	if l.notifier != nil {
		changed, alive := l.notifier.Take()
		l.askWithin(0, changed...)
		if alive {
			return nil
		}
	}
	var err error
	l.notifier, err = l.manager.hub.Notify(ctx, l.topics)
	l.askWithin(0, l.topics.Partitions()...) // The notifier knows nothing of earlier commits.
	return err
}

func (l *line) gatherPoll() {
	before, now := l.poll, l.manager.tenant.LastPoll()
	l.poll = now
	if !now.IsFresh() || before.States == nil {
		l.askWithin(0, l.topics.Partitions()...)
		return
	}
	if now == before {
		return
	}
	for _, partition := range l.topics.Partitions() {
		was, is := before.States[partition], now.States[partition]
		if is.Err != nil || is.QueueChanges != was.QueueChanges || is.RegistryHash != was.RegistryHash {
			l.askWithin(0, partition)
		}
	}
}

// sleep waits until there may be news, or a partition is due, or the deadline has come.
func (l *line) sleep(ctx context.Context, deadline time.Time) {
	select {
	case <-l.notifier.Changed():
	case <-l.wake:
	case <-l.poll.Next:
	case <-time.After(l.untilDue(min(time.Until(deadline), tenant.MaxPollAge))):
	case <-ctx.Done():
	}
}
