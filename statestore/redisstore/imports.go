package redisstore

import "context"

// This file implements storage.Imports.

var importsScript = newScript("common.lua", "imports.lua")

func (e *engine) ImportedQueues(ctx context.Context) (map[string]string, error) {
	reply, err := e.runImportsScript(ctx, "", nil)
	if err != nil {
		return nil, err
	}
	importOf := map[string]string{}
	for i := 0; i+1 < len(reply); i += 2 {
		importOf[asString(reply[i])] = asString(reply[i+1])
	}
	return importOf, nil
}

func (e *engine) SetImportOfQueues(ctx context.Context, importID string, queueIDs []string) error {
	_, err := e.runImportsScript(ctx, importID, queueIDs)
	return err
}

func (e *engine) runImportsScript(ctx context.Context, importID string, queueIDs []string) ([]any, error) {
	args := []any{importID}
	for _, id := range queueIDs {
		args = append(args, id)
	}
	k := &e.partitions[0]
	return e.runOnce(ctx, importsScript, []string{k.state, k.imports}, args...)
}
