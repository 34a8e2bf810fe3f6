//go:build unix

package store

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unlock gives up the lock that bbolt took on f, and reports whether it could.
func unlock(f *os.File) bool { return unix.Flock(int(f.Fd()), unix.LOCK_UN) == nil }

// relock takes that lock again, if it is free.
func relock(f *os.File, exclusive bool) bool {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	return unix.Flock(int(f.Fd()), how|unix.LOCK_NB) == nil
}

// prefetch takes a part of the mapped file. It is only advice, so it cannot fail.
func prefetch(mapped []byte) {
	start := unsafe.Pointer(unsafe.SliceData(mapped))
	intoPage := int(uintptr(start) % uintptr(os.Getpagesize()))
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Add(start, -intoPage)), intoPage+len(mapped)), unix.MADV_WILLNEED)
}
