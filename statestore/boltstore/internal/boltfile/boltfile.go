// Package boltfile reads the pages of a bbolt file without trusting them.
//
// bbolt maps its file into memory and follows whatever the pages say. On a damaged file it panics, reads
// beyond the mapping, or loops. This package tests each number before it uses it, so it can tell whether
// a file is safe to open, and can read what is left of one that is not. It never writes.
//
// A file is an array of pages. Pages 0 and 1 are the headers of the last two commits. Each header names the
// commit's list of free pages, and the root of its tree. A branch of the tree points to further pages. A
// leaf holds keys with their values, and a value may be a bucket, which is a tree of its own.
package boltfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
)

// ErrNotBolt is the error of Open for a file that has no trace of bbolt's layout.
var ErrNotBolt = errors.New("the file is not a bbolt database")

// bbolt writes its numbers in the machine's own byte order.
var order = binary.NativeEndian

const (
	magic       = 0xED0CDAED
	minPageSize = 1 << 10
	maxPageSize = 1 << 16
	// firstDataPage follows the two headers.
	firstDataPage = 2
)

// A header describes the file as one commit left it. It has the layout that bbolt stores.
type header struct {
	Magic, Version, PageSize, Flags uint32

	Root, Sequence uint64
	FreeList       uint64
	Pages          uint64 // how many pages are in use or free
	Commit         uint64
	Checksum       uint64
}

// A File is a bbolt file that may be damaged. It is not safe for concurrent use.
type File struct {
	r        io.ReaderAt
	size     int64
	pageSize int64
	headers  []header // those that are sound, the newest first

	// Walk sets these. Each has an element for every page that the file has at least a part of.
	used []bool
	free []bool // nil if the list of free pages is lost

	lostLastCommit bool
}

// Open reads the headers of a file that has size bytes.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: r, size: size, pageSize: int64(os.Getpagesize())}
	f.readHeader(0)
	for offset := int64(minPageSize); offset <= maxPageSize; offset *= 2 {
		f.readHeader(offset)
	}
	slices.SortFunc(f.headers, func(a, b header) int { return cmp.Compare(b.Commit, a.Commit) })
	if len(f.headers) == 0 && !f.hasAnyPage() {
		return nil, ErrNotBolt
	}
	return f, nil
}

// readHeader adds the header at an offset, if a sound one is there.
func (f *File) readHeader(offset int64) {
	var h header
	data := make([]byte, binary.Size(h))
	if _, err := f.r.ReadAt(data, offset+pageHeaderSize); err != nil {
		return
	}
	if _, err := binary.Decode(data, order, &h); err != nil {
		return
	}
	sum := fnv.New64a()
	sum.Write(data[:len(data)-binary.Size(h.Checksum)])
	isInPlace := offset == 0 || offset == int64(h.PageSize)
	hasPageSize := h.PageSize >= minPageSize && h.PageSize <= maxPageSize
	if h.Magic == magic && h.Checksum == sum.Sum64() && isInPlace && hasPageSize {
		f.headers = append(f.headers, h)
		f.pageSize = int64(h.PageSize)
	}
}

// hasAnyPage reports whether one of the first pages is part of a tree.
func (f *File) hasAnyPage() bool {
	const pagesToTry = 256
	for id := uint64(firstDataPage); id < min(f.pageCount(), pagesToTry); id++ {
		if _, err := f.readNode(id); err == nil {
			return true
		}
	}
	return false
}

func (f *File) pageCount() uint64 { return uint64((f.size + f.pageSize - 1) / f.pageSize) }

// HasBothHeaders reports whether the headers of the last two commits are sound. With only one,
// bbolt opens the file at that commit, which may not be the last.
func (f *File) HasBothHeaders() bool { return len(f.headers) == 2 }

// LostLastCommit reports whether Walk had to use the commit before the last. The last commit's
// leaves are then loose, and may count as free.
func (f *File) LostLastCommit() bool { return f.lostLastCommit }

// KnowsFreePages reports whether Walk could read the list of free pages.
func (f *File) KnowsFreePages() bool { return f.free != nil }

// readFreeList sets f.free. It must come after the walk of the tree, whose pages must not be in the list.
func (f *File) readFreeList(h header) error {
	const idSize, countIsFirstID = 8, 0xFFFF
	p, err := f.readPage(h.FreeList)
	if err != nil {
		return err
	}
	if p.kind != freeListPage {
		return fmt.Errorf("page %d is of another kind", p.id)
	}
	start, count := int64(pageHeaderSize), uint64(p.count)
	if p.count == countIsFirstID && len(p.data) >= pageHeaderSize+idSize {
		count = order.Uint64(p.data[start:])
		start += idSize
	}
	if count > uint64((p.room-start)/idSize) || p.id+p.span > f.pageCount() {
		return fmt.Errorf("page %d has a wrong length", p.id)
	}
	if err := f.extend(&p, start+int64(count)*idSize); err != nil {
		return err
	}
	if slices.Contains(f.used[p.id:p.id+p.span], true) {
		return fmt.Errorf("page %d overlaps another", p.id)
	}

	free := make([]bool, len(f.used))
	for entry := range slices.Chunk(p.data[start:start+int64(count)*idSize], idSize) {
		id := order.Uint64(entry)
		isOwn := id >= p.id && id < p.id+p.span
		if id < firstDataPage || id >= h.Pages || isOwn {
			return fmt.Errorf("it names page %d, which cannot be free", id)
		}
		if id >= f.pageCount() { // The file was cut.
			continue
		}
		if f.used[id] || free[id] {
			return fmt.Errorf("it names page %d, which is taken", id)
		}
		free[id] = true
	}
	f.free = free
	return nil
}
