//go:build linux || darwin

package boltstore

import (
	"io/fs"
	"os"
	"syscall"
)

// hasRoom reports whether the disk of a file has that many bytes free. It says true if it cannot tell.
func hasRoom(path string, bytes uint64) bool {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(path, &disk); err != nil || disk.Blocks == 0 {
		return true
	}
	return disk.Bavail*uint64(disk.Bsize) >= bytes
}

// copyOwner gives a file the owner and the group of another.
func copyOwner(path string, from fs.FileInfo) error {
	stat, ok := from.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	return os.Chown(path, int(stat.Uid), int(stat.Gid))
}

// replaceFile renames a file over the one at path, durably. It calls unlock only when that is done,
// so that no other process can write to the old file.
func replaceFile(with, path, folder string, unlock func() error) error {
	if err := os.Rename(with, path); err != nil {
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // It was only read.
	if err := dir.Sync(); err != nil {
		return err
	}
	return unlock()
}
