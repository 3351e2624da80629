package cli

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed creates a file in dir that vanishes with the process, unless giveName is called.
// The file's errors call it shownAs. ok is false if this system or file system cannot do that.
func createUnnamed(dir, shownAs string) (_ *os.File, ok bool) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, false
	}
	file := os.NewFile(uintptr(fd), shownAs)
	if _, err := os.Stat(procPath(file)); err != nil { // giveName needs /proc, which a chroot may lack.
		_ = file.Close()
		return nil, false
	}
	return file, true
}

// giveName links a file from createUnnamed into its folder.
func giveName(file *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, procPath(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return fmt.Errorf("writing %s: %w", file.Name(), err)
	}
	return nil
}

func procPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
