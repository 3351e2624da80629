package wire

import (
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
)

var pageMessage = newVersionedMessage("Page")

// AppendPage appends a page of a listing as a Page.
func (v MessageVersion) AppendPage(dst []byte, page statestore.Page) ([]byte, error) {
	dst, err := appendArray(pageMessage[v].start(dst), page.Entries, v.appendEntry)
	if err != nil {
		return dst, err
	}
	dst = appendPresence(dst, page.Next != "")
	if page.Next != "" {
		dst = codec.AppendBytes(dst, page.Next)
	}
	return dst, nil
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
	return page, nil
}
