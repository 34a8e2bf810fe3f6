package chain

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"sync/atomic"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/fault"
)

// InvalidAddress is the code of text that is not an EVM address.
const InvalidAddress fault.Code = "invalid_address"

// A Hash is a transaction hash or an authorization's nonce.
type Hash = common.Hash

// An Address is an EVM account. It is always written with its EIP-55 checksum.
type Address common.Address

// ParseAddress reads 0x and 40 hex digits. Mixed case must be a right checksum.
func ParseAddress(s string) (Address, error) {
	digits, prefixed := strings.CutPrefix(strings.TrimSpace(s), "0x")
	decoded, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(decoded) != common.AddressLength {
		// The text is not repeated: a private key is easily pasted in an address's place.
		return Address{}, fault.Usage(InvalidAddress, "not an address: an address is 0x and 40 hex digits")
	}
	a := Address(decoded)
	if a.String()[len("0x"):] != digits && digits != strings.ToLower(digits) && digits != strings.ToUpper(digits) {
		return Address{}, fault.Usage(InvalidAddress, "the address 0x%s fails its checksum, so it probably has a typo; copy it again", digits)
	}
	return a, nil
}

// spellings remembers checksums by an address's last bytes. Each takes a hash,
// and a ledger names the same few addresses in every entry.
var spellings [1 << 12]atomic.Pointer[spelling]

type spelling struct {
	address Address
	text    string
}

func (a Address) String() string {
	slot := &spellings[int(binary.BigEndian.Uint16(a[len(a)-2:]))%len(spellings)]
	known := slot.Load()
	if known == nil || known.address != a {
		known = &spelling{a, common.Address(a).Hex()}
		slot.Store(known)
	}
	return known.text
}

// IsZero reports whether a is the zero address.
func (a Address) IsZero() bool { return a == Address{} }

// Word returns a padded to 32 bytes, as in call data and log topics.
func (a Address) Word() Hash { return common.BytesToHash(a[:]) }

// MarshalText gives the checksummed form.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what [ParseAddress] does.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}
