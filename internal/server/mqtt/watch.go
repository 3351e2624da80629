package mqtt

import (
	"context"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	errCannotResync = packet.Errorf(packet.QuotaExceeded,
		"changes were missed, and the server had no memory to tell which topics are gone; subscribe again")
	errDataRef     = errcode.UnsupportedFormat.Errorf("the value is behind a data_ref, so it has no JSON")
	errUnsafeTopic = errcode.InvalidTopic.Errorf("the topic has a character that MQTT's clients refuse")
)

// run serves a subscription until it is stopped. If the watch fails, the connection ends, so that the client
// misses nothing in silence.
func (s *subscription) run() {
	defer close(s.stopped)
	defer s.stream.Close()
	err := s.watch()
	switch {
	case !s.hasStarted:
		s.started <- err
	case s.ctx.Err() == nil:
		s.connection.end(err)
	}
	for _, topic := range s.outbox.deleted { // A watch that replaces this one must send these again.
		s.known.add(topic)
	}
}

// watch turns events into messages. It always ends with an error.
func (s *subscription) watch() (err error) {
	defer caller.Recover(&err)
	for event, err := range s.stream.Watch(statestore.WatchOptions{Match: s.selection.watched}) {
		if err == nil {
			err = s.handle(event)
		}
		if err == nil && s.shouldFlush(event) {
			err = s.flush()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(s.stream.Context())
}

// shouldFlush reports whether to send the outbox after an event.
//
// The first flush lets the SUBACK go. It waits for the last current value, unless they are too many to keep.
// So a write that follows the SUBACK usually arrives as a change, and not as a current value.
func (s *subscription) shouldFlush(event *statestore.Event) bool {
	switch {
	case len(s.outbox.packets) >= outboxSize:
		return true
	case s.hasStarted:
		return !caller.MayBuffer(event)
	case s.skipCurrent:
		return s.hasSynced
	}
	return s.hasSynced || event.Kind == statestore.EventHeartbeat
}

func (s *subscription) handle(event *statestore.Event) error {
	switch event.Kind {
	case statestore.EventPut, statestore.EventDelete, statestore.EventUnreadable:
		return s.handleChange(event)
	case statestore.EventReset:
		s.known.doubtAll()
	case statestore.EventSynced:
		s.hasSynced = true
		return s.sendVanished()
	case statestore.EventStale:
		if !s.hasStarted {
			return event.Cause
		}
		// Once storage is back, the watch goes on from where it was.
	}
	return nil
}

func (s *subscription) handleChange(event *statestore.Event) error {
	topic := event.Entry.Envelope.Topic
	if topic.IsValid() && !s.selection.has(topic) {
		return nil
	}
	switch {
	case event.Kind == statestore.EventDelete:
		s.known.remove(topic)
	case topic.IsValid():
		s.known.add(topic)
	}
	if s.skipCurrent && !s.hasSynced {
		return nil
	}
	if s.options.Load().NoLocal && s.connection.ownChanges.take(s, topic, event.Entry.Revision) {
		return nil
	}

	err := event.Cause
	switch event.Kind {
	case statestore.EventDelete:
		err = s.addDelete(topic)
	case statestore.EventPut:
		err = s.addValue(&event.Entry)
	}
	return s.reportUnsent(topic, err)
}

// sendVanished sends a delete for each topic that the client has, and that the current values did not include.
func (s *subscription) sendVanished() error {
	vanished, ok := s.known.doubted()
	if !ok {
		return errCannotResync
	}
	for _, topic := range vanished {
		s.known.remove(topic)
		if err := s.reportUnsent(topic, s.addDelete(topic)); err != nil {
			return err
		}
		if len(s.outbox.packets) < outboxSize {
			continue
		}
		if err := s.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *subscription) addDelete(topic topicpath.Topic) error {
	s.outbox.deleted = append(s.outbox.deleted, topic)
	return s.addMessage(packet.Message{Topic: topicName(topic)}, false)
}

func (s *subscription) addValue(entry *statestore.Entry) error {
	env := &entry.Envelope
	if !env.DataRef.IsZero() {
		return errDataRef
	}
	writer, err := s.caller.Schema(s.stream.Context(), env.Fingerprint)
	if err != nil {
		return err
	}
	message := packet.Message{Topic: topicName(env.Topic)}
	message.Payload, err = writer.AppendJSON(nil, env.Payload, schemareg.PlainJSON)
	if err != nil {
		return err
	}
	if s.connection.version == packet.V5 {
		message.Properties = propertiesOf(entry)
	}
	return s.addMessage(message, !s.hasSynced)
}

// reportUnsent puts a report in the place of a change that could not be sent. It does nothing if cause is nil.
//
// The client gets the report even without a subscription to errorsTopic, which section 4.5 of the standard
// allows. The only other way to tell it is to disconnect, and it would then never get past that value.
func (s *subscription) reportUnsent(topic topicpath.Topic, cause error) error {
	if cause == nil {
		return nil
	}
	if code := errcode.Of(cause); code == errcode.Unavailable || code == errcode.Overloaded {
		return cause // The value is sound, and the client gets it when it connects again.
	}
	c := s.connection
	subscriptionIDs := c.errorFilters.subscriptionIDs()
	if len(subscriptionIDs) == 0 {
		subscriptionIDs = []int{0}
	}
	unsent := report{Problem: c.problem(&s.caller, cause), Topic: topicName(topic)}
	var ok bool
	s.outbox.packets, ok = c.appendReport(s.outbox.packets, unsent, subscriptionIDs)
	if !ok {
		return packet.Errorf(packet.PacketTooLarge, "%s cannot be sent: %s", errcode.Quote(unsent.Topic), unsent.Detail)
	}
	return nil
}
