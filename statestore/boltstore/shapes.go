package boltstore

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
)

// A keyCursor goes through keys in order, as a bbolt cursor does. Its key is nil after the last one.
type keyCursor interface {
	Seek(from []byte) (key, value []byte)
	Next() (key, value []byte)
}

// cursorFor returns the cursor over the keys that a scan examines.
func (p *partition) cursorFor(scan storage.Scan) keyCursor {
	if scan.Index == storage.ByShape {
		return p.bucket(shapesBucket).Cursor()
	}
	if scan.ViaShapes {
		if merge, ok := mergeShapes(p.bucket(shapesBucket), storage.ShapePatternOf(scan.Match)); ok {
			return merge
		}
	}
	return p.bucket(valuesBucket).Cursor()
}

// A shapeMerge is a keyCursor over the topics of several shapes. It only moves forward, and gives no values.
type shapeMerge struct {
	shapes []*shapeCursor // those that have topics left, in the order of their topics
}

// A shapeCursor stands on one topic of one shape.
type shapeCursor struct {
	*bbolt.Cursor
	keyPrefix []byte // the shape and storage.ShapeEnd
	topic     []byte
}

// mergeShapes returns the merge of the shapes that fit a pattern, or false if there are too many to look at.
func mergeShapes(index *bbolt.Bucket, pattern storage.ShapePattern) (merge *shapeMerge, ok bool) {
	merge = new(shapeMerge)
	prefix := []byte(pattern.Prefix())
	from := prefix
	for seen := 0; ; seen++ {
		cursor := index.Cursor()
		key, _ := cursor.Seek(from)
		if key == nil || !bytes.HasPrefix(key, prefix) {
			return merge, true
		}
		if seen == storage.MaxShapes {
			return nil, false
		}
		shape, _, _ := bytes.Cut(key, []byte(storage.ShapeEnd))
		keyPrefix := slices.Concat(shape, []byte(storage.ShapeEnd))
		if pattern.Fits(string(shape)) {
			merge.insert(&shapeCursor{Cursor: cursor, keyPrefix: keyPrefix}, key)
		}
		from = slices.Concat(keyPrefix, []byte(storage.AfterAll))
	}
}

// insert takes a shape whose cursor has moved to a key, unless that key is beyond the shape.
func (m *shapeMerge) insert(shape *shapeCursor, key []byte) {
	topic, inShape := bytes.CutPrefix(key, shape.keyPrefix)
	if !inShape {
		return
	}
	shape.topic = topic
	place, _ := slices.BinarySearchFunc(m.shapes, topic, func(other *shapeCursor, topic []byte) int {
		return bytes.Compare(other.topic, topic)
	})
	m.shapes = slices.Insert(m.shapes, place, shape)
}

func (m *shapeMerge) takeFirst() *shapeCursor {
	first := m.shapes[0]
	m.shapes = m.shapes[1:]
	return first
}

func (m *shapeMerge) topic() []byte {
	if len(m.shapes) == 0 {
		return nil
	}
	return m.shapes[0].topic
}

func (m *shapeMerge) Seek(from []byte) (key, value []byte) {
	for len(m.shapes) > 0 && bytes.Compare(m.topic(), from) < 0 {
		shape := m.takeFirst()
		key, _ := shape.Seek(slices.Concat(shape.keyPrefix, from))
		m.insert(shape, key)
	}
	return m.topic(), nil
}

func (m *shapeMerge) Next() (key, value []byte) {
	shape := m.takeFirst()
	key, _ = shape.Next()
	m.insert(shape, key)
	return m.topic(), nil
}
