package redisstore

import "context"

// This file implements storage.Imports.

var importsScript = newScript("common.lua", "imports.lua")

func (e *engine) BeginImport(ctx context.Context, id, note string) (map[string]string, error) {
	reply, err := e.setImportNote(ctx, id, note)
	if err != nil {
		return nil, err
	}
	notes := map[string]string{}
	for i := 0; i+1 < len(reply); i += 2 {
		notes[asString(reply[i])] = asString(reply[i+1])
	}
	return notes, nil
}

func (e *engine) EndImport(ctx context.Context, id string) error {
	_, err := e.setImportNote(ctx, id, "")
	return err
}

func (e *engine) setImportNote(ctx context.Context, id, note string) ([]any, error) {
	k := &e.partitions[0]
	return e.runOnce(ctx, importsScript, []string{k.state, k.imports}, id, note)
}
