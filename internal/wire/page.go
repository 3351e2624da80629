package wire

import (
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemas"
	"github.com/statestored/statestored/statestore"
)

// A message is one of the project's own schemas, sent in single-object encoding.
type message struct{ *codec.Schema }

var pageMessage = message{codec.MustParse(schemas.Page())}

func (m message) start(dst []byte) []byte {
	return avroenv.AppendSingleObject(dst, fingerprint.FromUint64(m.CRC64), nil)
}

// open validates a message and returns a cursor on it.
func (m message) open(data []byte) (codec.Cursor, error) {
	fp, body, err := avroenv.ParseSingleObject(data)
	if err != nil {
		return nil, err
	}
	if fp.Uint64() != m.CRC64 {
		return nil, errcode.InvalidPayload.Errorf("expected a %s, but the message has the fingerprint %s", m.Root.Name, fp)
	}
	return body, m.Validate(body)
}

// appendArray appends an array of one block.
func appendArray[T any](dst []byte, items []T, appendItem func([]byte, *T) ([]byte, error)) (_ []byte, err error) {
	if len(items) > 0 {
		dst = codec.AppendLong(dst, int64(len(items)))
	}
	for i := 0; i < len(items) && err == nil; i++ {
		dst, err = appendItem(dst, &items[i])
	}
	return append(dst, 0), err
}

func readArray[T any](c *codec.Cursor, readItem func(*codec.Cursor) (T, error)) ([]T, error) {
	items := []T{}
	for range c.Items {
		item, err := readItem(c)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func appendEntry(dst []byte, e *statestore.Entry) ([]byte, error) {
	envelope, err := e.Envelope.MarshalBinary()
	dst = codec.AppendLong(codec.AppendBytes(dst, envelope), e.Revision)
	dst = codec.AppendLong(codec.AppendLong(codec.AppendBytes(dst, e.Type), int64(e.Version.Major)), int64(e.Version.Minor))
	if e.ExpiresAt.IsZero() {
		return codec.AppendLong(dst, 0), err
	}
	return codec.AppendLong(codec.AppendLong(dst, 1), e.ExpiresAt.UnixMilli()), err
}

func readEntry(c *codec.Cursor) (e statestore.Entry, err error) {
	err = e.Envelope.UnmarshalBinary(c.Bytes())
	e.Revision, e.Type = c.Long(), string(c.Bytes())
	e.Version.Major, e.Version.Minor = int(c.Long()), int(c.Long())
	if c.Long() == 1 {
		e.ExpiresAt = time.UnixMilli(c.Long()).UTC()
	}
	return e, err
}

// AppendPage appends a page as a Page_v1.
func AppendPage(dst []byte, page statestore.Page) ([]byte, error) {
	dst, err := appendArray(pageMessage.start(dst), page.Entries, appendEntry)
	if page.Next == "" {
		return codec.AppendLong(dst, 0), err
	}
	return codec.AppendBytes(codec.AppendLong(dst, 1), page.Next), err
}

// ReadPage reads a Page_v1.
func ReadPage(data []byte) (page statestore.Page, err error) {
	c, err := pageMessage.open(data)
	if err == nil {
		page.Entries, err = readArray(&c, readEntry)
	}
	if err == nil && c.Long() == 1 {
		page.Next = string(c.Bytes())
	}
	return page, err
}
