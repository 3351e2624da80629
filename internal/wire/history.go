package wire

import (
	"encoding/json"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
)

var historyMessage = newMessage("History_v1")

// The branches of a change's data.
const (
	changeToEntry = iota
	changeToDeletion
	changeUnreadable
)

// AppendHistory appends a page of a topic's history as a History_v1.
func AppendHistory(dst []byte, page statestore.HistoryPage) ([]byte, error) {
	dst, err := appendArray(historyMessage.start(dst), page.Changes, appendChange)
	return codec.AppendBytes(dst, page.Next), err
}

func appendChange(dst []byte, change *statestore.Change) ([]byte, error) {
	e := &change.Entry
	dst = appendOptionalTime(dst, e.StoredAt)
	dst = codec.AppendBytes(dst, change.Actor)
	switch change.Kind {
	case statestore.EventPut:
		return V2.appendEntry(codec.AppendLong(dst, changeToEntry), e)
	case statestore.EventDelete:
		return appendDeletion(codec.AppendLong(dst, changeToDeletion), e, change.Expired), nil
	default:
		dst = codec.AppendLong(dst, changeUnreadable)
		return appendUnreadable(dst, e.Envelope.Topic, e.Revision, ProblemOf(change.Cause, false)), nil
	}
}

// ReadHistory reads a History_v1. The page shares no memory with data.
func ReadHistory(data []byte) (statestore.HistoryPage, error) {
	c, err := historyMessage.open(data)
	if err != nil {
		return statestore.HistoryPage{}, err
	}
	changes, err := readArray(&c, readChange)
	if err != nil {
		return statestore.HistoryPage{}, err
	}
	return statestore.HistoryPage{Changes: changes, Next: readString(&c)}, nil
}

func readChange(c *codec.Cursor) (change statestore.Change, err error) {
	storedAt := readOptionalTime(c)
	change.Actor = readString(c)
	switch c.Long() {
	case changeToEntry:
		change.Kind = statestore.EventPut
		change.Entry, err = V2.readEntry(c)
	case changeToDeletion:
		change.Kind = statestore.EventDelete
		change.Entry, change.Expired, err = readDeletion(c)
	default:
		change.Kind = statestore.EventUnreadable
		change.Cause, err = readUnreadableEntry(c, &change.Entry)
	}
	change.Entry.StoredAt = storedAt
	return change, err
}

// A Change is a statestore.Change in JSON.
type Change struct {
	Kind     statestore.EventKind `json:"kind"`
	Revision int64                `json:"revision"`
	StoredAt time.Time            `json:"stored_at,omitzero"`
	Actor    string               `json:"actor,omitempty"`
	Entry    json.RawMessage      `json:"entry,omitempty"`   // only for a put
	Reason   string               `json:"reason,omitempty"`  // only for a delete; see Reason
	Problem  *Problem             `json:"problem,omitempty"` // only for an unreadable change
}

// ChangeOf returns the JSON form of a change. It calls entryJSON for the entry of a put.
func ChangeOf(change *statestore.Change, entryJSON func(*statestore.Entry) ([]byte, error)) (_ Change, err error) {
	inJSON := Change{
		Kind: change.Kind, Revision: change.Entry.Revision, StoredAt: change.Entry.StoredAt, Actor: change.Actor,
	}
	switch change.Kind {
	case statestore.EventPut:
		inJSON.Entry, err = entryJSON(&change.Entry)
	case statestore.EventDelete:
		inJSON.Reason = Reason(change.Expired)
	default:
		inJSON.Problem = new(ProblemOf(change.Cause, false))
	}
	return inJSON, err
}
