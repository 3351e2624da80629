package mqtt

import (
	"net/http"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/statestore"
)

type outcome = statestore.BatchItem[statestore.Result]

var errAfterFailure = errcode.Unavailable.Errorf("an earlier publish of the connection could not be stored")

// commit writes a batch of queued packets to the store, and then answers them in order.
func (c *connection) commit(batch []*request) {
	var writes []*request
	var ops []statestore.Op
	for i, r := range batch {
		c.trackQoS2(r, batch[:i])
		if c.queue.hasFailed {
			r.err = errAfterFailure
		}
		if r.isPubrel || r.wasUnreleased || r.err != nil {
			continue
		}
		var op statestore.Op
		op, r.err = operationOf(&r.publish.Message)
		if r.err == nil {
			writes = append(writes, r)
			ops = append(ops, op)
		}
	}
	if len(writes) > 0 {
		outcomes := c.ownChanges.record(func() []outcome { return c.apply(&writes[0].caller, ops) })
		for i, r := range writes {
			r.err = outcomes[i].Err
		}
	}

	var answers []byte
	var room int64
	for _, r := range batch {
		answers = c.appendAnswer(answers, r)
		room += r.room
		r.publish = packet.Publish{} // The budget no longer holds it, and the client may be slow to read.
	}
	c.send(answers)
	c.queue.room.Release(room)
}

// trackQoS2 keeps the identifiers that await a PUBREL. A QoS 2 publish is stored when it arrives, and until
// its PUBREL, a publish with the same identifier is a repeat. earlier are the requests before r in its batch.
func (c *connection) trackQoS2(r *request, earlier []*request) {
	id := r.publish.ID
	if r.isPubrel {
		r.wasUnreleased = c.queue.unreleased.remove(id)
		return
	}
	if r.publish.QoS != 2 {
		return
	}
	r.wasUnreleased = !c.queue.unreleased.add(id)
	if !r.wasUnreleased {
		return
	}
	for _, other := range slices.Backward(earlier) {
		if other.publish.ID == id && !other.isPubrel {
			r.repeats = other
			return
		}
	}
}

// apply writes operations with the connection's token, which it checks again. It returns an outcome for each.
func (c *connection) apply(call *caller.Caller, ops []statestore.Op) []outcome {
	outcomes, err := c.tryApply(call, ops)
	if err != nil {
		return slices.Repeat([]outcome{{Err: err}}, len(ops))
	}
	return outcomes
}

func (c *connection) tryApply(call *caller.Caller, ops []statestore.Op) (_ []outcome, err error) {
	defer caller.Recover(&err)
	if err := call.Authenticate(c.uncancelled, c.token, nil); err != nil {
		return nil, err
	}
	if len(ops) > 1 {
		return call.ApplyBatch(c.uncancelled, ops)
	}
	result, err := call.Apply(c.uncancelled, ops[0]) // One value may be larger than a batch.
	return []outcome{{Value: result}}, err
}

// appendAnswer ends a request, and appends what the client is told about it.
func (c *connection) appendAnswer(dst []byte, r *request) []byte {
	if r.isPubrel {
		reason := packet.Success
		if !r.wasUnreleased {
			reason = packet.PacketIDNotFound
		}
		return packet.AppendAck(dst, c.version, packet.TypePubcomp, r.publish.ID, reason, "")
	}
	if r.repeats != nil {
		r.err = r.repeats.err
	}
	if r.err == nil {
		r.caller.End(http.StatusOK)
		return c.appendAck(dst, &r.publish, packet.Success, "")
	}

	problem := c.refuse(&r.caller, "publish", r.publish.Topic, r.err)
	r.caller.End(problem.Status)
	// Without a reason code, an acknowledgement makes the client forget its message. That is right only if the
	// message can never be stored. Otherwise the end of the connection makes the client send it again.
	hasReasonCode := c.version == packet.V5 && r.publish.QoS > 0
	if errcode.Of(r.err) == errcode.Unauthenticated || isTransient(r.err) && !hasReasonCode {
		c.queue.hasFailed = true
		c.end(r.err)
	}
	if hasReasonCode && r.publish.QoS == 2 {
		c.queue.unreleased.remove(r.publish.ID) // No PUBREL follows a refusal.
	}
	dst = c.appendAck(dst, &r.publish, publishReason(r.err), problem.Detail)
	refusal := report{Problem: problem, Topic: r.publish.Topic, PacketID: r.publish.ID}
	dst, _ = c.appendReport(dst, refusal, c.errorFilters.subscriptionIDs())
	return dst
}

// appendAck appends the PUBACK or PUBREC of a publish, if it gets one.
func (c *connection) appendAck(dst []byte, p *packet.Publish, reason packet.Reason, detail string) []byte {
	if p.QoS == 0 || c.queue.hasFailed {
		return dst
	}
	ack := packet.TypePuback
	if p.QoS == 2 {
		ack = packet.TypePubrec
	}
	if detail == "" || c.omitsReasonStrings {
		return packet.AppendAck(dst, c.version, ack, p.ID, reason, "")
	}
	return append(dst, c.withText(detail, func(text string) []byte {
		return packet.AppendAck(nil, c.version, ack, p.ID, reason, text)
	})...)
}
