//go:build unix

package store

import (
	"os"
	"syscall"
)

// release unlocks and closes f. Closing alone would not unlock a mapped file.
func release(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}
