package boltstore

// queueClockKey is the key, in a partition's own bucket, of the queue clock's last reading and its lead.
var queueClockKey = []byte("queue-clock")

// A queueClock is a reading of the clock that storage.Queues explains.
type queueClock struct {
	now, lead  int64
	hasStepped bool // The engine's clock has stepped back, so lead is not the stored one.
	isSaved    bool
}

func (p *partition) readQueueClock() queueClock {
	last, rest, _ := cutInt(p.root.Get(queueClockKey)) // Both numbers start as 0.
	lead, _, _ := cutInt(rest)
	now := max(p.now+lead, last)
	hasStepped := p.now+lead < last
	return queueClock{now: now, lead: now - p.now, hasStepped: hasStepped, isSaved: now == last && !hasStepped}
}

func (q *queue) saveClock() {
	if q.clock.isSaved {
		return
	}
	q.keepError(q.partition.root.Put(queueClockKey, append(encodeInt(q.clock.now), encodeInt(q.clock.lead)...)))
	q.clock.isSaved = true
}
