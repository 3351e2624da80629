//go:build !linux

package cli

import (
	"errors"
	"os"
)

// createUnnamed reports that this system has no files without a name.
func createUnnamed(_, _ string) (_ *os.File, ok bool) { return nil, false }

func giveName(*os.File, string) error { return errors.ErrUnsupported }
