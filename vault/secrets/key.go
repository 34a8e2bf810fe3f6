package secrets

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/hd"
)

// InvalidKey is the code of text that is not a private key.
const InvalidKey fault.Code = "invalid_private_key"

// A PrivateKey is a valid secp256k1 key. It prints as a placeholder: only
// Reveal gives it away.
type PrivateKey struct {
	secret  [32]byte
	address chain.Address
}

// ParseKey reads 64 hex digits, with or without 0x, quotes and white space. Its
// errors repeat none of the text.
func ParseKey(pasted string) (PrivateKey, error) {
	digits := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark) {
			return -1
		}
		return unicode.ToLower(r)
	}, pasted)
	secret, err := hex.DecodeString(strings.TrimPrefix(digits, "0x"))
	defer clear(secret)
	switch {
	case err != nil:
		return PrivateKey{}, fault.Usage(InvalidKey, "not a private key: a key is 64 hex digits, with or without 0x")
	case len(secret) == len(chain.Address{}):
		return PrivateKey{}, fault.Usage(InvalidKey, "this is an address, not a private key: a key has 64 hex digits")
	}
	return KeyFromBytes(secret)
}

// KeyFromBytes returns the key whose 32 bytes are secret.
func KeyFromBytes(secret []byte) (PrivateKey, error) {
	if len(secret) != secp256k1.PrivKeyBytesLen {
		return PrivateKey{}, fault.Usage(InvalidKey, "a private key has 64 hex digits, and this has %d", 2*len(secret))
	}
	var key secp256k1.PrivateKey
	defer key.Zero()
	if overflow := key.Key.SetByteSlice(secret); overflow || key.Key.IsZero() {
		return PrivateKey{}, fault.Usage(InvalidKey, "not a private key: the number is outside the range of secp256k1")
	}
	return PrivateKey{secret: [32]byte(secret), address: hd.Address(&key)}, nil
}

// Address returns the account that the key controls.
func (k PrivateKey) Address() chain.Address { return k.address }

// Reveal returns 0x and 64 hex digits.
func (k PrivateKey) Reveal() string { return "0x" + hex.EncodeToString(k.secret[:]) }

// Format keeps the key out of logs and errors.
func (PrivateKey) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[private key]") }
