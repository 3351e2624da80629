package redisstore

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// errUnsent is matched by the error of a command that never left.
var errUnsent = errors.New("unsent")

// An unsent has no Unwrap, as go-redis would strip it off.
type unsent struct{ error }

func (u unsent) Is(target error) bool { return target == errUnsent || errors.Is(u.error, target) }
func (u unsent) Timeout() bool        { return isTimeout(u.error) }
func (unsent) Temporary() bool        { return false }

var (
	// redirects start the replies of a Cluster whose slot is moving.
	redirects = []string{"MOVED ", "ASK ", "TRYAGAIN"}
	// refusals start the other replies that Redis and the scripts give before any write.
	refusals = []string{
		"GONE", "DAMAGED", "OOM", "READONLY", "LOADING", "BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN",
		"NOAUTH", "WRONGPASS", "NOPERM", "max number of clients",
	}
)

var errGone = errcode.Unavailable.Errorf("%w: Redis has come back empty, or was flushed; restore it, import a backup with the same --partitions, or restart this server", storage.ErrGone)

func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case hasPrefix(err, "GONE"):
		return errGone
	case hasPrefix(err, "DAMAGED"):
		return errcode.Internal.Errorf("the store is damaged: %w", err)
	}
	return errcode.Unavailable.Errorf("storage is unavailable: Redis: %w", err)
}

// writeError tells a write that certainly did nothing from one that may have.
func writeError(err error) error {
	if err == nil || errors.Is(err, errUnsent) || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolTimeout) ||
		hasPrefix(err, refusals...) || hasPrefix(err, redirects...) {
		return readError(err)
	}
	return unknownOutcome(err)
}

func unknownOutcome(err error) error {
	return errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: Redis: %w", err)
}
