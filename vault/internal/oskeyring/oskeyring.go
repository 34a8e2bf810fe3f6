// Package oskeyring keeps short keys in the operating system's keyring. Every
// call has a deadline, and "no entry" never looks like "no answer".
package oskeyring

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/vapi/vapi/internal/fault"
)

// Codes of the ways in which the keyring fails to give a key.
const (
	Unreachable  fault.Code = "keyring_unreachable"
	EntryMissing fault.Code = "keyring_entry_missing"
)

// Patience is how long a call may take, which allows for an unlock dialog.
const Patience = 15 * time.Second

const service = "vapi"

// A Keyring holds named text. Get returns [keyring.ErrNotFound] for no entry.
type Keyring interface {
	Get(entry string) (string, error)
	Set(entry, value string) error
	Delete(entry string) error
}

// Backend is the keyring in use. Tests replace it to stay out of the real one.
var Backend Keyring = System{}

// System is the keyring of the operating system.
type System struct{}

// Get implements [Keyring].
func (System) Get(entry string) (string, error) {
	if err := findBus(); err != nil {
		return "", err
	}
	return keyring.Get(service, entry)
}

// Set implements [Keyring].
func (System) Set(entry, value string) error {
	if err := findBus(); err != nil {
		return err
	}
	return keyring.Set(service, entry, value)
}

// Delete implements [Keyring].
func (System) Delete(entry string) error {
	if err := findBus(); err != nil {
		return err
	}
	return keyring.Delete(service, entry)
}

// Get returns the key in entry, waiting no longer than patience.
func Get(entry string, patience time.Duration) ([]byte, error) {
	value, err := call(patience, func(k Keyring) (string, error) { return k.Get(entry) })
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return nil, unreachable(err)
	}
	key, notHex := hex.DecodeString(value)
	if err != nil || notHex != nil {
		return nil, fault.New(EntryMissing,
			"the OS keyring holds no key for this vault (service %s, entry %s), as when a home is copied from another machine or user; open it there, or move keys.json aside and run `vapi restore` with your phrase or backup",
			service, entry).WithNext("vapi doctor")
	}
	return key, nil
}

// Set stores key in entry and checks that the keyring gives it back.
func Set(entry string, key []byte) error {
	// Hex, because Windows may read binary values back as UTF-16.
	if _, err := call(Patience, func(k Keyring) (string, error) { return "", k.Set(entry, hex.EncodeToString(key)) }); err != nil {
		return unreachable(err)
	}
	stored, err := Get(entry, Patience)
	if fault.Is(err, Unreachable) {
		return err
	}
	if !bytes.Equal(stored, key) {
		return unreachable(errors.New("it did not keep what it was given"))
	}
	return nil
}

// Delete removes entry if it is there.
func Delete(entry string) error {
	_, err := call(Patience, func(k Keyring) (string, error) { return "", k.Delete(entry) })
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return unreachable(err)
	}
	return nil
}

// Answers reports whether the keyring can keep a key. It tries, because a
// locked keyring may well say "no entry" and still refuse a write.
func Answers() bool {
	entry := "probe-" + rand.Text()
	return Set(entry, []byte("probe")) == nil && Delete(entry) == nil
}

// call abandons a request that outlasts patience, since none can be cancelled.
func call(patience time.Duration, request func(Keyring) (string, error)) (string, error) {
	type reply struct {
		value string
		err   error
	}
	replies, backend := make(chan reply, 1), Backend
	go func() {
		value, err := request(backend)
		replies <- reply{value, err}
	}()
	select {
	case r := <-replies:
		return r.value, r.err
	case <-time.After(patience):
		return "", fmt.Errorf("no answer in %v", patience)
	}
}

func unreachable(err error) error {
	return fault.New(Unreachable,
		"cannot reach the OS keyring (%w); unlock it, or run `vapi vault unlock` in a terminal that can reach it", err).WithNext("vapi doctor")
}
