package wire

import (
	"encoding/json"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A subscription's messages and its dead letters travel in the same forms. A
// message is sent as a dead letter that has no Reason and no DiedAt.

// AsLetters wraps received messages as dead letters, for [MessageVersion.AppendLetters] and [MessagesOf].
func AsLetters(messages []statestore.Message) []statestore.DeadLetter {
	letters := make([]statestore.DeadLetter, len(messages))
	for i := range messages {
		letters[i].Message = messages[i]
	}
	return letters
}

var messagesMessage = newVersionedMessage("Messages")

// The branches of a message's change. An unreadable one travels as a deletion with the revision 0
// if it has no cause, as a dead letter that damage has destroyed, and always in V1.
const (
	putBranch = iota
	deletionBranch
	unreadableBranch // only in V2
)

// AppendLetters appends messages or dead letters as a Messages.
func (v MessageVersion) AppendLetters(dst []byte, page statestore.DeadLetterPage) ([]byte, error) {
	dst, err := appendArray(messagesMessage[v].start(dst), page.Letters, v.appendLetter)
	return codec.AppendBytes(dst, page.Next), err
}

// AppendMessages appends received messages as a Messages.
func (v MessageVersion) AppendMessages(dst []byte, messages []statestore.Message) ([]byte, error) {
	return v.AppendLetters(dst, statestore.DeadLetterPage{Letters: AsLetters(messages)})
}

// ReadMessages reads received messages from a Messages. They share no memory with data.
func ReadMessages(data []byte) ([]statestore.Message, error) {
	page, err := ReadLetters(data)
	messages := make([]statestore.Message, len(page.Letters))
	for i := range messages {
		messages[i] = page.Letters[i].Message
	}
	return messages, err
}

func (v MessageVersion) appendLetter(dst []byte, letter *statestore.DeadLetter) ([]byte, error) {
	var err error
	entry := letter.Entry
	switch {
	case letter.Kind == statestore.EventPut:
		dst = codec.AppendLong(dst, putBranch)
		dst, err = v.appendEntry(dst, &entry)
	case letter.Cause != nil && v >= V2:
		dst = codec.AppendLong(dst, unreadableBranch)
		dst = appendUnreadable(dst, entry.Envelope.Topic, entry.Revision, ProblemOf(letter.Cause, false))
	default:
		if letter.Kind == statestore.EventUnreadable {
			entry.Revision = 0
		}
		dst = codec.AppendLong(dst, deletionBranch)
		dst = appendDeletion(dst, &entry, letter.Expired)
	}
	dst = codec.AppendLong(dst, int64(letter.DeliveryCount))
	dst = appendTime(dst, letter.FirstDeliveredAt)
	dst = appendTime(dst, letter.DeliveredAt)
	dst = codec.AppendBytes(dst, letter.Receipt)
	dst = appendOptionalTime(dst, letter.LeaseExpiresAt)
	dst = codec.AppendBytes(dst, letter.Reason)
	return appendOptionalTime(dst, letter.DiedAt), err
}

// ReadLetters reads a Messages. The page shares no memory with data.
func ReadLetters(data []byte) (statestore.DeadLetterPage, error) {
	c, v, err := messagesMessage.open(data)
	if err != nil {
		return statestore.DeadLetterPage{}, err
	}
	letters, err := readArray(&c, v.readLetter)
	if err != nil {
		return statestore.DeadLetterPage{}, err
	}
	return statestore.DeadLetterPage{Letters: letters, Next: readString(&c)}, nil
}

func (v MessageVersion) readLetter(c *codec.Cursor) (letter statestore.DeadLetter, err error) {
	switch c.Long() {
	case putBranch:
		letter.Kind = statestore.EventPut
		letter.Entry, err = v.readEntry(c)
	case unreadableBranch:
		letter.Kind = statestore.EventUnreadable
		letter.Cause, err = readUnreadableEntry(c, &letter.Entry)
	default:
		letter.Kind = statestore.EventDelete
		letter.Entry, letter.Expired, err = readDeletion(c)
		if letter.Entry.Revision == 0 {
			letter.Kind = statestore.EventUnreadable
		}
	}
	letter.DeliveryCount = int(c.Long())
	letter.FirstDeliveredAt = readTime(c)
	letter.DeliveredAt = readTime(c)
	letter.Receipt = readString(c)
	letter.LeaseExpiresAt = readOptionalTime(c)
	letter.Reason = readString(c)
	letter.DiedAt = readOptionalTime(c)
	return letter, err
}

// A Message is a subscription's message, or a dead letter, in JSON.
type Message struct {
	Kind             statestore.EventKind `json:"kind"`
	Topic            topicpath.Topic      `json:"topic"`
	Revision         int64                `json:"revision"`
	Entry            json.RawMessage      `json:"entry,omitempty"`   // only for a put
	Removal          string               `json:"removal,omitempty"` // only for a delete; see Reason
	Problem          *Problem             `json:"problem,omitempty"` // only for a value that ?as= cannot rewrite
	DeliveryCount    int                  `json:"delivery_count"`
	FirstDeliveredAt time.Time            `json:"first_delivered_at"`
	DeliveredAt      time.Time            `json:"delivered_at"`
	Receipt          string               `json:"receipt,omitempty"`
	LeaseExpiresAt   time.Time            `json:"lease_expires_at,omitzero"`
	Reason           string               `json:"reason,omitempty"`
	DiedAt           time.Time            `json:"died_at,omitzero"`
}

// MessagesOf returns the JSON form of messages or dead letters. It calls
// entryJSON for the entry of each put, and stops at the first error.
func MessagesOf(
	letters []statestore.DeadLetter, entryJSON func(*statestore.Entry) ([]byte, error),
) ([]Message, error) {
	messages := make([]Message, len(letters))
	for i := range letters {
		letter := &letters[i]
		messages[i] = Message{
			Kind:             letter.Kind,
			Topic:            letter.Entry.Envelope.Topic,
			Revision:         letter.Entry.Revision,
			DeliveryCount:    letter.DeliveryCount,
			FirstDeliveredAt: letter.FirstDeliveredAt,
			DeliveredAt:      letter.DeliveredAt,
			Receipt:          letter.Receipt,
			LeaseExpiresAt:   letter.LeaseExpiresAt,
			Reason:           letter.Reason,
			DiedAt:           letter.DiedAt,
		}
		if letter.Kind == statestore.EventDelete {
			messages[i].Removal = Reason(letter.Expired)
		}
		if letter.Cause != nil {
			messages[i].Problem = new(ProblemOf(letter.Cause, false))
		}
		if letter.Kind != statestore.EventPut {
			continue
		}
		entry, err := entryJSON(&letter.Entry)
		if err != nil {
			return nil, err
		}
		messages[i].Entry = entry
	}
	return messages, nil
}
