//go:build linux || darwin

package session

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const (
	shortTempDir = "/tmp" // TMPDIR may be as long as the home
	errRefused   = unix.ECONNREFUSED
)

// harden keeps this process's memory out of core dumps and debuggers.
func harden() error {
	return errors.Join(unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}), denyDebuggers())
}

// checkPeer refuses a process of another OS user at the far end of conn.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	var peerErr error
	err = raw.Control(func(fd uintptr) { uid, peerErr = peerUID(int(fd)) })
	if err := errors.Join(err, peerErr); err != nil {
		return err
	}
	if uid != os.Geteuid() {
		return fmt.Errorf("it belongs to another OS user (uid %d)", uid)
	}
	return nil
}

func makePrivate(dir string) error { return os.Chmod(dir, 0o700) }
