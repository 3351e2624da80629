package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// A Range is the keys of one bucket from Low on, up to but without High. A nil bound is open.
type Range struct {
	// Path has the names of the bucket and of those around it, the outermost first. It is empty for the root.
	Path      []string
	Low, High []byte
}

// Has reports whether a key is within the bounds.
func (r Range) Has(key []byte) bool {
	return bytes.Compare(key, r.Low) >= 0 && (r.High == nil || bytes.Compare(key, r.High) < 0)
}

// A Damage is one thing that is wrong with a file.
type Damage struct {
	Err error
	// Lost is the keys that the damage has cut off from the tree, or nil if it has cut off none.
	Lost *Range
}

// A Visitor gets what Walk finds. An error from either function ends the walk.
type Visitor struct {
	// Entry is called for each key of the bucket with the given path. A bucket comes before its own keys.
	Entry  func(path []string, entry Entry) error
	Damage func(Damage) error
}

// maxDepth bounds the recursion. The tree of a sound file is far shallower.
const maxDepth = 64

// Walk visits all that can be reached from the root of the last commit. If that root is lost, it uses the
// commit before. A file in which Walk finds no damage is safe for bbolt to read and to write.
func (f *File) Walk(visitor Visitor) error {
	f.used = make([]bool, f.pageCount())
	f.free = nil
	w := walk{File: f, Visitor: visitor}
	if len(f.headers) == 0 {
		return w.Damage(Damage{Err: errors.New("both of its headers have been overwritten"), Lost: &Range{}})
	}
	h := f.headers[0]
	if whole := h.Pages * uint64(f.pageSize); uint64(f.size) < whole {
		if err := w.Damage(Damage{Err: fmt.Errorf("it is cut off after %d of %d bytes", f.size, whole)}); err != nil {
			return err
		}
	}
	if _, err := f.readNode(h.Root); err != nil && f.HasBothHeaders() {
		if err := w.Damage(Damage{Err: fmt.Errorf("its last commit is lost: %w", err), Lost: &Range{}}); err != nil {
			return err
		}
		h = f.headers[1]
		f.lostLastCommit = true
	}
	w.pages = h.Pages
	if err := w.page(h.Root, Range{}, 0); err != nil {
		return err
	}
	const noFreeList = 1<<64 - 1 // bbolt's own repair tool leaves this, and bbolt then makes a new list.
	if h.FreeList == noFreeList {
		return nil
	}
	if err := f.readFreeList(h); err != nil {
		return w.Damage(Damage{Err: fmt.Errorf("its list of free pages is lost: %w", err)})
	}
	return nil
}

type walk struct {
	*File
	Visitor
	pages uint64 // as in the header
}

// report reports damage to a range of keys.
func (w walk) report(keys Range, isLost bool, err error) error {
	damage := Damage{Err: fmt.Errorf("in the bucket %q, %w", keys.Path, err)}
	if isLost {
		damage.Lost = &keys
	}
	return w.Damage(damage)
}

// page visits a page and all that is below it. Its keys should be within the range.
func (w walk) page(id uint64, keys Range, depth int) error {
	n, err := w.readNode(id)
	if err != nil {
		return w.report(keys, true, err)
	}
	// A wrong pointer may lead to a sound page, which belongs elsewhere or is out of date.
	belongs := len(n.entries) == 0 || slices.ContainsFunc(n.entries, func(e Entry) bool { return keys.Has(e.Key) })
	if !belongs || w.used[id] || id+n.span > w.pages || depth > maxDepth {
		return w.report(keys, true, fmt.Errorf("page %d is out of place", id))
	}
	for taken := id; taken < id+n.span; taken++ {
		n.isMangled = n.isMangled || w.used[taken]
		w.used[taken] = true
	}
	return w.node(n, keys, depth)
}

func (w walk) node(n node, keys Range, depth int) error {
	isOrdered := isInOrder(n.entries, keys)
	if n.isMangled || !isOrdered {
		isLost := n.isMangled && !n.isLeaf
		if err := w.report(keys, isLost, errors.New("a page has wrong keys or lengths")); err != nil {
			return err
		}
	}
	for i, entry := range n.entries {
		var err error
		switch {
		case n.isLeaf:
			err = w.entry(keys.Path, entry, depth)
		case isOrdered:
			err = w.page(entry.child, childRange(n.entries, i, keys), depth+1)
		default: // The branch's keys are wrong, so they say nothing about its children.
			err = w.page(entry.child, keys, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isInOrder(entries []Entry, keys Range) bool {
	for i, entry := range entries {
		if !keys.Has(entry.Key) || i > 0 && bytes.Compare(entries[i-1].Key, entry.Key) >= 0 {
			return false
		}
	}
	return true
}

// childRange returns the part of a branch's range that belongs to child i.
func childRange(children []Entry, i int, keys Range) Range {
	if i > 0 {
		keys.Low = children[i].Key
	}
	if i+1 < len(children) {
		keys.High = children[i+1].Key
	}
	return keys
}

func (w walk) entry(path []string, entry Entry, depth int) error {
	if err := w.Entry(path, entry); err != nil || !entry.IsBucket {
		return err
	}
	keys := Range{Path: append(slices.Clone(path), string(entry.Key))}
	root, leaf, err := w.readBucket(entry)
	switch {
	case err != nil:
		return w.report(keys, true, err)
	case root != 0:
		return w.page(root, keys, depth+1)
	case slices.ContainsFunc(leaf.entries, func(e Entry) bool { return e.IsBucket }):
		return w.report(keys, true, errors.New("a value is marked as a bucket")) // bbolt never nests buckets in place.
	}
	return w.node(leaf, keys, depth+1)
}

// LooseLeaves visits the entries of each leaf that the last Walk has not reached. A leaf is loose because a
// page above it is lost, or because a commit has replaced it. isFree is true if it is known to be replaced.
func (f *File) LooseLeaves(visit func(entries []Entry, isFree bool) error) error {
	for id, isUsed := range f.used {
		if isUsed {
			continue
		}
		n, err := f.readNode(uint64(id))
		if err != nil || !n.isLeaf || len(n.entries) == 0 {
			continue
		}
		if err := visit(n.entries, f.free != nil && f.free[id]); err != nil {
			return err
		}
	}
	return nil
}
