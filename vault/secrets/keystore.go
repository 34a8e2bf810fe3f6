package secrets

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/crypto/scrypt"
	"golang.org/x/text/unicode/norm"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
)

// InvalidKeystore is the code of a file that is no keystore that can be read.
const InvalidKeystore fault.Code = "invalid_keystore"

// The most work that a keystore may ask for: four times go-ethereum's standard
// scrypt cost, and ten times the largest PBKDF2 count in common use.
const (
	maxScryptWork = 4 * (1 << 18) * 8 // N·r·p; memory is 128·N·r bytes, so at most 1 GiB
	maxScryptLane = 1 << 10           // r·p
	maxPBKDF2     = 10_000_000
)

const (
	ethereumCipher = "aes-128-ctr"
	clientCipher   = "aes-256-gcm"
)

// A Keystore is one key under a password: an Ethereum V3 keystore, or the
// legacy keystore of the TypeScript client. It is read here because
// go-ethereum's reader brings some fifty packages, and bounds no parameter.
type Keystore struct {
	version int
	address string
	crypto  keystoreCrypto
}

// keystoreCrypto has the fields of both formats. Their names match in any case.
type keystoreCrypto struct {
	Cipher, Ciphertext, KDF string
	KDFParams               struct {
		N, R, P, C, DKLen float64 // so that an absurd number is still read, and named
		PRF, Salt         string
	}

	CipherParams struct{ IV string } // Ethereum's
	MAC          string

	IV, AuthTag, Salt string // the client's
}

// ParseKeystore checks all that can be checked without the password.
func ParseKeystore(text string) (*Keystore, error) {
	var file struct {
		Version int
		Address string
		Crypto  keystoreCrypto
	}
	err := json.Unmarshal([]byte(text), &file)
	c, p := file.Crypto, file.Crypto.KDFParams
	switch {
	case err != nil, c.Cipher == "":
		return nil, fault.Usage(InvalidKeystore, "this is not a keystore: it must be the whole JSON of an Ethereum V3 keystore, or of the TypeScript client's; a bare key goes in --key-file")
	case c.Cipher == ethereumCipher && file.Version == 3:
	case c.Cipher == clientCipher && 1 <= file.Version && file.Version <= 3:
	default:
		return nil, fault.Usage(InvalidKeystore, "a keystore of version %d with the cipher %.20q cannot be read; export the key again as a V3 keystore", file.Version, c.Cipher)
	}
	var bounded bool
	switch {
	case c.KDF == "scrypt":
		bounded = min(p.N, p.R, p.P) >= 1 && p.N*p.R*p.P <= maxScryptWork && p.R*p.P <= maxScryptLane
	case c.KDF == "pbkdf2" && p.PRF == "hmac-sha256":
		bounded = 1 <= p.C && p.C <= maxPBKDF2
	default:
		return nil, fault.Usage(InvalidKeystore, "the keystore's KDF is neither scrypt nor PBKDF2 with HMAC-SHA256")
	}
	if !bounded || p.DKLen < 32 {
		return nil, fault.Usage(vault.AbsurdKDF, "the keystore asks for a %s cost outside the allowed range", c.KDF)
	}
	return &Keystore{file.Version, file.Address, c}, nil
}

// Decrypt returns the key, having checked it against the address that the
// keystore names, if it names one.
func (k *Keystore) Decrypt(password string) (PrivateKey, error) {
	open := k.openEthereum
	if k.crypto.Cipher == clientCipher {
		open = k.openClient
	}
	key, err := open(password)
	if normal := norm.NFKC.String(password); fault.Is(err, vault.WrongPassword) && normal != password {
		key, err = open(normal) // as ethers writes them
	}
	if err != nil {
		return PrivateKey{}, err
	}
	if named := strings.TrimPrefix(k.address, "0x"); named != "" && !strings.EqualFold(named, hex.EncodeToString(key.address[:])) {
		return PrivateKey{}, damagedKeystore("its key does not give the address that it names")
	}
	return key, nil
}

func (k *Keystore) openEthereum(password string) (PrivateKey, error) {
	c := k.crypto
	fromHex := func(s string) ([]byte, error) { return hex.DecodeString(strings.TrimPrefix(s, "0x")) }
	parts, ok := decodeAll(fromHex, c.KDFParams.Salt, c.CipherParams.IV, c.Ciphertext, c.MAC)
	if !ok || len(parts[1]) != aes.BlockSize || len(parts[2]) > 32 {
		return PrivateKey{}, damagedKeystore("a field is malformed")
	}
	salt, iv, ciphertext, mac := parts[0], parts[1], parts[2], parts[3]
	derived, err := k.stretch(password, salt)
	if err != nil {
		return PrivateKey{}, err
	}
	defer clear(derived)
	if subtle.ConstantTimeCompare(chain.Keccak(derived[16:], ciphertext).Bytes(), mac) != 1 {
		return PrivateKey{}, wrongKeystorePassword()
	}
	block, err := aes.NewCipher(derived[:16])
	if err != nil {
		return PrivateKey{}, err
	}
	secret := make([]byte, 32) // early writers dropped a key's leading zeros
	defer clear(secret)
	cipher.NewCTR(block, iv).XORKeyStream(secret[32-len(ciphertext):], ciphertext)
	return KeyFromBytes(secret)
}

func (k *Keystore) openClient(password string) (PrivateKey, error) {
	c := k.crypto
	parts, ok := decodeAll(base64.StdEncoding.DecodeString, c.Salt, c.IV, c.Ciphertext, c.AuthTag)
	if !ok {
		return PrivateKey{}, damagedKeystore("a field is malformed")
	}
	derived, err := k.stretch(password, parts[0])
	if err != nil {
		return PrivateKey{}, err
	}
	defer clear(derived)
	plain, ok := openGCM(derived, parts[1], parts[2], parts[3])
	if !ok {
		return PrivateKey{}, wrongKeystorePassword()
	}
	defer clear(plain)
	if k.version == 1 {
		return ParseKey(string(plain))
	}
	var held struct {
		Keys    struct{ EVM string }
		Entropy []byte
	}
	if json.Unmarshal(plain, &held) != nil {
		return PrivateKey{}, damagedKeystore("it holds no key")
	}
	if k.version == 2 {
		return ParseKey(held.Keys.EVM)
	}
	phrase, err := PhraseFromEntropy(held.Entropy)
	key, keyErr := phrase.FirstKey()
	return key, cmp.Or(err, keyErr)
}

// stretch returns the first 32 bytes of the derived key, which are the same
// whatever its stated length, and all that either format uses.
func (k *Keystore) stretch(password string, salt []byte) (derived []byte, err error) {
	if p := k.crypto.KDFParams; k.crypto.KDF == "scrypt" {
		derived, err = scrypt.Key([]byte(password), salt, int(p.N), int(p.R), int(p.P), 32)
	} else {
		derived, err = pbkdf2.Key(sha256.New, password, salt, int(p.C), 32)
	}
	if err != nil {
		return nil, damagedKeystore(err.Error())
	}
	return derived, nil
}

func decodeAll(decode func(string) ([]byte, error), fields ...string) ([][]byte, bool) {
	parts := make([][]byte, len(fields))
	for i, field := range fields {
		var err error
		if parts[i], err = decode(field); err != nil || field == "" {
			return nil, false
		}
	}
	return parts, true
}

func openGCM(key, nonce, ciphertext, tag []byte) ([]byte, bool) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, false
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil || len(nonce) != gcm.NonceSize() {
		return nil, false
	}
	plain, err := gcm.Open(nil, nonce, slices.Concat(ciphertext, tag), nil)
	return plain, err == nil
}

func damagedKeystore(how string) error {
	return fault.New(InvalidKeystore, "the keystore is damaged: %s", how)
}

func wrongKeystorePassword() error {
	return fault.New(vault.WrongPassword, "the keystore's password is wrong, or the file has been altered")
}
