package secrets

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/blinklabs-io/go-bip39"
	"golang.org/x/text/unicode/norm"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault/internal/hd"
)

// InvalidPhrase is the code of text that is not a recovery phrase.
const InvalidPhrase fault.Code = "invalid_phrase"

const maxPastedSize = 4 << 10

// A Phrase is a valid English BIP-39 recovery phrase. It prints as a
// placeholder: only Reveal and Words give it away.
type Phrase struct{ text string }

// NewPhrase returns 12 random words.
func NewPhrase() Phrase {
	entropy := make([]byte, 16)
	_, _ = rand.Read(entropy) // never fails
	text, err := bip39.NewMnemonic(entropy)
	if err != nil {
		panic(err) // only for a size of entropy that is not ours
	}
	return Phrase{text}
}

// PhraseFromEntropy returns the phrase that spells 16 to 32 bytes of entropy.
func PhraseFromEntropy(entropy []byte) (Phrase, error) {
	text, err := bip39.NewMnemonic(entropy)
	if err != nil {
		return Phrase{}, fault.Usage(InvalidPhrase, "%d bytes of entropy make no recovery phrase", len(entropy))
	}
	return Phrase{text}, nil
}

// ParsePhrase reads a phrase as people paste it: in any case, numbered or not,
// with any spaces or punctuation between the words. Its errors repeat no word.
func ParsePhrase(pasted string) (Phrase, error) {
	if len(pasted) > maxPastedSize {
		return Phrase{}, fault.Usage(InvalidPhrase, "the text is over 4 KiB, far longer than a recovery phrase")
	}
	if _, err := ParseKey(pasted); err == nil {
		return Phrase{}, fault.Usage(InvalidPhrase, "this is a private key, not a recovery phrase").WithNext("vapi accounts import <name>")
	}
	words := splitWords(pasted)
	if n := len(words); n < 12 || n > 24 || n%3 != 0 {
		return Phrase{}, fault.Usage(InvalidPhrase, "a recovery phrase has 12, 15, 18, 21 or 24 words, and this has %d", n)
	}
	var misspelt []string
	for i, word := range words {
		if _, ok := bip39.GetWordIndex(word); !ok {
			misspelt = append(misspelt, "word "+strconv.Itoa(i+1))
		}
	}
	if len(misspelt) > 0 {
		return Phrase{}, fault.Usage(InvalidPhrase, "check the spelling of %s: not in the English BIP-39 word list", strings.Join(misspelt, ", "))
	}
	text := strings.Join(words, " ")
	if !bip39.IsMnemonicValid(text) {
		return Phrase{}, fault.Usage(InvalidPhrase, "the phrase fails its checksum: every word is in the list, but one is wrong or out of order")
	}
	return Phrase{text}, nil
}

// CountWords returns how many words [ParsePhrase] finds in pasted.
func CountWords(pasted string) int { return len(splitWords(pasted)) }

// splitWords returns the runs of letters in pasted. If each has its own number
// they go in that order, since a grid read across its columns comes as 1 7 2 8.
func splitWords(pasted string) []string {
	text := strings.ToLower(norm.NFKD.String(strings.ReplaceAll(pasted, "\u00ad", ""))) // a soft hyphen is inside a word
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
	numbers := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) })
	if len(numbers) != len(words) {
		return words
	}
	ordered := make([]string, len(words))
	for i, number := range numbers {
		if n, err := strconv.Atoi(number); err == nil && 1 <= n && n <= len(words) {
			ordered[n-1] = words[i]
		}
	}
	if slices.Contains(ordered, "") {
		return words
	}
	return ordered
}

// Reveal returns the words with a space between each two.
func (p Phrase) Reveal() string { return p.text }

// Words returns the words in order.
func (p Phrase) Words() []string { return strings.Fields(p.text) }

// Format keeps the phrase out of logs and errors.
func (Phrase) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[recovery phrase]") }

// Derive returns the address at each index, with no need for a vault.
func (p Phrase) Derive(indexes ...uint32) ([]chain.Address, error) {
	branch, err := p.branch()
	if err != nil {
		return nil, err
	}
	return branch.Addresses(indexes)
}

// FirstKey returns the key at index 0, which other wallets show first.
func (p Phrase) FirstKey() (PrivateKey, error) {
	branch, err := p.branch()
	if err != nil {
		return PrivateKey{}, err
	}
	key, err := branch.Key(0)
	if err != nil {
		return PrivateKey{}, err
	}
	defer key.Zero()
	return PrivateKey{secret: key.Key.Bytes(), address: hd.Address(key)}, nil
}

func (p Phrase) branch() (*hd.Branch, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return hd.NewBranch(hd.Seed(p.text))
}

// check refuses the zero Phrase, whose keys anyone can work out.
func (p Phrase) check() error {
	if p.text == "" {
		return fault.Usage(InvalidPhrase, "the recovery phrase is empty")
	}
	return nil
}
