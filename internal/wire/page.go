package wire

import (
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
)

var pageMessage = newVersionedMessage("Page")

// AppendPage appends a page of a listing as a Page. V1 cannot name unreadable values, so it fails on them.
func (v MessageVersion) AppendPage(dst []byte, page statestore.Page) ([]byte, error) {
	if v == V1 && len(page.Unreadable) > 0 {
		return dst, page.Unreadable[0].Cause
	}
	dst, err := appendArray(pageMessage[v].start(dst), page.Entries, v.appendEntry)
	if err != nil {
		return dst, err
	}
	dst = appendPresence(dst, page.Next != "")
	if page.Next != "" {
		dst = codec.AppendBytes(dst, page.Next)
	}
	if v == V1 {
		return dst, nil
	}
	dst = startArray(dst, len(page.Unreadable))
	for _, value := range page.Unreadable {
		dst = appendUnreadable(dst, value.Topic, value.Revision, ProblemOf(value.Cause, false))
	}
	return endArray(dst), nil
}

// ReadPage reads a Page of either version. The page shares no memory with data.
func ReadPage(data []byte) (statestore.Page, error) {
	c, v, err := pageMessage.open(data)
	if err != nil {
		return statestore.Page{}, err
	}
	entries, err := readArray(&c, v.readEntry)
	if err != nil {
		return statestore.Page{}, err
	}
	page := statestore.Page{Entries: entries}
	if readPresence(&c) {
		page.Next = readString(&c)
	}
	if v == V1 {
		return page, nil
	}
	unreadable, err := readArray(&c, readUnreadable)
	if len(unreadable) > 0 {
		page.Unreadable = unreadable
	}
	return page, err
}
