package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	// partialSuffix ends the name of a file that is still being written.
	partialSuffix = ".partial"
	// abandonedAfter is how long a partial file must have been untouched to count as left by a killed process.
	abandonedAfter = time.Hour
)

// writeOutput calls write with standard output, a special file such as a pipe, or a regular file, as path says.
func writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == stdioPath {
		if isTerminal(cmd.OutOrStdout()) {
			return errors.New("name a file, or redirect the output")
		}
		return write(cmd.OutOrStdout())
	}
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() {
		return writeAtomically(path, write)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = write(file)
	return errors.Join(err, file.Close())
}

// writeAtomically creates or replaces a file only once all of the new content is on disk.
//
// Where the system allows it, the content has no name until then, so a killed process leaves nothing
// behind. Elsewhere the content goes into a hidden file, which a later call removes if it was abandoned.
func writeAtomically(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	prefix := "." + filepath.Base(path) + "."
	removeAbandoned(dir, prefix)
	partial := filepath.Join(dir, prefix+rand.Text()[:10]+partialSuffix)

	file, isUnnamed := createUnnamed(dir, path)
	if !isUnnamed {
		var err error
		file, err = os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err)) // Unwrap drops the hidden name.
		}
	}
	defer os.Remove(partial) //nolint:errcheck // It is there only after a failure, which is reported.

	err := write(file)
	if err == nil {
		err = file.Sync()
	}
	if err == nil && isUnnamed {
		err = giveName(file, partial) // A link cannot replace a file, so a rename must follow.
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

// removeAbandoned removes the partial files with a prefix that killed processes have left in a folder.
// It ignores errors, which must not keep a backup from being written.
func removeAbandoned(dir, prefix string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !strings.HasSuffix(entry.Name(), partialSuffix) {
			continue
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
