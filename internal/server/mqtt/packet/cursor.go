package packet

import (
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf8"
)

// A cursor reads the fields of a body. It keeps the first error, and afterwards returns zero values.
type cursor struct {
	packet Type // names the packet in errors
	rest   []byte
	err    error
}

func (c *cursor) fail(reason Reason, what string) {
	if c.err == nil {
		c.err = Errorf(reason, "the %s %s", c.packet, what)
	}
	c.rest = nil
}

// end returns the first error. Bytes that are left over are an error too.
func (c *cursor) end() error {
	if len(c.rest) > 0 {
		c.fail(MalformedPacket, "has bytes after its last field")
	}
	return c.err
}

// take returns the next n bytes, which are part of the body and not a copy.
func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.fail(MalformedPacket, "ends inside a field")
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) uint32() uint32 {
	if b := c.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

// ReadByte makes the cursor an io.ByteReader.
func (c *cursor) ReadByte() (byte, error) {
	if len(c.rest) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return c.byte(), nil
}

func (c *cursor) varint() int {
	value, err := readVarint(c)
	if err != nil {
		c.fail(MalformedPacket, "has an invalid variable-length integer")
	}
	return value
}

func (c *cursor) binary() []byte { return c.take(int(c.uint16())) }

func (c *cursor) string() string {
	text := c.binary()
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		c.fail(MalformedPacket, "has a string that is not UTF-8, or that holds U+0000")
		return ""
	}
	return string(text)
}

func (c *cursor) packetID() uint16 {
	id := c.uint16()
	if id == 0 {
		c.fail(ProtocolError, "has the packet identifier 0")
	}
	return id
}
