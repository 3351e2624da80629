package boltstore

import "context"

// This file implements storage.Imports.

// importsBucket maps a queue's ID to the ID of the unfinished import that added the queue.
// Partition 0 has it once an import has added a queue.
const importsBucket = "imports"

func (e *engine) ImportedQueues(context.Context) (map[string]string, error) {
	importOf := map[string]string{}
	err := e.view(0, func(p *partition) {
		imports := p.root.Bucket([]byte(importsBucket))
		if imports == nil {
			return
		}
		cursor := imports.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			importOf[string(key)] = string(value)
		}
	})
	return importOf, err
}

func (e *engine) SetImportOfQueues(_ context.Context, importID string, queueIDs []string) error {
	return e.update(0, func(p *partition) (changed bool) {
		imports, err := p.root.CreateBucketIfNotExists([]byte(importsBucket))
		if err != nil {
			p.keepError(err)
			return false
		}
		for _, id := range queueIDs {
			if importID == "" {
				p.keepError(imports.Delete([]byte(id)))
			} else {
				p.keepError(imports.Put([]byte(id), []byte(importID)))
			}
		}
		return true
	})
}
