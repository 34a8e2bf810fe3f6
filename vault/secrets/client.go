package secrets

import (
	"encoding/base64"
	"strings"

	"golang.org/x/crypto/scrypt"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/internal/oskeyring"
)

// A DeviceKey opens what the TypeScript client sealed in its vault.json.
type DeviceKey struct{ key *[]byte } // a pointer, so that it prints as an address

// DeviceKeyFromKeyring fetches the key of a client's vault that has no password.
func DeviceKeyFromKeyring() (DeviceKey, error) {
	text, err := oskeyring.ClientEntry("vault-key")
	if err != nil {
		return DeviceKey{}, err
	}
	return deviceKeyFromBase64(text)
}

// UnwrapDeviceKey opens a protected vault's salt.nonce.ciphertext.tag.
func UnwrapDeviceKey(wrapped, password string) (DeviceKey, error) {
	parts, ok := decodeAll(base64.RawURLEncoding.DecodeString, strings.Split(wrapped, ".")...)
	if !ok || len(parts) != 4 {
		return DeviceKey{}, damagedClientVault()
	}
	key, err := openUnderPassword(password, parts[0], parts[1], parts[2], parts[3])
	return DeviceKey{&key}, err
}

// DeviceKeyFromFile opens the key's entry in the client's secrets.json.
func DeviceKeyFromFile(password string, salt, nonce, ciphertext, tag []byte) (DeviceKey, error) {
	text, err := openUnderPassword(password, salt, nonce, ciphertext, tag)
	if err != nil {
		return DeviceKey{}, err
	}
	return deviceKeyFromBase64(string(text))
}

func deviceKeyFromBase64(text string) (DeviceKey, error) {
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return DeviceKey{}, damagedClientVault()
	}
	return DeviceKey{&key}, nil
}

func openUnderPassword(password string, salt, nonce, ciphertext, tag []byte) ([]byte, error) {
	derived, err := scrypt.Key([]byte(password), salt, 1<<15, 8, 1, 32)
	if err != nil {
		return nil, err
	}
	defer clear(derived)
	plain, ok := openGCM(derived, nonce, ciphertext, tag)
	if !ok {
		return nil, fault.New(vault.WrongPassword, "the password of the TypeScript client's vault is wrong")
	}
	return plain, nil
}

// Phrase opens the vault's sealed phrase.
func (d DeviceKey) Phrase(sealed string) (Phrase, error) {
	plain, err := d.open(sealed)
	if err != nil {
		return Phrase{}, err
	}
	defer clear(plain)
	return ParsePhrase(string(plain))
}

// PrivateKey opens an imported account's sealed key.
func (d DeviceKey) PrivateKey(sealed string) (PrivateKey, error) {
	plain, err := d.open(sealed)
	if err != nil {
		return PrivateKey{}, err
	}
	defer clear(plain)
	return KeyFromBytes(plain)
}

func (d DeviceKey) open(sealed string) ([]byte, error) {
	if parts, ok := decodeAll(base64.RawURLEncoding.DecodeString, strings.Split(sealed, ".")...); ok && len(parts) == 3 {
		if plain, ok := openGCM(*d.key, parts[0], parts[1], parts[2]); ok {
			return plain, nil
		}
	}
	return nil, damagedClientVault()
}

func damagedClientVault() error {
	return fault.New(vault.Altered, "the TypeScript client's vault.json does not open: it is damaged, or its stored key is another vault's; restore its phrase instead").
		WithNext("vapi restore")
}
