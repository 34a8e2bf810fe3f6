package keyfile

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	keySize   = chacha20poly1305.KeySize
	nonceSize = chacha20poly1305.NonceSizeX
)

// Seal encrypts plain with XChaCha20-Poly1305, under a key that is derived from
// secret for this label alone.
func Seal(secret []byte, label string, plain, associated []byte) []byte {
	nonce := random(nonceSize)
	return newAEAD(secret, label).Seal(nonce, nonce, plain, associated)
}

// Open reverses [Seal], and reports whether sealed is authentic.
func Open(secret []byte, label string, sealed, associated []byte) ([]byte, bool) {
	if len(sealed) < nonceSize {
		return nil, false
	}
	plain, err := newAEAD(secret, label).Open(nil, sealed[:nonceSize], sealed[nonceSize:], associated)
	return plain, err == nil
}

func newAEAD(secret []byte, label string) cipher.AEAD {
	key, err := hkdf.Key(sha256.New, secret, nil, "vapi/v1/"+label, keySize)
	if err != nil {
		panic(err) // only for an output size that is not ours
	}
	defer clear(key)
	aead, err := chacha20poly1305.NewX(key)
	if err != nil {
		panic(err) // likewise
	}
	return aead
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // never fails
	return b
}
