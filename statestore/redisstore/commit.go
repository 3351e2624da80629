package redisstore

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/statestored/statestored/internal/storage"
)

func (e *engine) Commit(ctx context.Context, partition int, txns []storage.Txn) ([][]storage.Result, error) {
	reply, err := e.sendCommit(ctx, partition, txns, nil)
	if err != nil {
		return nil, err
	}
	if doubted := doubtedTopics(reply); doubted != nil {
		damaged, err := e.findDamaged(ctx, partition, doubted)
		if err != nil {
			return nil, err
		}
		reply, err = e.sendCommit(ctx, partition, txns, damaged)
		if err != nil {
			return nil, err
		}
	}
	e.noteLogEntry(txns)
	results, err := parseCommit(reply, txns)
	if err != nil {
		return nil, unknownOutcome(err)
	}
	return results, nil
}

// sendCommit runs commit.lua. damaged is nil unless the script has doubted records before.
func (e *engine) sendCommit(
	ctx context.Context, partition int, txns []storage.Txn, damaged damagedRecords,
) ([]any, error) {
	call, err := e.newCommitCall(partition, txns, damaged)
	if err != nil {
		return nil, err
	}
	return e.runOnce(ctx, commitScript, call.keys, call.args...)
}

// The reply of commit.lua starts with replyHeader values, and then has valuesPerOp for each operation.
// The numbers of the operations that met damage follow.
const replyHeader, valuesPerOp = 2, 3

func parseCommit(reply []any, txns []storage.Txn) ([][]storage.Result, error) {
	if len(reply) == 1 {
		return replacedResults(asInt(reply[0]), len(txns)), nil
	}
	opCount := countOps(txns)
	if len(reply) < replyHeader+valuesPerOp*opCount {
		return nil, unexpectedReply("commit.lua", reply)
	}
	partition := storage.Found{RegistryHash: storage.RegistryHash(asString(reply[0])), Now: asInt(reply[1])}
	reply = reply[replyHeader:]

	results := make([][]storage.Result, len(txns))
	all := make([]storage.Result, opCount) // The transactions share one allocation.
	unused := all
	for i, txn := range txns {
		results[i] = unused[:len(txn):len(txn)]
		unused = unused[len(txn):]
		if err := parseTxn(reply, txn, partition, results[i]); err != nil {
			return nil, err
		}
		reply = reply[valuesPerOp*len(txn):]
	}
	for _, number := range reply {
		i := asInt(number) - 1
		if i < 0 || i >= int64(opCount) {
			return nil, unexpectedReply("commit.lua", reply)
		}
		all[i].MetDamage = true
	}
	return results, nil
}

// replacedResults returns the results of puts that replace.lua has committed, under consecutive revisions.
func replacedResults(lastRevision int64, count int) [][]storage.Result {
	results := make([][]storage.Result, count)
	all := make([]storage.Result, count)
	for i := range all {
		all[i] = storage.Result{Existed: true, Revision: lastRevision - int64(count-1-i)}
		results[i] = all[i : i+1 : i+1]
	}
	return results
}

// parseTxn fills in the results of one transaction from the start of a reply. partition has what all
// operations found: the registry hash and the time.
func parseTxn(reply []any, txn storage.Txn, partition storage.Found, results []storage.Result) (err error) {
	wasApplied := asInt(reply[1]) != 0
	for i := range txn {
		values := reply[valuesPerOp*i:]
		if wasApplied {
			results[i], err = parseAppliedOp(values, &txn[i])
		} else {
			results[i], err = parseRefusedOp(values, &txn[i], partition)
		}
		if err != nil {
			return err
		}
	}
	hasFailed := func(r storage.Result) bool { return r.Verdict != storage.Passed }
	if !wasApplied && !slices.ContainsFunc(results, hasFailed) {
		// The script and Go disagree. That must not be reported as a success.
		return unexpectedReply("commit.lua", reply[:valuesPerOp*len(txn)])
	}
	return nil
}

func parseAppliedOp(values []any, op *storage.Op) (result storage.Result, err error) {
	result.Revision = asInt(values[0])
	result.Existed = result.Revision != 0
	if op.Action == storage.Put || op.Action == storage.Delete {
		result.Revision = asInt(values[1])
	}
	result.HighWater, err = parseLastSequence(values[2])
	return result, err
}

func parseRefusedOp(values []any, op *storage.Op, found storage.Found) (_ storage.Result, err error) {
	details := asList(values[2])
	if len(details) < 3 {
		return storage.Result{}, unexpectedReply("commit.lua", values[:valuesPerOp])
	}
	found.Revision = asInt(values[0])
	found.SchemaName = asString(details[0])
	if len(details) > 3 {
		found.Damaged = asInt(details[3]) == 1 || storage.ReadRecord(asBytes(details[3])).Damaged != nil
	}
	if op.Dedup != nil {
		found.FirstWrite, err = parseDedupEntry(asString(details[1]))
		if err != nil {
			return storage.Result{}, err
		}
	}
	found.LastSequence, err = parseLastSequence(details[2])
	return op.Judge(found), err
}

// parseLastSequence returns 0 for "".
func parseLastSequence(reply any) (int64, error) {
	if asString(reply) == "" {
		return 0, nil
	}
	sequence, err := strconv.ParseUint(asString(reply), 10, 64)
	if err != nil {
		return 0, unexpectedReply("commit.lua", reply)
	}
	return int64(min(sequence, math.MaxInt64)), nil // Damage can make 19 digits too large.
}

func countOps(txns []storage.Txn) int {
	count := 0
	for _, txn := range txns {
		count += len(txn)
	}
	return count
}
