package boltstore

import "github.com/statestored/statestored/internal/storage"

// checkGuards looks up what an operation's guards depend on, and lets the operation judge that.
func (p *partition) checkGuards(op *storage.Op, stored storage.Record) storage.Result {
	found := storage.Found{
		Now:          p.now,
		RegistryHash: p.registryHash(),
		Revision:     stored.Revision,
		SchemaName:   stored.SchemaName,
		Damaged:      stored.Damaged != nil,
	}
	if op.Dedup != nil {
		if entry, ok := p.findDedupKey(op.Topic.String(), op.Dedup); ok {
			found.FirstWrite = entry.firstWrite()
		}
	}
	if op.Sequence != nil {
		found.LastSequence = p.lastSequence(op.Topic.String(), op.Sequence.Producer)
	}
	result := op.Judge(found)
	result.MetDamage = result.MetDamage || p.hasDamagedGuardData(op)
	return result
}
