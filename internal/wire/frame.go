package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/coder/websocket"
)

// The persistent connection is a WebSocket on which each binary message is one [Frame].
// Released clients speak it, so a kind's number and body never change. A new kind may be
// added: a server refuses a kind that it does not know, and a client ignores one.
const (
	// ConnectPath is the route that opens the connection.
	ConnectPath = "/v1/connect"
	// Subprotocol names this version of the frames in the WebSocket handshake.
	Subprotocol = "statestored.v1"

	// MaxFrameBody is the limit of a frame's body, in bytes. It is small so that no frame holds
	// up the others for long. A larger answer is sent in pieces, and a larger request over HTTP.
	MaxFrameBody = 64 << 10
	// MaxFrameSize is the limit of a whole frame, in bytes.
	MaxFrameSize = frameHeaderSize + MaxFrameBody
	// WatchWindow is how many bytes of a watch the server may send before it gets a FrameCredit.
	WatchWindow = 1 << 20

	frameHeaderSize = 1 + 8 // the kind and the id
	creditSize      = 4
)

// A FrameKind says what a frame's body holds.
type FrameKind byte

// The kinds of frame by which a client starts a call.
const (
	FrameGet     FrameKind = 1 // a Topics_v1, answered by a Results_v1
	FramePut     FrameKind = 2 // an Ops_v1 that is a batch, answered by a Results_v1
	FrameTxn     FrameKind = 3 // an Ops_v1 that is a transaction, answered by a Results_v1
	FrameWatch   FrameKind = 4 // see AppendWatchCall; answered by events, as from AppendEvent
	FrameReceive FrameKind = 5 // a ReceiveCall, answered by a Messages_v1
	FrameSettle  FrameKind = 6 // a SettleCall, answered by a SettleAnswer
	FrameAs      FrameKind = 7 // another call and a reader's schema, answered as that call is; see WrapAs
)

// The other kinds of frame that a client sends.
const (
	FrameCancel FrameKind = 32 // The client no longer wants the call's answer.
	FrameCredit FrameKind = 33 // The server may send more of a watch; see AppendCredit.
	FramePing   FrameKind = 34 // The client is alive, and asks for a FramePong.
)

// The kinds of frame that a server sends. A call gets any number of FrameData, and then one
// FrameAnswer, FrameProblem, FrameRefused or FrameAborted.
const (
	FrameData    FrameKind = 64 // a piece of the answer, with more to come
	FrameAnswer  FrameKind = 65 // the last piece of the answer
	FrameProblem FrameKind = 66 // the last piece of a Problem in JSON, in place of the answer
	FrameRefused FrameKind = 67 // The call was not started, so the client may make it over HTTP.
	FramePong    FrameKind = 68 // the reply to a FramePing
	FrameGoAway  FrameKind = 69 // The server is stopping or failing. It finishes the calls that it has started.
	FrameAborted FrameKind = 70 // The call has run, but the rest of its answer will not come.
)

// A Frame is one message of the persistent connection. It travels as its kind in one byte,
// its id in eight bytes, big-endian, and then its body.
type Frame struct {
	Kind FrameKind
	// ID names the call. The client picks it, and does not use it twice on a connection. It is
	// 0 in a frame that belongs to no call.
	ID   uint64
	Body []byte
}

// Append appends the frame as it travels.
func (f Frame) Append(dst []byte) []byte {
	dst = append(dst, byte(f.Kind))
	dst = binary.BigEndian.AppendUint64(dst, f.ID)
	return append(dst, f.Body...)
}

// ErrNotAFrame is matched by the error for a message that is not a frame.
var ErrNotAFrame = errors.New("the message is not a frame")

// ParseFrame is the reverse of [Frame.Append]. The frame's body refers to data.
func ParseFrame(data []byte) (Frame, error) {
	if len(data) < frameHeaderSize || len(data) > MaxFrameSize {
		return Frame{}, fmt.Errorf("%w: it has %d bytes", ErrNotAFrame, len(data))
	}
	return Frame{Kind: FrameKind(data[0]), ID: binary.BigEndian.Uint64(data[1:]), Body: data[frameHeaderSize:]}, nil
}

// NextFrame waits for a socket's next frame, until the socket is closed. The frame's body
// refers to buffer. The socket's read limit must be MaxFrameSize.
func NextFrame(socket *websocket.Conn, buffer *bytes.Buffer) (Frame, error) {
	messageType, message, err := socket.Reader(context.Background())
	if err != nil {
		return Frame{}, err
	}
	if messageType != websocket.MessageBinary {
		return Frame{}, fmt.Errorf("%w: it is text", ErrNotAFrame)
	}
	buffer.Reset()
	if _, err := buffer.ReadFrom(message); err != nil {
		return Frame{}, err
	}
	return ParseFrame(buffer.Bytes())
}

// AppendCredit appends the body of a FrameCredit: how many more bytes of the watch the
// client has read, in four bytes, big-endian. A size of 0 says that the client is still reading.
func AppendCredit(dst []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(size))
}

// ReadCredit is the reverse of [AppendCredit].
func ReadCredit(body []byte) (size int64, err error) {
	if len(body) != creditSize {
		return 0, fmt.Errorf("a credit has %d bytes, not %d", creditSize, len(body))
	}
	return int64(binary.BigEndian.Uint32(body)), nil
}
