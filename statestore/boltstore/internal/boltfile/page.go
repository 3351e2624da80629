package boltfile

import (
	"errors"
	"fmt"
)

// A page starts with its own number (8 bytes), its kind (2), its count of elements (2), and the
// number of further pages that it runs on into (4).
const pageHeaderSize = 16

// The kinds of page.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10
)

type page struct {
	id    uint64
	kind  uint16
	count int
	span  uint64 // how many pages it claims to take
	room  int64  // how many bytes of those the file has
	data  []byte // from the page's start, as far as it has been read
}

// parsePage reads the header at the start of data, which must be long enough for it.
func parsePage(data []byte) page {
	return page{
		id:    order.Uint64(data),
		kind:  order.Uint16(data[8:]),
		count: int(order.Uint16(data[10:])),
		span:  uint64(order.Uint32(data[12:])) + 1,
		room:  int64(len(data)),
		data:  data,
	}
}

// readPage reads a page, but not the further pages that it runs on into.
func (f *File) readPage(id uint64) (page, error) {
	if id < firstDataPage || id >= f.pageCount() || int64(id)*f.pageSize+pageHeaderSize > f.size {
		return page{}, fmt.Errorf("page %d is outside the file", id)
	}
	offset := int64(id) * f.pageSize
	data := make([]byte, min(f.pageSize, f.size-offset))
	if _, err := f.r.ReadAt(data, offset); err != nil {
		return page{}, fmt.Errorf("page %d cannot be read: %w", id, err)
	}
	p := parsePage(data)
	if p.id != id {
		return page{}, fmt.Errorf("page %d has been overwritten", id)
	}
	p.room = min(int64(p.span)*f.pageSize, f.size-offset)
	return p, nil
}

// extend reads on until p.data has size bytes, which must be at most p.room.
func (f *File) extend(p *page, size int64) error {
	have := int64(len(p.data))
	if size <= have {
		return nil
	}
	p.data = append(p.data, make([]byte, size-have)...)
	if _, err := f.r.ReadAt(p.data[have:], int64(p.id)*f.pageSize+have); err != nil {
		return fmt.Errorf("page %d cannot be read: %w", p.id, err)
	}
	return nil
}

// An Entry is a key of a bucket, with its value.
type Entry struct {
	Key, Value []byte
	// IsBucket is true if the key names a bucket. Value then has bbolt's description of that bucket.
	IsBucket bool

	child uint64 // in a branch, the page that has the keys from Key on
}

// A node is a branch or a leaf.
type node struct {
	isLeaf  bool
	entries []Entry
	// span is how many pages the entries take.
	span uint64
	// isMangled is true if the page's lengths do not add up. Entries may then be missing or wrong.
	isMangled bool
}

func (f *File) readNode(id uint64) (node, error) {
	p, err := f.readPage(id)
	if err != nil {
		return node{}, err
	}
	return f.parseNode(p)
}

// A node's header is followed by an element for each entry, and then by the keys and values without gaps.
// An element has these numbers, each of 4 bytes but for the child. The offset counts from the element.
//
//	in a branch   offset, key size, child
//	in a leaf     flags, offset, key size, value size
const elementSize = 16

func (f *File) parseNode(p page) (node, error) {
	isNode := p.kind == leafPage || p.kind == branchPage && p.count > 0
	if !isNode {
		return node{}, fmt.Errorf("page %d is of another kind", p.id)
	}
	end := int64(pageHeaderSize + p.count*elementSize) // of what has been parsed
	if end > p.room {
		return node{}, fmt.Errorf("page %d has a wrong length", p.id)
	}
	if err := f.extend(&p, end); err != nil {
		return node{}, err
	}

	n := node{isLeaf: p.kind == leafPage, entries: make([]Entry, 0, p.count)}
	for i := range p.count {
		at := int64(pageHeaderSize + i*elementSize)
		entry, offset, keySize, valueSize := parseElement(p.data[at:], n.isLeaf)
		keyStart := at + offset
		valueStart := keyStart + keySize
		if keySize == 0 || valueStart+valueSize > p.room {
			n.isMangled = true
			continue
		}
		n.isMangled = n.isMangled || keyStart != end
		end = valueStart + valueSize
		if err := f.extend(&p, end); err != nil {
			return node{}, err
		}
		entry.Key = p.data[keyStart:valueStart]
		entry.Value = p.data[valueStart:end]
		n.entries = append(n.entries, entry)
	}
	n.span = uint64((end + f.pageSize - 1) / f.pageSize)
	n.isMangled = n.isMangled || p.span > uint64(end/f.pageSize)+1
	return n, nil
}

func parseElement(element []byte, isLeaf bool) (entry Entry, offset, keySize, valueSize int64) {
	const bucketFlag = 0x01
	number := func(i int) int64 { return int64(order.Uint32(element[4*i:])) }
	if isLeaf {
		return Entry{IsBucket: number(0)&bucketFlag != 0}, number(1), number(2), number(3)
	}
	return Entry{child: order.Uint64(element[8:])}, number(0), number(1), 0
}

// The description of a bucket is the number of its root page (8 bytes) and a counter (8). A small bucket
// has 0 as its root, and its one leaf follows in place.
const bucketHeaderSize = 16

// readBucket returns the root page of the bucket that an entry names, or else 0 and the bucket's leaf.
func (f *File) readBucket(bucket Entry) (root uint64, leaf node, err error) {
	if len(bucket.Value) == bucketHeaderSize && order.Uint64(bucket.Value) != 0 {
		return order.Uint64(bucket.Value), node{}, nil
	}
	if len(bucket.Value) >= bucketHeaderSize+pageHeaderSize && order.Uint64(bucket.Value) == 0 {
		leaf, err = f.parseNode(parsePage(bucket.Value[bucketHeaderSize:]))
		if err == nil && leaf.isLeaf {
			return 0, leaf, nil
		}
	}
	return 0, node{}, errors.New("its description has been overwritten")
}

// Inline returns the entries of a bucket that is small enough to be stored in its parent's leaf.
// For any other entry it returns nil.
func (f *File) Inline(bucket Entry) []Entry {
	if !bucket.IsBucket {
		return nil
	}
	_, leaf, _ := f.readBucket(bucket) // The leaf is empty if there is an error.
	return leaf.entries
}
