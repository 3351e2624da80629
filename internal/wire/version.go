package wire

import (
	"net/http"
	"strconv"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/codec"
)

// A MessageVersion selects the schemas of the binary answers that carry entries. A released client refuses a
// fingerprint that it does not know, so a server answers in V1 unless the client asks for more.
type MessageVersion int

const (
	// V1 stands for Event_v1, Messages_v1, Page_v1 and Results_v1.
	V1 MessageVersion = iota
	// V2 stands for the schemas of the same names with _v2. Their entries have stored_at and written_by.
	V2
)

// versionRequestHeader names the newest version that a client reads. An older server ignores it, and answers in V1.
const versionRequestHeader = "Accept-Message-Version"

// AskForNewestMessages makes a request or a handshake ask for V2.
func AskForNewestMessages(h http.Header) { h[versionRequestHeader] = []string{"2"} }

// AcceptedMessages returns the version in which to answer a request or a handshake.
func AcceptedMessages(h http.Header) MessageVersion {
	if newest, _ := strconv.Atoi(h.Get(versionRequestHeader)); newest >= 2 { // What is not a number gives 0.
		return V2
	}
	return V1
}

// A versionedMessage is the schemas of one message, by MessageVersion.
type versionedMessage [2]message

func newVersionedMessage(name string) versionedMessage {
	return versionedMessage{V1: newMessage(name + "_v1"), V2: newMessage(name + "_v2")}
}

// open is [message.open] for a message of either version.
func (m *versionedMessage) open(data []byte) (codec.Cursor, MessageVersion, error) {
	version := V1
	if fp, _, _ := avroenv.ParseSingleObject(data); fp == m[V2].fingerprint {
		version = V2
	}
	c, err := m[version].open(data)
	return c, version, err
}
