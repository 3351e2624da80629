package statestore

import (
	"crypto/sha256"
	"fmt"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// A digestPair stands for the value of a put that has a message id. When the id comes
// again, the put is a retry if either digest is the same, and a reuse of the id otherwise.
// The digests are stored, so how they are made is part of the storage format.
type digestPair = [2][8]byte

const (
	// ofMeaning is the digest of the decoded value. It stays the same if a retry comes in
	// another format or spelling.
	ofMeaning = 0
	// ofJSON is the digest of the JSON that the caller sent. It stays the same if a minor
	// was registered in between, which encodes that JSON with other fields and defaults.
	ofJSON = 1
)

func digest(label string, content []byte) [8]byte {
	var buffer [128]byte // The usual text fits, and then takes no allocation.
	text := append(buffer[:0], label...)
	text = append(text, ' ')
	sum := sha256.Sum256(append(text, content...))
	return [8]byte(sum[:])
}

// digests returns those of a put that has been encoded.
func (w *write) digests() (digestPair, error) {
	env := &w.op.Envelope
	sent := w.valueAsSent() // A retry must be recognized although its major has retired in between.
	// For a payload that is kept elsewhere, only its hash counts: a retry may have
	// uploaded the payload to another URL.
	meaning := []byte(env.DataRef.ContentHash)
	if env.DataRef.IsZero() {
		sum, err := sent.writer.Digest(sent.payload)
		if err != nil {
			return digestPair{}, err
		}
		meaning = sum[:]
	}
	var digests digestPair
	digests[ofMeaning] = digest(sent.writer.Name(), meaning)
	digests[ofJSON] = digests[ofMeaning]
	if w.op.JSON == nil {
		return digests, nil
	}

	value, err := jsontext.Parse(w.op.JSON)
	if err != nil {
		return digestPair{}, err
	}
	// The schema counts only if the caller chose it: the default major may change between attempts.
	schemaName := ""
	if w.isPinned {
		schemaName = sent.writer.Name()
	}
	digests[ofJSON] = digest(schemaName, value.AppendSorted(nil))
	return digests, nil
}

// txnDigests returns digests that cover every operation of a transaction. Each message id
// in the transaction is stored with them. So any one id that is still remembered proves
// a retry, and a different transaction cannot pass for one.
func txnDigests(writes []write) (digestPair, error) {
	var lines [2][]byte
	for i := range writes {
		w := &writes[i]
		own, err := w.ownDigests()
		if err != nil {
			return digestPair{}, err
		}
		for kind := range lines {
			lines[kind] = fmt.Appendf(lines[kind], "%c %s %x\n", w.engineOp.Action, w.engineOp.Topic, own[kind])
		}
	}
	return digestPair{digest("transaction", lines[ofMeaning]), digest("transaction", lines[ofJSON])}, nil
}

// ownDigests returns the digests of one operation of a transaction. They are zero unless it is a put.
func (w *write) ownDigests() (digestPair, error) {
	switch {
	case w.op.Action != Put:
		return digestPair{}, nil
	case w.engineOp.Dedup != nil: // buildGuards has made them.
		return w.engineOp.Dedup.Digests, nil
	}
	return w.digests()
}
