package boltstore

import "context"

// This file implements storage.Imports.

// importsBucket maps the ID of an unfinished import to its note. Partition 0 has it once an import has begun.
const importsBucket = "imports"

func (e *engine) BeginImport(_ context.Context, id, note string) (map[string]string, error) {
	notes := map[string]string{}
	err := e.update(0, func(p *partition) (changed bool) {
		imports, err := p.root.CreateBucketIfNotExists([]byte(importsBucket))
		if err != nil {
			p.keepError(err)
			return false
		}
		isNew := imports.Get([]byte(id)) == nil
		if isNew {
			p.keepError(imports.Put([]byte(id), []byte(note)))
		}
		cursor := imports.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			notes[string(key)] = string(value)
		}
		return isNew
	})
	return notes, err
}

func (e *engine) EndImport(_ context.Context, id string) error {
	return e.update(0, func(p *partition) (changed bool) {
		imports := p.root.Bucket([]byte(importsBucket))
		if imports == nil {
			return false
		}
		p.keepError(imports.Delete([]byte(id)))
		return true
	})
}
