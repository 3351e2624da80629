package statestore

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/statestored/statestored/internal/errcode"
)

// A cursor is a position and a checksum that ties it to its selection, so that one
// that is cut off or from another pattern is refused rather than misread.
func encodeCursor(selection, position string) string {
	if position == "" {
		return ""
	}
	sum := crc32.ChecksumIEEE([]byte(selection + "\n" + position))
	return base64.RawURLEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, sum), position...))
}

// cursorPosition does not check the cursor.
func cursorPosition(cursor string) string {
	data, _ := base64.RawURLEncoding.DecodeString(cursor)
	return string(data[min(len(data), crc32.Size):])
}

func decodeCursor(selection, cursor string) (position string, err error) {
	position = cursorPosition(cursor)
	if encodeCursor(selection, position) != cursor {
		return "", errcode.InvalidRequest.Errorf("the cursor %s was not given out for this request; pass it on unchanged, with the same pattern", errcode.Quote(cursor))
	}
	return position, nil
}
