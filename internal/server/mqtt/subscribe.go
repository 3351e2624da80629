package mqtt

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
)

const (
	// maxSubscriptions bounds the subscriptions of one connection.
	maxSubscriptions = 1024
	// maxQoS is the highest QoS of a subscription. The standard lets a server grant less than was asked for.
	maxQoS = 1
)

var errTooManySubscriptions = errcode.Overloaded.Errorf(
	"a connection can have %d subscriptions; use wildcards", maxSubscriptions)

// A subscription is one filter of a connection, and the watch that serves it.
type subscription struct {
	connection  *connection
	selection   selection
	options     atomic.Pointer[options] // A SUBSCRIBE with the same filter replaces them.
	sharesPlace bool                    // whether it takes no place of its own among the server's streams

	caller caller.Caller
	stream *caller.Stream
	ctx    context.Context // ends when the subscription is stopped, or its connection ends
	cancel context.CancelFunc

	started      chan error      // receives nil when the SUBACK may be sent, or why the watch could not start
	acknowledged <-chan struct{} // is closed once the SUBACK has been sent
	stopped      chan struct{}   // is closed when the watch's goroutine has ended

	// While the watch's goroutine runs, no other uses these.
	hasStarted  bool
	hasSynced   bool // whether the current values have all come once
	skipCurrent bool // The client wants only the changes.
	known       *knownTopics
	outbox      outbox
}

type options struct {
	packet.Filter
	subscriptionID int
}

// handleSubscribe starts a watch for each filter, and then sends the SUBACK.
func (c *connection) handleSubscribe(body []byte) error {
	p, err := packet.ParseSubscribe(c.version, body)
	if err != nil {
		return err
	}
	c.queue.drain() // The current values include what the client has published before.

	acknowledged := make(chan struct{})
	reasons := make([]packet.Reason, len(p.Filters))
	var firstRefusal *report
	for i, filter := range p.Filters {
		filter.QoS = min(filter.QoS, maxQoS)
		reasons[i] = packet.Reason(filter.QoS)
		if matchesErrorsTopic(filter.Text) {
			c.errorFilters.add(filter.Text, p.SubscriptionID)
			reasons[i] = packet.Success // QoS 0, so that no report waits for the client's acknowledgements.
			continue
		}
		s := &subscription{connection: c, acknowledged: acknowledged}
		s.options.Store(&options{Filter: filter, subscriptionID: p.SubscriptionID})
		s.caller = c.server.gateway.Begin(c.ctx, c.server.subscribes, method, "SUBSCRIBE")
		err := c.subscribe(s)
		if err == nil {
			continue
		}
		if c.ctx.Err() != nil {
			s.caller.End(http.StatusServiceUnavailable)
			return context.Cause(c.ctx)
		}
		problem := c.refuse(&s.caller, "subscription", filter.Text, err)
		s.caller.End(problem.Status)
		if problem.Status >= http.StatusInternalServerError || errors.Is(err, errcode.Unauthenticated) {
			return err // Clients connect again by themselves, but few repeat a SUBSCRIBE.
		}
		reasons[i] = subscribeReason(err)
		if firstRefusal == nil {
			firstRefusal = &report{Problem: problem, Topic: filter.Text}
		}
	}
	c.send(c.suback(p.ID, reasons, firstRefusal))
	close(acknowledged)
	return nil
}

// suback returns a SUBACK, and the report of the refusal if there is one.
func (c *connection) suback(id uint16, reasons []packet.Reason, refusal *report) []byte {
	var detail string
	if refusal != nil && !c.omitsReasonStrings {
		detail = refusal.Detail
	}
	answer := c.withText(detail, func(text string) []byte {
		return packet.AppendFilterAck(nil, c.version, packet.TypeSuback, id, reasons, text)
	})
	if refusal != nil {
		answer, _ = c.appendReport(answer, *refusal, c.errorFilters.subscriptionIDs())
	}
	return answer
}

// subscribe starts a subscription, and waits until its watch is under way. After an error, end s.caller.
func (c *connection) subscribe(s *subscription) (err error) {
	opts := s.options.Load()
	earlier := c.subscriptions[opts.Text]
	if earlier != nil && opts.RetainHandling != packet.SendRetained {
		c.ownChanges.follow(earlier, opts.NoLocal)
		earlier.options.Store(opts) // Its watch goes on, so that no change is lost.
		s.caller.End(http.StatusOK)
		return nil
	}
	if earlier == nil && len(c.subscriptions) == maxSubscriptions {
		return errTooManySubscriptions
	}
	s.selection, err = parseFilter(opts.Text)
	if err != nil {
		return err
	}
	if err := s.authorise(); err != nil {
		return err
	}

	s.known = &knownTopics{gateway: c.server.gateway}
	if earlier != nil { // To the client, the new watch is a reset of the earlier one.
		c.stopWatch(earlier)
		s.known = earlier.known
		s.known.doubtAll()
	}
	if err := c.startWatch(s); err != nil {
		s.known.forget()
		return err
	}
	return nil
}

func (s *subscription) authorise() error {
	c := s.connection
	if err := s.caller.Authenticate(c.ctx, c.token, nil); err != nil {
		return err
	}
	var err error
	for _, pattern := range s.selection.wanted {
		if err = s.caller.CheckReadSome(c.ctx, pattern); err == nil {
			break
		}
	}
	return err
}

func (c *connection) startWatch(s *subscription) (err error) {
	opts := s.options.Load()
	s.ctx, s.cancel = context.WithCancel(c.ctx)
	s.sharesPlace = !c.streamIsLent
	if s.sharesPlace {
		s.stream, err = s.caller.OpenSharedStream(s.ctx)
	} else {
		s.stream, err = s.caller.OpenStream(s.ctx)
	}
	if err != nil {
		s.cancel()
		return err
	}
	s.skipCurrent = opts.RetainHandling == packet.SendNoRetained
	s.started = make(chan error, 1)
	s.stopped = make(chan struct{})
	go s.run()
	if err := <-s.started; err != nil {
		s.cancel()
		<-s.stopped
		return err
	}
	if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[opts.Text] = s
	c.streamIsLent = true
	c.ownChanges.follow(s, opts.NoLocal)
	return nil
}

// stopWatch ends a subscription, and waits until it sends no more. It leaves s.known to the caller.
func (c *connection) stopWatch(s *subscription) {
	s.cancel()
	<-s.stopped
	s.caller.End(http.StatusOK)
	delete(c.subscriptions, s.options.Load().Text)
	c.ownChanges.follow(s, false)
	if s.sharesPlace {
		c.streamIsLent = false
	}
}

func (c *connection) unsubscribe(filter string) (existed bool) {
	s := c.subscriptions[filter]
	if s == nil {
		return c.errorFilters.remove(filter)
	}
	c.stopWatch(s)
	s.known.forget()
	return true
}

func (c *connection) handleUnsubscribe(body []byte) error {
	id, filters, err := packet.ParseUnsubscribe(c.version, body)
	if err != nil {
		return err
	}
	reasons := make([]packet.Reason, len(filters))
	for i, filter := range filters {
		if !c.unsubscribe(filter) {
			reasons[i] = packet.NoSubscriptionExisted
		}
	}
	c.send(packet.AppendFilterAck(nil, c.version, packet.TypeUnsuback, id, reasons, ""))
	return nil
}
