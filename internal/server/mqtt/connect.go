package mqtt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/statestore"
)

// connectLimit is how long a client may take for the TLS handshake and its CONNECT.
const connectLimit = 10 * time.Second

var (
	errTakenOver  = packet.Errorf(packet.SessionTakenOver, "another connection has taken over this client id")
	errAuthMethod = packet.Errorf(packet.BadAuthenticationMethod,
		"this server has no authentication methods; give a token as the password")
	errNoClientID = packet.Errorf(packet.ClientIDNotValid, "a client without an id must ask for a clean session")
	errNoPassword = packet.Errorf(packet.NotAuthorized, "%v; give it as the password", caller.ErrNoToken)
)

// open reads the CONNECT and answers it. If it returns false, the connection has closed.
func (c *connection) open() bool {
	_ = c.socket.SetWriteDeadline(time.Now().Add(connectLimit)) // The first read makes the TLS handshake.
	header, err := c.readHeader(connectLimit)
	if err != nil || header.Type != packet.TypeConnect {
		c.end(err)
		c.closeSocket()
		return false
	}

	c.caller = c.server.gateway.Begin(c.ctx, c.server.connects, method, "CONNECT")
	accepted, err := c.admit(header)
	if err == nil {
		c.send(packet.AppendConnack(nil, c.version, packet.Success, &accepted))
		return true
	}

	problem := c.refuse(&c.caller, "connection", "", err)
	c.send(c.withText(problem.Detail, func(text string) []byte {
		return packet.AppendConnack(nil, c.version, connectReason(err), &packet.Properties{ReasonString: text})
	}))
	c.end(err)
	c.caller.End(problem.Status)
	c.closeSocket()
	return false
}

// admit checks a CONNECT, and returns the properties of its CONNACK.
func (c *connection) admit(header packet.Header) (accepted packet.Properties, err error) {
	defer caller.Recover(&err)
	connect, err := c.readConnect(header)
	if err != nil {
		return accepted, err
	}
	if err := c.authenticate(&connect); err != nil {
		return accepted, err
	}
	if connect.Will != nil {
		if err := c.acceptWill(connect.Will); err != nil {
			return accepted, fmt.Errorf("the will: %w", err)
		}
	}

	// As a stream, the connection is not closed to make room for another, and it ends with its token.
	c.stream, err = c.caller.OpenStream(c.ctx)
	if err != nil {
		return accepted, err
	}
	lifetime := c.stream.Context()
	context.AfterFunc(lifetime, func() { c.end(context.Cause(lifetime)) })

	accepted = packet.Properties{MaxPacketSize: uint32(c.server.maxPublish), NoSharedSubscriptions: true}
	if connect.Properties.SessionExpiry != nil {
		accepted.SessionExpiry = new(uint32(0))
	}
	if c.key.clientID == "" {
		c.key.clientID = rand.Text()
		accepted.AssignedClientID = c.key.clientID
	}
	c.takeOver()
	return accepted, nil
}

// readConnect reads a CONNECT, and adopts its settings. The body stays in the memory budget for as long as
// the connection lasts, as the will is a part of it.
func (c *connection) readConnect(header packet.Header) (packet.Connect, error) {
	if err := checkControlSize(header); err != nil {
		const versionOffset = len("\x00\x04MQTT")
		if start, err := c.in.Peek(versionOffset + 1); err == nil && start[versionOffset] == byte(packet.V5) {
			c.version = packet.V5
		}
		return packet.Connect{}, err
	}
	body, err := c.readBody(&c.caller, header.Length)
	if err != nil {
		return packet.Connect{}, err
	}
	connect, err := packet.ParseConnect(body)
	c.version = connect.Version
	if err != nil {
		return connect, err
	}

	c.key.clientID = connect.ClientID
	c.token = connect.Password
	c.maxSilence = time.Duration(connect.KeepAlive) * time.Second * 3 / 2
	c.omitsReasonStrings = connect.Properties.NoProblemInformation
	if size := connect.Properties.MaxPacketSize; size != 0 {
		c.maxPacket = int(min(size, packet.MaxLength))
	}
	receiveMaximum := int64(math.MaxUint16)
	if connect.Properties.ReceiveMaximum != 0 {
		receiveMaximum = int64(connect.Properties.ReceiveMaximum)
	}
	c.window = newWindow(receiveMaximum)
	if connect.ClientID == "" && connect.Version == packet.V311 && !connect.CleanStart {
		return connect, errNoClientID
	}
	return connect, nil
}

func (c *connection) authenticate(connect *packet.Connect) error {
	if connect.Properties.HasAuthMethod {
		return errAuthMethod
	}
	if connect.Password == "" && c.server.gateway.NeedsToken() {
		return errNoPassword
	}
	if err := c.caller.Authenticate(c.ctx, c.token, nil); err != nil {
		return err
	}
	c.key.tenant, c.key.identity = c.caller.Identity()
	return nil
}

// takeOver ends the client's earlier connection, and waits for that connection's last writes. Otherwise the
// earlier will could replace what the client publishes now.
func (c *connection) takeOver() {
	if earlier := c.server.register(c); earlier != nil {
		earlier.end(errTakenOver)
		<-earlier.settled
	}
}

// acceptWill checks a will now, because nobody can be told when it is refused later.
func (c *connection) acceptWill(will *packet.Message) error {
	op, err := operationOf(will)
	if err != nil {
		return err
	}
	if op.Action == statestore.Delete {
		err = c.caller.CheckDelete(c.ctx, op.Envelope.Topic)
	} else {
		_, err = c.caller.Validate(c.ctx, op)
	}
	// A condition is about the value that the topic will hold by then.
	if err != nil && !errors.Is(err, errcode.RevisionMismatch) {
		return err
	}
	c.will = &op
	return nil
}

// writeWill applies the will, if there is one. It is refused if the token has expired or has been revoked.
func (c *connection) writeWill() {
	if c.will == nil {
		return
	}
	call := c.server.gateway.Begin(c.uncancelled, c.server.wills, method, "will")
	status := http.StatusOK
	if err := c.apply(&call, []statestore.Op{*c.will})[0].Err; err != nil {
		status = c.refuse(&call, "will", topicName(c.will.Envelope.Topic), err).Status
	}
	call.End(status)
}
