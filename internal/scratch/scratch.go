// Package scratch lends buffers for bytes that are on their way through.
package scratch

import (
	"bytes"
	"sync"
)

// largest keeps a rare, large buffer from staying in use.
const largest = 256 << 10

var pool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Get returns an empty buffer.
func Get() *bytes.Buffer { return pool.Get().(*bytes.Buffer) } // Nothing else is put there.

// Put takes one back.
func Put(b *bytes.Buffer) {
	if b.Cap() <= largest {
		b.Reset()
		pool.Put(b)
	}
}

// Keep makes data, which was appended to b.Bytes(), the content of b.
func Keep(b *bytes.Buffer, data []byte) { *b = *bytes.NewBuffer(data) }
