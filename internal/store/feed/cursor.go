package feed

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/topicpath"
)

// A watch's cursor holds a position of 8 bytes for each partition that its pattern spans.
// If the caller's scopes hide part of the pattern, or the watch has a view, a 4-byte checksum
// of the visible parts and the view follows. A watcher for whom either has changed thus starts
// again with a snapshot.
const positionSize = 8

func cursorSelection(q *scan.Query) string { return "watch " + q.Pattern().String() }

func encodeCursor(q *scan.Query, view string, positions []int64) string {
	var data []byte
	for _, position := range positions {
		data = binary.BigEndian.AppendUint64(data, uint64(position))
	}
	if q.IsPartial() || view != "" {
		visibleParts := fmt.Append(nil, q.Patterns())
		data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(append(visibleParts, view...)))
	}
	return cursor.Shorten(cursor.Encode(cursorSelection(q), string(data)))
}

// decodeCursor returns a cursor's positions. It returns none for the empty cursor, and for
// a cursor that was given out under other scopes or another view. A cursor of another pattern is an error.
func decodeCursor(q *scan.Query, view, text string) ([]int64, error) {
	text = cursor.Lengthen(text)
	data, err := cursor.Decode(cursorSelection(q), text)
	if err != nil {
		return nil, err
	}
	var positions []int64
	for rest := []byte(data); len(rest) >= positionSize; rest = rest[positionSize:] {
		positions = append(positions, int64(binary.BigEndian.Uint64(rest)))
	}
	if seesTheSame := cursor.Lengthen(encodeCursor(q, view, positions)) == text; !seesTheSame {
		return nil, nil
	}
	return positions, nil
}

// Covers reports whether a watch at a cursor has passed a revision of one of its topics.
func Covers(text string, topic topicpath.Topic, revision int64) bool {
	// A pattern spans either one partition or all of them, so the count locates the topic.
	partitions := cursor.CountUint64s(text)
	if partitions == 0 {
		return false
	}
	position, ok := cursor.Uint64At(text, storage.PartitionOf(topic.Root(), partitions))
	return ok && revision <= int64(position)
}
