//go:build unix

package wallet

import "golang.org/x/sys/unix"

func osRelease() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return "unknown"
	}
	return unix.ByteSliceToString(name.Release[:])
}
