package redisstore

import (
	"errors"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// errUnsent is matched by the error of a command that was never sent, and so certainly did nothing.
var errUnsent = errors.New("unsent")

// An unsentError reads as the error in it, and also matches errUnsent. It has no Unwrap method,
// because go-redis would unwrap it and return only the inner error.
type unsentError struct{ error }

func (u unsentError) Is(target error) bool { return target == errUnsent || errors.Is(u.error, target) }

// Timeout and Temporary make it a net.Error, so that isTimeout sees through it.
func (u unsentError) Timeout() bool { return isTimeout(u.error) }
func (unsentError) Temporary() bool { return false }

// The error replies of the scripts start with these words.
const (
	replyGone      = "GONE"
	replyDamaged   = "DAMAGED"
	replyUpgrading = "UPGRADING"
)

var (
	// redirects start the error replies of a Cluster while a key's slot is moving, or after it has moved.
	redirects = []string{"MOVED ", "ASK ", "TRYAGAIN"}
	// refusals start the other error replies that Redis and the scripts give before they write anything.
	refusals = []string{
		replyGone, replyDamaged, replyUpgrading,
		"OOM", "READONLY", "LOADING", "BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN",
		"NOAUTH", "WRONGPASS", "NOPERM", "max number of clients",
	}
)

// errGone is the error for a partition, or a whole store, that Redis no longer has.
var errGone = errcode.Unavailable.Errorf("%w: Redis has come back empty, or was flushed; "+
	"restore it, import a backup with the same --partitions, or restart this server", storage.ErrGone)

// readError gives its error code to the failure of a command that wrote nothing. It returns nil for nil.
func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case isReply(err, "OOM"):
		return errcode.Unavailable.Errorf("%w: Redis is at its maxmemory; raise that, shorten histories, "+
			"or delete values or subscriptions: %w", storage.ErrFull, err)
	case isReply(err, replyGone):
		return errGone
	case isReply(err, replyDamaged, "WRONGTYPE"):
		return errcode.Damaged.Errorf("the store is damaged: %w", err)
	}
	return errcode.Unavailable.Errorf("storage is unavailable: Redis: %w", err)
}

// writeError gives its error code to the failure of a write. The code is OutcomeUnknown unless the
// write certainly did nothing.
func writeError(err error) error {
	neverSent := errors.Is(err, errUnsent) || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolTimeout)
	refused := isReply(err, refusals...) || isReply(err, redirects...)
	if err == nil || neverSent || refused {
		return readError(err)
	}
	return unknownOutcome(err)
}

func unknownOutcome(err error) error {
	return errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: Redis: %w", err)
}

// isReply reports whether err is an error reply from Redis that starts with one of the prefixes.
func isReply(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

// isAnyReply reports whether err is an error reply from Redis, and not a failure to reach Redis.
func isAnyReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}
