package redisstore

import (
	"encoding/json"
	"strconv"
	"unsafe"

	"github.com/statestored/statestored/internal/storage"
)

// The columns of commit.lua's arguments, which its header describes.
const (
	topicColumn = iota
	optionsColumn
	tailColumn
	crcColumn
	sequenceColumn
	dedupColumn
	columnCount
)

// commitOptions are the fields of an operation that its neighbours in a batch often share.
// The script decodes them only where they change. It reads a field that is left out as nil.
type commitOptions struct {
	Action       string `json:"action"`
	ContinuesTxn bool   `json:"continuesTxn,omitempty"` // The next operation is of the same transaction.

	RegistryHash storage.RegistryHash `json:"registryHash,omitempty"`
	// These are the fields of storage.Expectation.
	MinRevision   int64  `json:"minRevision,omitempty"`
	BelowRevision int64  `json:"belowRevision,omitempty"`
	Before        int64  `json:"before,omitempty"`
	SchemaName    string `json:"schemaName,omitempty"`
	TypePrefix    string `json:"typePrefix,omitempty"`

	Fingerprint string `json:"fingerprint,omitempty"`
	TTL         int64  `json:"ttl,omitempty"` // in milliseconds
	KeepExpiry  bool   `json:"keepExpiry,omitempty"`
	DedupWindow int64  `json:"dedupWindow,omitempty"` // in milliseconds
	// Queues says where each of the topic's queues starts in the script's KEYS, as in "14,21,".
	Queues     string `json:"queues,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`

	// historyOptions is nil for an operation without history.
	*historyOptions

	BackupRevision  int64 `json:"backupRevision,omitempty"`
	BackupExpiresAt int64 `json:"backupExpiresAt,omitempty"`
	BackupStoredAt  int64 `json:"backupStoredAt,omitempty"`

	// These are set when a commit is sent again, because the script doubted records. See damage.go.
	RecordsTested bool   `json:"recordsTested,omitempty"`
	DamagedRecord string `json:"damagedRecord,omitempty"` // as in damagedRecords
}

// historyOptions are storage.HistoryLimits, as archive.lua needs them.
type historyOptions struct {
	MaxPast   int   `json:"maxPast"`
	PastStart int   `json:"pastStart,string"`     // -MaxPast, for LTRIM. Redis takes text faster than a number.
	Age       int64 `json:"historyAge,omitempty"` // in milliseconds
}

// A commitCall is the keys and arguments of one call of commit.lua.
type commitCall struct {
	keys []string
	args []any

	partition   *partitionKeys
	queueStarts map[string]string // by queue ID, as queueStart returns them
	damaged     damagedRecords
	histories   map[storage.HistoryLimits]*historyOptions // Equal limits share a pointer, so options compare equal.

	// table has the operations' arguments, one column after another. Most of them are cut from text.
	table       []string
	text        []byte
	opCount     int
	usedColumns int
	lastOptions commitOptions
}

func (e *engine) newCommitCall(partition int, txns []storage.Txn, damaged damagedRecords) (*commitCall, error) {
	k := &e.partitions[partition]
	c := &commitCall{
		keys: []string{
			k.state, k.values, k.topics, k.shapes, k.expiry, k.usage, k.log, k.logSteps,
			k.sequences, k.dedup, k.dedupEntries, k.dedupExpiry, k.tombstones,
		},
		partition:   k,
		damaged:     damaged,
		text:        make([]byte, 0, estimateText(txns)),
		opCount:     countOps(txns),
		usedColumns: crcColumn + 1,
	}
	c.table = make([]string, columnCount*c.opCount)
	row := 0
	for _, txn := range txns {
		for i := range txn {
			if err := c.addOp(row, &txn[i], i < len(txn)-1); err != nil {
				return nil, err
			}
			row++
		}
	}

	firstHistoryKey := c.addHistoryKeys()
	steps, step := e.logSteps()
	fixed := []any{
		step.Entries,
		step.Bytes,
		steps - 1, // These are kept, and one more is always being filled.
		storage.MaxSequences,
		e.replicas,
		c.opCount,
		string(plainPutsHash(txns)),
		firstHistoryKey,
	}
	used := c.table[:c.usedColumns*c.opCount]
	c.args = append(make([]any, 0, len(fixed)+len(used)), fixed...)
	for i := range used {
		c.args = append(c.args, &used[i]) // Unlike a string, a pointer becomes an any without an allocation.
	}
	return c, nil
}

// addHistoryKeys adds the keys of archive.lua, if any operation asks for history. It returns the position
// of the first in the script's KEYS, or else 0.
func (c *commitCall) addHistoryKeys() (first int) {
	if c.histories == nil {
		return 0
	}
	first = len(c.keys) + 1
	c.keys = append(c.keys, c.partition.historyTopics, c.partition.historyExpiry)
	for _, topic := range c.table[topicColumn*c.opCount:][:c.opCount] {
		c.keys = append(c.keys, c.partition.past(topic))
	}
	return first
}

// plainPutsHash returns the registry hash of the transactions, if they all have the same one and each is
// a plain put as replace.lua defines it. Otherwise it returns "".
func plainPutsHash(txns []storage.Txn) storage.RegistryHash {
	hash := txns[0][0].RegistryHash
	for _, txn := range txns {
		op := &txn[0]
		hasGuard := op.IfRevision != storage.Always || op.Sequence != nil || op.Dedup != nil
		isPlain := op.Action == storage.Put && op.TTL <= 0 && len(op.Queues) == 0 && !hasGuard
		if len(txn) > 1 || !isPlain || op.KeepExpiry || op.RegistryHash != hash {
			return ""
		}
	}
	return hash
}

// estimateText returns how many bytes the arguments will probably take.
func estimateText(txns []storage.Txn) int {
	const besideBody = 160
	size := 0
	for _, txn := range txns {
		for i := range txn {
			size += len(txn[i].Body) + besideBody
		}
	}
	return size
}

func (c *commitCall) addOp(row int, op *storage.Op, continuesTxn bool) error {
	c.table[topicColumn*c.opCount+row] = op.Topic.String()

	if options := c.optionsOf(op, continuesTxn); options != c.lastOptions {
		c.lastOptions = options
		text, err := json.Marshal(&c.lastOptions)
		if err != nil {
			return err
		}
		c.table[optionsColumn*c.opCount+row] = string(text)
	}

	if op.Action == storage.Put || op.Action == storage.Restore {
		c.setTail(row, storage.Record{
			SchemaName: op.SchemaName, Fingerprint: op.Fingerprint, WrittenBy: op.WrittenBy, Body: op.Body,
		})
	} else if op.Action == storage.Delete && op.History.KeepsAny() {
		c.setTail(row, storage.NewTombstone(storage.Deleted, op.WrittenBy))
	}
	if op.Backup != nil {
		c.set(sequenceColumn, row, append(c.text, storage.SequencesText(storage.LastSequences(op.Backup.Sequences))...))
	} else if op.Sequence != nil {
		c.set(sequenceColumn, row, op.Sequence.Append(c.text))
	}
	if op.Dedup != nil {
		c.set(dedupColumn, row, appendDedup(c.text, op.Dedup))
	}
	return nil
}

func (c *commitCall) setTail(row int, record storage.Record) {
	tail := c.set(tailColumn, row, record.AppendTail(c.text))
	c.set(crcColumn, row, strconv.AppendUint(c.text, uint64(storage.TailCRC(tail)), 10))
}

// set takes c.text with an argument appended, and puts that argument into the table. It returns the argument.
func (c *commitCall) set(column, row int, extended []byte) []byte {
	argument := extended[len(c.text):]
	c.text = extended
	c.usedColumns = max(c.usedColumns, column+1)
	// c.text is only appended to, so these bytes never change.
	c.table[column*c.opCount+row] = unsafe.String(unsafe.SliceData(argument), len(argument))
	return argument
}

func (c *commitCall) optionsOf(op *storage.Op, continuesTxn bool) commitOptions {
	expected := op.Expectation()
	options := commitOptions{
		Action:        string([]byte{byte(op.Action)}),
		ContinuesTxn:  continuesTxn,
		RegistryHash:  op.RegistryHash,
		MinRevision:   expected.MinRevision,
		BelowRevision: expected.BelowRevision,
		Before:        expected.Before,
		SchemaName:    expected.SchemaName,
		TypePrefix:    expected.TypePrefix,
		Fingerprint:   op.Fingerprint,
		TTL:           max(op.TTL.Milliseconds(), 0),
		KeepExpiry:    op.KeepExpiry,
		SessionKey:    op.SessionKey,
	}
	if c.damaged != nil {
		options.RecordsTested = true
		options.DamagedRecord = c.damaged[op.Topic]
	}
	for _, id := range op.Queues {
		options.Queues += c.queueStart(id)
	}
	if op.History.KeepsAny() {
		options.historyOptions = c.historyOptionsOf(op.History)
	}
	if op.Dedup != nil {
		options.DedupWindow = op.Dedup.Window.Milliseconds()
	}
	if op.Backup != nil {
		options.BackupRevision = op.Backup.Revision
		options.BackupExpiresAt = op.Backup.ExpiresAt
		options.BackupStoredAt = op.Backup.StoredAt
	}
	return options
}

func (c *commitCall) historyOptionsOf(keep storage.HistoryLimits) *historyOptions {
	if c.histories == nil {
		c.histories = map[storage.HistoryLimits]*historyOptions{}
	}
	if c.histories[keep] == nil {
		c.histories[keep] = &historyOptions{MaxPast: keep.MaxPast(), PastStart: -keep.MaxPast(), Age: keep.Age.Milliseconds()}
	}
	return c.histories[keep]
}

// queueStart returns the position of a queue's first key in the script's KEYS, which counts from 1,
// followed by a comma. It adds the queue's keys to the call if they are not there yet.
func (c *commitCall) queueStart(id string) string {
	if start, ok := c.queueStarts[id]; ok {
		return start
	}
	if c.queueStarts == nil {
		c.queueStarts = map[string]string{}
	}
	c.queueStarts[id] = strconv.Itoa(len(c.keys)+1) + ","
	c.keys = c.partition.appendQueueKeys(c.keys, id)
	return c.queueStarts[id]
}
