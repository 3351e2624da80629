package storage

// An InspectedTopic is everything that a partition stores for one topic of the
// index ByTopic. The parts come from separate structures and are not checked
// against each other, so that the caller can find where they disagree.
type InspectedTopic struct {
	Topic string
	// Record is the record in its stored form, or nil if the topic has none.
	Record []byte
	// HasShape reports whether the index ByShape has the topic too.
	HasShape bool
	// Expiry is the topic's time in the expiry set, or 0 if it is not in that set.
	Expiry int64
	// Sequences are the producers' last sequences, the least recently raised first.
	Sequences []Sequence
	// HasDamagedSequences is true if the stored sequences do not parse. Sequences is then empty.
	HasDamagedSequences bool
}

// PartitionSizes are the sizes of a partition's parts at one instant. In a
// consistent partition, Values, Topics, Shapes and the sum of Usage are all equal.
type PartitionSizes struct {
	Head     int64            // as Engine.Head returns it
	Values   int64            // records
	Topics   int64            // keys in the index ByTopic
	Shapes   int64            // keys in the index ByShape
	Expiries int64            // topics in the expiry set
	Usage    map[string]int64 // as Engine.Usage returns it
}
