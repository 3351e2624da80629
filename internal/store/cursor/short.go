package cursor

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
	"strings"
)

// A watch's cursor has a number of 8 bytes for each partition. With 1,024 partitions that
// makes 10,928 characters, and proxies commonly refuse a URL or a header above 8 KiB. The
// numbers are times, and so lie close together. The short form of a cursor has only their
// distances from the lowest. It is shortMark, and then the base64 of:
//
//	count      2 bytes    how many numbers there are
//	width      1 byte     the bits that the largest distance needs
//	lowest     8 bytes
//	distances  count × width bits, filled up to a whole byte
//	checksum   4 bytes    that of the long form
//	rest       the bytes that follow the numbers in the long form
//
// Times in microseconds that are up to two years apart need 46 bits, so 1,024 of them fit
// in 7,900 characters. Either form can be made from the other without knowing the selection.
const (
	shortMark       = "~" // It needs no escaping in a URL, and base64 lacks it.
	shortHeaderSize = 2 + 1 + uint64Size

	// A cursor up to this length keeps its long form, which every release understands.
	longestUnshortened = 4096
	// maxCount is far above the most partitions. It bounds what Lengthen allocates.
	maxCount = 4096
	// maxWidth lets a distance be read as one uint64, at whichever bit of a byte it starts.
	maxWidth = 56
)

// A shortHeader is the start of a cursor's short form.
type shortHeader struct {
	count, width int
	lowest       uint64
}

func (h shortHeader) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(h.count))
	dst = append(dst, byte(h.width))
	return binary.BigEndian.AppendUint64(dst, h.lowest)
}

// readShortHeader returns false unless a cursor starts as a short form does.
func readShortHeader(cursor string) (h shortHeader, ok bool) {
	encoded, isShort := strings.CutPrefix(cursor, shortMark)
	if !isShort {
		return shortHeader{}, false
	}
	data, ok := decodePart(encoded, 0)
	h = shortHeader{
		count:  int(binary.BigEndian.Uint16(data[:])),
		width:  int(data[2]),
		lowest: binary.BigEndian.Uint64(data[3:]),
	}
	isWhole := base64.RawURLEncoding.DecodedLen(len(encoded)) >= h.checksumOffset()+crc32.Size
	return h, ok && isWhole && h.count <= maxCount && h.width <= maxWidth
}

// place returns the byte in which a distance starts, and how many of that byte's bits come before it.
func (h shortHeader) place(index int) (offset, bit int) {
	return shortHeaderSize + index*h.width/8, index * h.width % 8
}

func (h shortHeader) checksumOffset() int { return shortHeaderSize + (h.count*h.width+7)/8 }

// number returns the number whose distance starts at a bit of the first of 8 bytes.
func (h shortHeader) number(data []byte, bit int) uint64 {
	return h.lowest + binary.BigEndian.Uint64(data)<<bit>>(64-h.width)
}

// Shorten returns the short form of a watch's cursor, if the cursor is long enough to need
// it. Any other text comes back as it is.
func Shorten(cursor string) string {
	if len(cursor) <= longestUnshortened {
		return cursor
	}
	long, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || base64.RawURLEncoding.EncodedLen(len(long)) != len(cursor) { // The decoder skips line ends.
		return cursor
	}
	checksum, rest := long[:crc32.Size], long[crc32.Size:]
	numbers := make([]uint64, len(rest)/uint64Size)
	for i := range numbers {
		numbers[i] = binary.BigEndian.Uint64(rest)
		rest = rest[uint64Size:]
	}
	lowest := slices.Min(numbers)
	h := shortHeader{count: len(numbers), width: bits.Len64(slices.Max(numbers) - lowest), lowest: lowest}
	if h.count > maxCount || h.width > maxWidth {
		return cursor
	}

	short := make([]byte, h.checksumOffset()+uint64Size) // with room to write the last distance as a uint64
	copy(short, h.append(nil))
	for i, number := range numbers {
		offset, bit := h.place(i)
		distance := (number - lowest) << (64 - h.width) >> bit
		binary.BigEndian.PutUint64(short[offset:], binary.BigEndian.Uint64(short[offset:])|distance)
	}
	short = slices.Concat(short[:h.checksumOffset()], checksum, rest)
	return shortMark + base64.RawURLEncoding.EncodeToString(short)
}

// Lengthen undoes Shorten. Any text that is not a short form comes back as it is.
func Lengthen(cursor string) string {
	h, isShort := readShortHeader(cursor)
	if !isShort {
		return cursor
	}
	short, err := base64.RawURLEncoding.DecodeString(cursor[len(shortMark):])
	if err != nil || len(short) < h.checksumOffset()+crc32.Size {
		return cursor
	}
	checksum, rest := short[h.checksumOffset():][:crc32.Size], short[h.checksumOffset()+crc32.Size:]
	short = append(short, make([]byte, uint64Size)...) // room to read the last distance as a uint64

	long := append(make([]byte, 0, crc32.Size+h.count*uint64Size+len(rest)), checksum...)
	for i := range h.count {
		offset, bit := h.place(i)
		long = binary.BigEndian.AppendUint64(long, h.number(short[offset:], bit))
	}
	return base64.RawURLEncoding.EncodeToString(append(long, rest...))
}
