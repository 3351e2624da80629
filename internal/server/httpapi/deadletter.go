package httpapi

import "github.com/statestored/statestored/internal/wire"

// replayAllDeadLetters serves POST /v1/subscriptions/{name}/dead-letters/replay.
func replayAllDeadLetters(r *request) error {
	replayed, err := r.caller.ReplayAllDeadLetters(r.Context(), r.param("name"))
	return r.sendResult(wire.Replayed{Replayed: replayed}, err)
}

// dropAllDeadLetters serves DELETE /v1/subscriptions/{name}/dead-letters.
func dropAllDeadLetters(r *request) error {
	dropped, err := r.caller.DropAllDeadLetters(r.Context(), r.param("name"))
	return r.sendResult(wire.Dropped{Dropped: dropped}, err)
}
