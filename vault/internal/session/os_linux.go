package session

import "golang.org/x/sys/unix"

// denyDebuggers also stops a core handler such as systemd-coredump, which the
// kernel feeds whatever RLIMIT_CORE says.
func denyDebuggers() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func peerUID(fd int) (int, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
