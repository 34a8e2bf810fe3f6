package session

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/keychain"
	"github.com/vapi/vapi/vault/internal/safefile"
)

// ErrNone says that no session is live.
var ErrNone = errors.New("no session")

const maxIdleConns = 64

// A Client talks to whichever holder serves a home at the time of each call.
// It is safe for concurrent use.
type Client struct {
	socket string
	idle   chan *net.UnixConn
}

// NewClient returns a client that has not yet connected.
func NewClient(home string) *Client {
	return &Client{socket: socketPath(home), idle: make(chan *net.UnixConn, maxIdleConns)}
}

// Sign is [keychain.Keychain.Sign] in the holder.
func (c *Client) Sign(key keychain.Key, digest chain.Hash) ([]byte, error) {
	r, err := c.call(signRequest(key, digest), patience)
	return r.Data, err
}

// Derive is [keychain.Keychain.Derive] in the holder.
func (c *Client) Derive(indexes []uint32) ([]chain.Address, error) {
	r, err := c.call(request{Op: opDerive, Indexes: indexes}, patience)
	return r.Addresses, err
}

// Seal is [keychain.Keychain.Seal] in the holder.
func (c *Client) Seal(label string, plain []byte) ([]byte, error) {
	r, err := c.call(request{Op: opSeal, Label: []byte(label), Data: plain}, patience)
	return r.Data, err
}

// Open is [keychain.Keychain.Open] in the holder.
func (c *Client) Open(label string, sealed []byte) ([]byte, error) {
	r, err := c.call(request{Op: opOpen, Label: []byte(label), Data: sealed}, patience)
	return r.Data, err
}

// ExpiresAt returns when the session ends, waiting no longer than patience.
func (c *Client) ExpiresAt(patience time.Duration) (time.Time, error) {
	r, err := c.call(request{Op: opStatus}, patience)
	return r.ExpiresAt, err
}

// Lock ends the session, and reports whether there was one.
func (c *Client) Lock() (ended bool, err error) {
	if c.absent() {
		return false, nil
	}
	err = safefile.Locked(c.socket, func() error {
		ended, err = c.end()
		return err
	})
	return ended, err
}

// end stops even a holder that does not answer, since a holder serves nothing
// once its socket is gone. The caller holds the socket's lock.
func (c *Client) end() (bool, error) {
	_, err := c.call(request{Op: opLock}, patience)
	if err := removeSocket(c.socket); err != nil {
		return false, fault.New(Failed, "cannot remove the session's socket: %w", err).WithNext("vapi doctor")
	}
	return !errors.Is(err, ErrNone), nil
}

func (c *Client) absent() bool {
	_, err := os.Lstat(c.socket)
	return errors.Is(err, fs.ErrNotExist)
}

// call may ask twice, which is harmless: a request changes nothing, or ends
// the session.
func (c *Client) call(req request, patience time.Duration) (reply, error) {
	req.Version = protocolVersion
	for {
		conn, reused, err := c.connect()
		if errors.Is(err, ErrNone) {
			return reply{}, err
		}
		if err != nil {
			return reply{}, unreachable(err)
		}
		var r reply
		if err = conn.SetDeadline(time.Now().Add(patience)); err == nil {
			if err = send(conn, req); err == nil {
				err = receive(conn, &r)
			}
		}
		if err == nil && !r.Ended {
			c.release(conn)
			return r, r.err()
		}
		_ = conn.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return reply{}, unreachable(err)
		}
		// The holder has gone. If the connection was an old one, another may have come.
		if !reused {
			return reply{}, ErrNone
		}
	}
}

func (c *Client) connect() (conn *net.UnixConn, reused bool, err error) {
	select {
	case conn = <-c.idle:
		return conn, true, nil
	default:
	}
	if c.absent() {
		return nil, false, ErrNone
	}
	conn, err = dial(c.socket)
	return conn, false, err
}

func (c *Client) release(conn *net.UnixConn) {
	select {
	case c.idle <- conn:
	default:
		_ = conn.Close()
	}
}

func unreachable(err error) error {
	return fault.New(Failed, "cannot use the vault session: %w", err).WithNext("vapi vault unlock")
}
