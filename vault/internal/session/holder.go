package session

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keychain"
	"github.com/vapi/vapi/vault/internal/keyfile"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// watchEvery is how long an idle holder may outlive its reason to exist. A
// timer set for the deadline would not do: it stands still while a laptop sleeps.
const watchEvery = time.Second

// holderGCPercent keeps small a process that lasts all day and holds next to nothing.
const holderGCPercent = 75

type holder struct {
	keys     *keychain.Keychain
	listener *net.UnixListener
	socket   string
	bound    fs.FileInfo
	// expiresAt came as text, so it compares by the wall clock.
	expiresAt time.Time
	exit      context.CancelFunc
}

// Hold is the life of a holder process: it takes the vault key from in, says on
// out that it is ready, and serves until the session ends.
func Hold(in io.Reader, out io.Writer) error {
	debug.SetGCPercent(holderGCPercent)
	ctx, exit := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer exit()
	h, err := takeOver(in)
	if err != nil {
		return errors.Join(err, send(out, refuse(err)))
	}
	h.exit = exit
	// The socket's file stays, since only its lock makes it safe to remove.
	// Clients read a refused connection as no session.
	defer func() { _ = h.listener.Close() }()
	if err := send(out, reply{}); err != nil {
		return err
	}
	go h.accept()
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()
	for !h.over() {
		select {
		case <-ctx.Done():
			return nil
		case <-watch.C:
		}
	}
	return nil
}

func takeOver(in io.Reader) (*holder, error) {
	if err := harden(); err != nil {
		return nil, err
	}
	var given handover
	if err := receive(in, &given); err != nil {
		return nil, fault.Usage(Failed, "only `vapi vault unlock` can start a session holder").WithNext("vapi vault unlock")
	}
	if err := leaveWorkingDirectory(given.Home); err != nil {
		return nil, err
	}
	file, err := keyfile.Load(given.Home)
	if err != nil {
		return nil, err
	}
	opened, err := file.Unlock(given.VaultKey)
	if err != nil {
		return nil, err
	}
	h := &holder{keys: keychain.New(opened), socket: socketPath(given.Home), expiresAt: given.ExpiresAt}
	// Pay now for the seed and the curve's tables, so that no payment does.
	if _, err := h.keys.Derive(nil); err != nil {
		return nil, err
	}
	if h.listener, err = listen(h.socket); err != nil {
		return nil, err
	}
	if h.bound, err = os.Stat(h.socket); err != nil {
		return nil, errors.Join(err, h.listener.Close())
	}
	return h, nil
}

// over reports whether the session has ended. Every request asks first.
func (h *holder) over() bool {
	if !time.Now().Before(h.expiresAt) || !safefile.Unchanged(h.socket, h.bound) {
		return true
	}
	err := h.keys.Refresh()
	return err != nil && !fault.Is(err, keyfile.Unreadable) // as when briefly out of file descriptors
}

func (h *holder) accept() {
	for {
		conn, err := h.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of file descriptors, until a client leaves
		default:
			go h.serve(conn)
		}
	}
}

func (h *holder) serve(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	if checkPeer(conn) != nil {
		return
	}
	requests := bufio.NewReader(conn)
	for {
		var req request
		if receive(requests, &req) != nil {
			return
		}
		r := h.answer(req)
		err := send(conn, r)
		if r.Ended || req.Op == opLock {
			h.exit()
			return
		}
		if err != nil {
			return
		}
	}
}

func (h *holder) answer(req request) reply {
	var r reply
	var err error
	switch {
	case h.over():
		r.Ended = true
	case req.Op == opLock: // obeyed whatever the version, so that an upgrade can replace us
	case req.Version != protocolVersion:
		err = unreachable(errors.New("another version of vapi started it"))
	case req.Op == opStatus:
		r.ExpiresAt = h.expiresAt
	case req.Op == opSign && len(req.Address) == len(chain.Address{}) && len(req.Data) == len(chain.Hash{}):
		key := keychain.Key{Address: chain.Address(req.Address), Index: req.Index, Imported: req.Imported}
		r.Data, err = h.keys.Sign(key, chain.Hash(req.Data))
	case req.Op == opDerive:
		r.Addresses, err = h.keys.Derive(req.Indexes)
	case req.Op == opSeal:
		r.Data, err = h.keys.Seal(string(req.Label), req.Data)
	case req.Op == opOpen:
		r.Data, err = h.keys.Open(string(req.Label), req.Data)
	default:
		err = fault.New(Failed, "the vault session does not understand this request")
	}
	if err != nil {
		return refuse(err)
	}
	return r
}
