// Package cursor makes the opaque strings that clients hand back to a store: the cursors
// of listings and watches, and the receipts of messages.
//
// A cursor is the URL-safe base64 of a CRC-32 and a position. The checksum also covers
// the selection, a text that describes the request, such as its pattern. So a cursor that
// was cut off, or that came from another request, is refused rather than misread.
// The checksum is no signature: it catches mistakes, not forgeries.
//
// The cursor of a watch over many partitions also has a short form. See short.go.
package cursor

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/statestored/statestored/internal/errcode"
)

// Encode returns the cursor for a position in a selection. The empty position, which
// stands for both the start and the end, has the empty cursor.
func Encode(selection, position string) string {
	if position == "" {
		return ""
	}
	checksum := crc32.ChecksumIEEE([]byte(selection + "\n" + position))
	data := binary.BigEndian.AppendUint32(nil, checksum)
	data = append(data, position...)
	return base64.RawURLEncoding.EncodeToString(data)
}

// Decode returns the position in a cursor. It refuses a cursor that Encode did not
// make for this selection.
func Decode(selection, cursor string) (position string, err error) {
	data, _ := base64.RawURLEncoding.DecodeString(cursor) // Bad base64 fails the comparison below.
	if len(data) > crc32.Size {
		position = string(data[crc32.Size:])
	}
	if Encode(selection, position) != cursor {
		return "", errcode.InvalidRequest.Errorf(
			"the cursor %s was not given out for this request; pass it on unchanged, with the same pattern",
			errcode.Quote(cursor))
	}
	return position, nil
}

const uint64Size = 8

// CountUint64s returns how many whole 8-byte numbers a cursor's position has, in either form.
func CountUint64s(cursor string) int {
	if h, isShort := readShortHeader(cursor); isShort {
		return h.count
	}
	positionSize := base64.RawURLEncoding.DecodedLen(len(cursor)) - crc32.Size
	return max(positionSize, 0) / uint64Size
}

// Uint64At returns one big-endian number of a cursor's position. The index must be below
// CountUint64s. It decodes only the part that it needs, and does not test the checksum.
func Uint64At(cursor string, index int) (number uint64, ok bool) {
	if h, isShort := readShortHeader(cursor); isShort {
		offset, bit := h.place(index)
		data, ok := decodePart(cursor[len(shortMark):], offset)
		return h.number(data[:], bit), ok
	}
	data, ok := decodePart(cursor, crc32.Size+index*uint64Size)
	return binary.BigEndian.Uint64(data[:]), ok
}

// partSize is enough for a number, and for the header of a short form.
const partSize = shortHeaderSize

// decodePart returns the bytes from an offset on that some base64 stands for. Those beyond
// its end are 0, but the offset itself must not be.
func decodePart(encoded string, offset int) (part [partSize]byte, ok bool) {
	// Base64 turns each group of 3 bytes into 4 characters, and a part spans at most 5 groups.
	const groupBytes, groupChars, groups = 3, 4, 5
	start := offset / groupBytes * groupChars
	end := min(start+groups*groupChars, len(encoded))

	var decoded [groups * groupBytes]byte
	_, err := base64.RawURLEncoding.Decode(decoded[:], []byte(encoded[start:end]))
	return [partSize]byte(decoded[offset%groupBytes:]), err == nil
}
