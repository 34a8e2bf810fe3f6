package keyfile

import (
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/vapi/vapi/internal/fault"
)

const (
	saltSize  = 16
	wrapLabel = "vault-key"
)

// A Cost is the work that Argon2id makes of one guess at the password.
type Cost struct {
	MemoryKiB uint32 `json:"memoryKiB"`
	Passes    uint32 `json:"passes"`
	Lanes     uint8  `json:"lanes"`
}

var (
	// DefaultCost is the second recommendation of RFC 9106.
	DefaultCost = Cost{MemoryKiB: 64 << 10, Passes: 3, Lanes: 4}
	// MinCost is the cheapest that a vault may have.
	MinCost = Cost{MemoryKiB: 1 << 10, Passes: 1, Lanes: 1}

	maxCost = Cost{MemoryKiB: 1 << 20, Passes: 10, Lanes: 16}
)

func (c Cost) allowed() bool {
	return MinCost.MemoryKiB <= c.MemoryKiB && c.MemoryKiB <= maxCost.MemoryKiB &&
		MinCost.Passes <= c.Passes && c.Passes <= maxCost.Passes &&
		MinCost.Lanes <= c.Lanes && c.Lanes <= maxCost.Lanes
}

// A wrapping is the vault key under a password.
type wrapping struct {
	Cost       Cost   `json:"argon2id"`
	Salt       []byte `json:"salt"`
	WrappedKey []byte `json:"wrappedKey"`
}

func wrap(key []byte, password string, cost Cost) (*wrapping, error) {
	if Normalize(password) == "" {
		return nil, fault.Usage(BadPassword, "the password is blank")
	}
	w := &wrapping{Cost: cost, Salt: random(saltSize)}
	w.WrappedKey = Seal(w.stretch(password), wrapLabel, key, nil)
	return w, nil
}

func (w *wrapping) unwrap(password string) ([]byte, error) {
	key, ok := Open(w.stretch(password), wrapLabel, w.WrappedKey, nil)
	if !ok {
		return nil, fault.New(WrongPassword, "the vault password is wrong")
	}
	return key, nil
}

// Normalize makes one password of all the ways in which keyboards, editors and
// env files spell it: composed or not, with or without a line ending.
func Normalize(password string) string {
	return strings.TrimSpace(norm.NFKC.String(password))
}

// lastStretch lets a process pay for Argon2 once, however often it is asked to
// try one password, right or wrong.
var lastStretch struct {
	sync.Mutex

	input  [sha256.Size]byte
	output []byte
}

func (w *wrapping) stretch(password string) []byte {
	password = Normalize(password)
	input := sha256.Sum256(fmt.Appendf(nil, "%v %x %s", w.Cost, w.Salt, password))
	lastStretch.Lock()
	defer lastStretch.Unlock()
	if lastStretch.input != input {
		lastStretch.input = input
		lastStretch.output = argon2.IDKey([]byte(password), w.Salt, w.Cost.Passes, w.Cost.MemoryKiB, w.Cost.Lanes, keySize)
		if w.Cost != MinCost {
			debug.FreeOSMemory() // or a server would sit on Argon2's memory
		}
	}
	return lastStretch.output
}
