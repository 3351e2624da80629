package boltstore

import (
	"slices"

	"github.com/statestored/statestored/internal/storage"
)

// encodeSequences returns the stored form of a topic's sequences, which are in order from the least
// recently raised. Each is a chunk that holds the value and then the producer.
func encodeSequences(sequences []storage.Sequence) []byte {
	var data []byte
	for _, sequence := range sequences {
		data = appendChunk(data, append(encodeInt(sequence.Value), sequence.Producer...))
	}
	return data
}

// parseSequences reads what encodeSequences wrote.
func parseSequences(data []byte) ([]storage.Sequence, error) {
	var sequences []storage.Sequence
	for rest := data; len(rest) > 0; {
		chunk, afterChunk, isChunk := cutChunk(rest)
		value, producer, hasValue := cutInt(chunk)
		if !isChunk || !hasValue {
			return nil, storage.Damaged("list of sequences", data)
		}
		sequences = append(sequences, storage.Sequence{Producer: string(producer), Value: value})
		rest = afterChunk
	}
	return sequences, nil
}

// sequences returns a topic's sequences, or none if they are damaged.
func (p *partition) sequences(topic string) []storage.Sequence {
	sequences, _ := parseSequences(p.get(sequencesBucket, topic))
	return sequences
}

// setSequences replaces a topic's sequences with the last storage.MaxSequences of the given ones.
func (p *partition) setSequences(topic string, sequences []storage.Sequence) {
	if len(sequences) == 0 {
		p.delete(sequencesBucket, []byte(topic))
		return
	}
	p.put(sequencesBucket, []byte(topic), encodeSequences(storage.LastSequences(sequences)))
}

// lastSequence returns the producer's last sequence for a topic, or 0 if the topic remembers none.
func (p *partition) lastSequence(topic, producer string) int64 {
	var last int64
	for _, sequence := range p.sequences(topic) {
		if sequence.Producer == producer {
			last = sequence.Value
		}
	}
	return last
}

// raiseSequence stores a producer's new sequence as the topic's most recently raised.
func (p *partition) raiseSequence(topic string, raised storage.Sequence) {
	isOwn := func(s storage.Sequence) bool { return s.Producer == raised.Producer }
	others := slices.DeleteFunc(p.sequences(topic), isOwn)
	p.setSequences(topic, append(others, raised))
}
