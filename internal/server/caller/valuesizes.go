package caller

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/topicpath"
)

// envelopeOverhead is roughly what an entry takes beside its payload.
const envelopeOverhead = 128

// valueSizes predicts how large a topic's value is, before it is read.
//
// A get could reserve the largest envelope for each topic. But then three batches of tiny values would fill the
// budget. So it reserves the largest size that this server has seen for the topic's attribute, in a read or a write.
// An attribute that it has not seen counts as the largest envelope. Attributes may share a slot, which
// errs on the large side once both have been seen.
type valueSizes struct {
	unknown int
	seed    maphash.Seed
	largest [4096]atomic.Int32
}

func newValueSizes(maxEnvelope int) *valueSizes {
	return &valueSizes{unknown: maxEnvelope, seed: maphash.MakeSeed()}
}

func (s *valueSizes) slot(topic topicpath.Topic) *atomic.Int32 {
	return &s.largest[maphash.String(s.seed, topic.Attribute())%uint64(len(s.largest))]
}

func (s *valueSizes) predict(topic topicpath.Topic) int {
	if size := s.slot(topic).Load(); size > 0 {
		return int(size)
	}
	return s.unknown
}

// note records the size of a value that was read or written.
func (s *valueSizes) note(topic topicpath.Topic, size int) {
	slot := s.slot(topic)
	noted := int32(min(size, s.unknown))
	for {
		largest := slot.Load()
		if noted <= largest || slot.CompareAndSwap(largest, noted) {
			return
		}
	}
}

// sizeOf returns roughly how many bytes an envelope takes.
func sizeOf(env *avroenv.Envelope) int { return envelopeOverhead + len(env.Payload) }
