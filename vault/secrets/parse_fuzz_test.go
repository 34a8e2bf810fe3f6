package secrets

import (
	"os"
	"strings"
	"testing"
)

// A phrase survives what a paste puts between its words, and no error repeats it.
func FuzzPhrase(f *testing.F) {
	f.Add(make([]byte, 16), ", ")
	f.Add([]byte("0123456789abcdef0123456789abcdef"), "\r\n\t")
	f.Add(make([]byte, 16), " 1. ")
	f.Fuzz(func(t *testing.T, entropy []byte, between string) {
		phrase, err := PhraseFromEntropy(entropy)
		if err != nil {
			phrase, _ = PhraseFromEntropy(make([]byte, 16))
		}
		pasted := strings.ToUpper(strings.Join(phrase.Words(), between))
		read, err := ParsePhrase(pasted)
		plain := between != "" && strings.Trim(between, " \t\r\n,;") == ""
		switch {
		case plain && (err != nil || read != phrase):
			t.Fatalf("words with %q between them are misread: %v", between, err)
		case err != nil && strings.Contains(strings.ToLower(err.Error()), strings.Join(phrase.Words()[:2], " ")):
			t.Fatalf("the error repeats the phrase: %v", err)
		case err == nil:
			if again, err := ParsePhrase(read.Reveal()); err != nil || again != read {
				t.Fatalf("%q is accepted, and its own spelling is not: %v", pasted, err)
			}
		}
	})
}

// A key is the digits that were pasted, and no error repeats them.
func FuzzKey(f *testing.F) {
	f.Add("0x" + strings.Repeat("ac09", 16))
	f.Add(`"` + strings.Repeat("AC09 ", 16) + "\"\r\n")
	f.Add(strings.Repeat("f", 64))
	f.Fuzz(func(t *testing.T, pasted string) {
		text, err := ReadText(strings.NewReader(pasted))
		if err != nil {
			return
		}
		digits := strings.Map(func(r rune) rune {
			if !strings.ContainsRune("0123456789abcdef", r) {
				return -1
			}
			return r
		}, strings.ToLower(text))
		key, err := ParseKey(text)
		switch {
		case err != nil && len(digits) > 16 && strings.Contains(err.Error(), digits[:16]):
			t.Fatalf("the error repeats the key: %v", err)
		case err == nil && (strings.TrimLeft(digits, "0") != strings.TrimLeft(key.Reveal()[2:], "0") || key.Address().IsZero()):
			t.Fatalf("%q is read as %s", pasted, key.Reveal())
		}
	})
}

// A keystore is refused, or costs a bounded amount to try and stays shut to a wrong password.
func FuzzKeystore(f *testing.F) {
	client, err := os.ReadFile("testdata/client/v3.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(client))
	for _, kdf := range []string{`"scrypt","kdfparams":{"n":2,"r":1,"p":1,`, `"pbkdf2","kdfparams":{"c":1,"prf":"hmac-sha256",`} {
		f.Add(`{"version":3,"crypto":{"kdf":` + kdf + `"dklen":32,"salt":"00"},"cipher":"aes-128-ctr","ciphertext":"00","cipherparams":{"iv":"00"},"mac":"00"}}`)
		f.Add(`{"version":1,"crypto":{"kdf":` + kdf + `"dklen":32},"cipher":"aes-256-gcm","ciphertext":"AAAA","iv":"AAAA","authTag":"AAAA","salt":"AAAA"}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		k, err := ParseKeystore(text)
		if err != nil {
			return
		}
		p := k.crypto.KDFParams
		work, most := p.C, float64(maxPBKDF2)
		if k.crypto.KDF == "scrypt" {
			work, most = p.N*p.R*p.P, maxScryptWork
		}
		if work < 1 || work > most {
			t.Fatalf("a cost of %g is accepted", work)
		}
		if work < 100 {
			if _, err := k.Decrypt("not the password"); err == nil {
				t.Fatal("a wrong password opens it")
			}
		}
	})
}
