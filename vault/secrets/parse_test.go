package secrets_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/vapi/vapi/vault/internal/vaulttest"
	"github.com/vapi/vapi/vault/secrets"
)

const legal = "legal winner thank year wave sausage worth useful legal winner thank yellow"

func TestParsePhraseAsPasted(t *testing.T) {
	t.Parallel()
	words := strings.Fields(legal)
	var numbered, tight, grid string
	for i, word := range words {
		numbered += fmt.Sprintf("%2d. %s\r\n", i+1, word)
		tight += fmt.Sprintf("%d)%s", i+1, word)
	}
	for i := range 6 {
		grid += fmt.Sprintf("%d %s\t%d %s\n", i+1, words[i], i+7, words[i+6])
	}
	for _, pasted := range []string{
		legal, strings.ToUpper(legal), numbered, tight, grid,
		"\ufeff \u201c" + legal + ".\u201d\n",
		strings.Join(words, "\n"), strings.Join(words, ", "), strings.Join(words, "\u00a0"), strings.Join(words, "\u3000"),
		`["` + strings.Join(words, `","`) + `"]`,
		strings.Replace(legal, "sausage", "sau\u00adsage", 1),
	} {
		if got, err := secrets.ParsePhrase(pasted); err != nil || got.Reveal() != legal {
			t.Errorf("%q gave %q, %v", pasted, got.Reveal(), err)
		}
	}
	if long := strings.Repeat("zoo ", 23) + "vote"; Must(secrets.ParsePhrase(long)).Reveal() != long {
		t.Error("24 words were misread")
	}
}

func TestParsePhraseNamesTheCauseAndNoWord(t *testing.T) {
	t.Parallel()
	for pasted, cause := range map[string]string{
		"":                                   "this has 0",
		strings.TrimSuffix(legal, " yellow"): "this has 11",
		strings.Replace(legal, "sausage", "sosage", 1): "word 6:",
		strings.Replace(legal, "yellow", "zoo", 1):     "checksum",
		strings.Repeat(legal+" ", 100):                 "4 KiB",
		Key:                                            "private key",
	} {
		_, err := secrets.ParsePhrase(pasted)
		WantCode(t, err, secrets.InvalidPhrase)
		if !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want mention of %q", err, cause)
		}
		for word := range strings.FieldsSeq(pasted) {
			if strings.Contains(fmt.Sprint(err), word) {
				t.Errorf("%v repeats %q", err, word)
			}
		}
	}
}

func TestNewPhrase(t *testing.T) {
	t.Parallel()
	made := secrets.NewPhrase()
	if len(made.Words()) != 12 || made == secrets.NewPhrase() || Must(secrets.ParsePhrase(made.Reveal())) != made {
		t.Errorf("made %q", made.Reveal())
	}
	if Must(secrets.PhraseFromEntropy(make([]byte, 16))) != phrase {
		t.Error("zero entropy gave another phrase than BIP-39 does")
	}
}

func TestParseKey(t *testing.T) {
	t.Parallel()
	for _, pasted := range []string{Key, Key[2:], strings.ToUpper(Key), "\ufeff\"" + Key + "\"\r\n", Key[:40] + "\n" + Key[40:]} {
		if got, err := secrets.ParseKey(pasted); err != nil || got.Reveal() != Key || got.Address().String() != KeyAddress {
			t.Errorf("%q gave %s, %v", pasted, got.Address(), err)
		}
	}
	for _, pasted := range []string{"", Key[:65], Key[:64], Key + "00", Key[:65] + "g", KeyAddress, legal, strings.Repeat("0", 64), strings.Repeat("f", 64)} {
		_, err := secrets.ParseKey(pasted)
		WantCode(t, err, secrets.InvalidKey)
		if strings.Contains(fmt.Sprint(err), Key[2:10]) {
			t.Errorf("%v repeats the key", err)
		}
	}
}

func TestSecretsPrintAsPlaceholders(t *testing.T) {
	t.Parallel()
	person := Must(secrets.Create(t.TempDir(), phrase, cheap))
	if got := fmt.Sprintf("%+v %#v %x %s", phrase, key, key, person); got != "[recovery phrase] [private key] [private key] [open vault]" {
		t.Errorf("printed %s", got)
	}
}
