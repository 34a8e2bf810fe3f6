//go:build unix

package store

import (
	"os"
	"syscall"
)

// unlock gives up the lock that bbolt took on f, and reports whether it could.
func unlock(f *os.File) bool { return syscall.Flock(int(f.Fd()), syscall.LOCK_UN) == nil }

// relock takes that lock again, if it is free.
func relock(f *os.File, exclusive bool) bool {
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	return syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB) == nil
}
