package storage

import "errors"

// ErrFull is matched by the error of a write that did nothing because storage has no room.
// A commit that stores no value is never refused in this way.
var ErrFull = errors.New("storage is full")
