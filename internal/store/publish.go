package store

import (
	"os"
	"path/filepath"
	"runtime"
)

// Publish renames a finished, synced file into place, and returns once the
// new name would survive a power cut.
func Publish(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
