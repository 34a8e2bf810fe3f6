package chain

import "golang.org/x/crypto/sha3"

// Keccak returns Ethereum's hash of the parts, one after another.
func Keccak(parts ...[]byte) (sum Hash) {
	h := sha3.NewLegacyKeccak256()
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}

// AddressOfKey returns the account of a public key in its uncompressed form.
func AddressOfKey(public []byte) Address { return Address(Keccak(public[1:]).Bytes()[12:]) }
