package mqtt

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/internal/wire"
)

// Each packet of the server allows other reason codes, so each has its own function here.

// isTransient reports whether a request that has failed may succeed if it is sent again unchanged.
func isTransient(err error) bool {
	code := errcode.Of(err)
	return code.Status >= http.StatusInternalServerError || code == errcode.Overloaded
}

// publishReason returns the reason code of a PUBACK or a PUBREC.
func publishReason(err error) packet.Reason {
	switch errcode.Of(err) {
	case errcode.Forbidden, errcode.Unauthenticated:
		return packet.NotAuthorized
	case errcode.InvalidTopic:
		return packet.TopicNameInvalid
	case errcode.InvalidPayload, errcode.UnsupportedFormat, errcode.RuleViolated:
		return packet.PayloadFormatInvalid
	case errcode.Overloaded:
		return packet.QuotaExceeded
	}
	if isTransient(err) {
		return packet.UnspecifiedError
	}
	return packet.ImplementationSpecificError
}

// connectReason returns the reason code of a CONNACK.
func connectReason(err error) packet.Reason {
	if own, ok := errors.AsType[*packet.Error](err); ok {
		if own.Reason == packet.KeepAliveTimeout {
			return packet.ProtocolError // The CONNECT was left unfinished.
		}
		return own.Reason
	}
	switch code := errcode.Of(err); {
	case code == errcode.Unauthenticated:
		return packet.BadUserNameOrPassword
	case code != errcode.Overloaded && isTransient(err):
		return packet.ServerUnavailable
	}
	return publishReason(err) // It is about the will, or the server is full.
}

// subscribeReason returns the reason code of a filter in a SUBACK.
func subscribeReason(err error) packet.Reason {
	if own, ok := errors.AsType[*packet.Error](err); ok {
		return own.Reason
	}
	switch errcode.Of(err) {
	case errcode.Forbidden:
		return packet.NotAuthorized
	case errcode.InvalidTopic:
		return packet.TopicFilterInvalid
	case errcode.Overloaded:
		return packet.QuotaExceeded
	}
	return packet.UnspecifiedError
}

// disconnectReason returns the reason code of a DISCONNECT.
func disconnectReason(cause error) packet.Reason {
	if own, ok := errors.AsType[*packet.Error](cause); ok {
		return own.Reason
	}
	switch errcode.Of(cause) {
	case errcode.Unauthenticated, errcode.Forbidden:
		return packet.NotAuthorized
	case errcode.Overloaded, errcode.Unavailable, errcode.OutcomeUnknown:
		return packet.ServerBusy
	}
	return packet.UnspecifiedError
}

// disconnectLabel returns the word under which the metrics count the end of a connection.
func disconnectLabel(cause error, reason packet.Reason) string {
	switch {
	case errors.Is(cause, errClientLeft):
		return "client"
	case errors.Is(cause, errLost):
		return "lost"
	}
	switch reason {
	case packet.KeepAliveTimeout:
		return "keep_alive"
	case packet.SessionTakenOver:
		return "takeover"
	case packet.NotAuthorized:
		return "token"
	case packet.QuotaExceeded:
		return "slow"
	case packet.ServerShuttingDown:
		return "shutdown"
	case packet.ServerBusy, packet.UnspecifiedError:
		return "failure"
	}
	return "protocol"
}

// problem describes an error for the client, as [caller.Caller.Problem] does. An error of MQTT's own gets
// the nearest of the project's codes.
func (c *connection) problem(call *caller.Caller, err error) wire.Problem {
	own, isOwn := errors.AsType[*packet.Error](err)
	switch {
	case isOwn && own.Reason == packet.NotAuthorized:
		err = errcode.Tag(errcode.Unauthenticated, err)
	case isOwn && own.Reason == packet.PacketTooLarge:
		err = errcode.Tag(errcode.TooLarge, err)
	case isOwn || errors.Is(err, errLost):
		err = errcode.Tag(errcode.InvalidRequest, err)
	}
	return call.Problem(c.uncancelled, err, true)
}

// refuse logs a refusal, and returns its problem. what names the thing that was refused, and topic may be "".
func (c *connection) refuse(call *caller.Caller, what, topic string, err error) wire.Problem {
	problem := c.problem(call, err)
	if skipped, ok := c.server.refusals.admit(); ok {
		c.server.log.Warn("an MQTT "+what+" was refused",
			"client", errcode.Clip(c.key.clientID), "identity", c.key.identity, "address", c.socket.RemoteAddr(),
			"topic", errcode.Clip(topic), "code", problem.Code, "error", errcode.Clip(problem.Detail),
			"unlogged", skipped)
	}
	return problem
}

// withText returns the packet that encode makes with a reason string. It leaves the text out if the packet
// would be too large for the client.
func (c *connection) withText(text string, encode func(text string) []byte) []byte {
	const maxText = 1024
	encoded := encode(packet.SafeText(text[:min(len(text), maxText)]))
	if len(encoded) > c.maxPacket {
		return encode("")
	}
	return encoded
}

// maxLoggedRefusals is how many refusals a server logs in one second. A fleet with a fault would flood the log.
const maxLoggedRefusals = 20

// A refusalLog decides which refusals are logged.
type refusalLog struct {
	mu      sync.Mutex
	second  int64 // as Unix time
	logged  int   // in that second
	skipped int   // since the last line
}

// admit reports whether to log a refusal, and how many were left out before it.
func (l *refusalLog) admit() (skipped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now().Unix(); now != l.second {
		l.second = now
		l.logged = 0
	}
	if l.logged == maxLoggedRefusals {
		l.skipped++
		return 0, false
	}
	l.logged++
	skipped, l.skipped = l.skipped, 0
	return skipped, true
}
