package session

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is the shortest sun_path among our systems, less its NUL.
const maxSocketPath = 103

// socketPath is in a folder of its own, which is private even if the home is not.
func socketPath(home string) string { return filepath.Join(home, "session", "socket") }

func listen(path string) (*net.UnixListener, error) {
	if err := makePrivate(filepath.Dir(path)); err != nil {
		return nil, err
	}
	listener, err := atAddress(path, func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then the path may be the next holder's
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// dial returns [ErrNone] when no holder is listening at path.
func dial(path string) (*net.UnixConn, error) {
	conn, err := atAddress(path, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errRefused) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, err
	}
	if err := checkPeer(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// atAddress gives use a name for path that fits a socket address. A long path
// is reached through a link that lasts only for the call.
func atAddress[T any](path string, use func(*net.UnixAddr) (*T, error)) (*T, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if len(path) <= maxSocketPath {
		return use(&net.UnixAddr{Net: "unix", Name: path})
	}
	private, err := os.MkdirTemp(shortTempDir, "vapi")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(private) }() // removes the link, never its target
	link := filepath.Join(private, "s")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return nil, err
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(link, filepath.Base(path))})
}

func removeSocket(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
