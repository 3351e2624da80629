//go:build !linux && !darwin

package boltstore

import (
	"io/fs"
	"os"
)

// system_unix.go describes these functions.

func hasRoom(string, uint64) bool { return true }

func copyOwner(string, fs.FileInfo) error { return nil }

// replaceFile unlocks first, because Windows refuses to replace a file that is open. For the same
// reason, the rename fails if another process opens the file in between.
func replaceFile(with, path, _ string, unlock func() error) error {
	if err := unlock(); err != nil {
		return err
	}
	return os.Rename(with, path)
}
