package chain

import (
	"strings"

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
	if !prefixed || len(digits) != 2*common.AddressLength || !common.IsHexAddress(digits) {
		// The text is not repeated: a private key is easily pasted in an address's place.
		return Address{}, fault.Usage(InvalidAddress, "not an address: an address is 0x and 40 hex digits")
	}
	a := Address(common.HexToAddress(digits))
	mixedCase := digits != strings.ToLower(digits) && digits != strings.ToUpper(digits)
	if mixedCase && a.String() != "0x"+digits {
		return Address{}, fault.Usage(InvalidAddress, "the address 0x%s fails its checksum, so it probably has a typo; copy it again", digits)
	}
	return a, nil
}

func (a Address) String() string { return common.Address(a).Hex() }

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
