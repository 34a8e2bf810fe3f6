package vault

import (
	"io"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/session"
)

// DefaultSession is how long a session lasts unless the person says otherwise.
const DefaultSession = 8 * time.Hour

// StartSession unlocks the vault for every process of this OS user, and returns
// when that ends. It runs exe with args as a detached process, which must call
// [Hold]; any earlier session ends.
//
// A protected vault needs its password: the one given, else the environment's,
// else the prompt's. Any other vault needs the keyring, which processes that
// use the session then do not.
func (v *Vault) StartSession(exe string, args []string, password string, duration time.Duration) (time.Time, error) {
	if duration <= 0 {
		return time.Time{}, fault.Usage(fault.InvalidInput, "a session must last longer than zero, such as 30m or 8h")
	}
	file, err := v.load()
	if err == nil && password == "" {
		password, err = passwordFor(file)
	}
	if err != nil {
		return time.Time{}, err
	}
	key, err := v.vaultKey(file, password)
	if err != nil {
		return time.Time{}, err
	}
	defer clear(key)
	if _, err := file.Decrypt(key); err != nil {
		return time.Time{}, err
	}
	expiresAt := time.Now().Add(duration).UTC().Truncate(time.Millisecond)
	if err := session.Start(v.home, exe, args, key, expiresAt); err != nil {
		return time.Time{}, err
	}
	return expiresAt, nil
}

// Hold is the whole work of the process that [Vault.StartSession] starts, given
// its standard input and output. It returns when the session ends: at
// [Vault.Lock], at the deadline, or when the vault is gone or has a new key.
// The process must then exit, and must write nothing else to out.
func Hold(in io.Reader, out io.Writer) error { return session.Hold(in, out) }

// Lock ends the session, and reports whether there was one. A process that has
// the password or the keyring can still open the vault.
func (v *Vault) Lock() (bool, error) {
	v.local.Store(nil)
	return v.session.Lock()
}
