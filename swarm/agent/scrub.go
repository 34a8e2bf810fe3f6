package agent

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/blinklabs-io/go-bip39"
	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
)

// shortestSecret keeps a value such as "true" from being struck out everywhere.
const shortestSecret = 8

type shapes struct{ variable, token, labelledKey, hex, word *regexp.Regexp }

var secretShapes = sync.OnceValue(func() shapes {
	return shapes{
		variable: regexp.MustCompile(`(?i)(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|PHRASE|MNEMONIC)$`),
		token: regexp.MustCompile(`\b((?i:bearer) +)[\w.~+/=-]{16,}|` +
			`\b(?:sk-|sk_live_|sk_test_|vapi_[a-z]{2,4}_|gh[pousr]_|github_pat_|xox[abp]-)[\w-]{16,}`),
		labelledKey: regexp.MustCompile(`(?i)((?:priv(?:ate)?[ _-]?key|(?:secret|signing|wallet)[ _-]?key|secret|\bpk)(?: is)?[\s\\"':=]{1,8})(?:0x)?[0-9a-f]{64}\b`),
		hex:         regexp.MustCompile(`\b(?:0x)?([0-9a-fA-F]{64})\b`),
		// A JSON escape such as \n is no part of the word after it.
		word: regexp.MustCompile(`\\[nrt]|[A-Za-z]+`),
	}
})

// A scrubber takes secrets out of what a run stores and shows its model.
type scrubber struct {
	values []string
	own    map[chain.Address]bool
}

func newScrubber(tx *store.Tx) scrubber {
	s := scrubber{own: map[chain.Address]bool{}}
	for _, a := range accounts.Ever(tx) {
		s.own[a.Address] = true
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); len(value) >= shortestSecret && secretShapes().variable.MatchString(name) {
			s.values = append(s.values, value)
		}
	}
	return s
}

func (s scrubber) clean(text string) string {
	shape := secretShapes()
	text = safetext.Redact(text, s.values...)
	text = shape.token.ReplaceAllStringFunc(text, func(match string) string {
		if _, token, bearer := strings.Cut(match, " "); bearer && strings.Trim(token, " .abcdefghijklmnopqrstuvwxyz") == "" {
			return match // "bearer responsibilities"
		}
		return shape.token.ReplaceAllString(match, "${1}"+safetext.Redacted)
	})
	// A private key looks like a transaction hash. It is known by its label, or
	// by being the key of an account here.
	text = shape.labelledKey.ReplaceAllString(text, "${1}"+safetext.Redacted)
	text = shape.hex.ReplaceAllStringFunc(text, func(match string) string {
		key := secp256k1.PrivKeyFromBytes(common.FromHex(match))
		if s.own[chain.AddressOfKey(key.PubKey().SerializeUncompressed())] {
			return safetext.Redacted
		}
		return match
	})
	return withoutPhrases(text)
}

// withoutPhrases strikes out twelve or more words in a row that are all on the
// BIP-39 list. Prose does not do that: the list has no "the", "of" or "and".
func withoutPhrases(text string) string {
	const shortestPhrase = 12
	var out strings.Builder
	var run [][]int
	kept := 0
	strike := func() {
		if len(run) >= shortestPhrase && isPhrase(text, run) {
			out.WriteString(text[kept:run[0][0]] + safetext.Redacted)
			kept = run[len(run)-1][1]
		}
		run = nil
	}
	for _, at := range secretShapes().word.FindAllStringIndex(text, -1) {
		word := strings.ToLower(text[at[0]:at[1]])
		if _, listed := bip39.GetWordIndex(word); listed {
			run = append(run, at)
		} else if word[0] != '\\' {
			strike()
		}
	}
	strike()
	return out.String() + text[kept:]
}

// isPhrase tells a phrase from data such as JSON, whose keys repeat, or a list
// of words, which is unlikely to have the checksum.
func isPhrase(text string, run [][]int) bool {
	words := make([]string, len(run))
	for i, at := range run {
		words[i] = strings.ToLower(text[at[0]:at[1]])
		if i > 0 && strings.ContainsAny(text[run[i-1][1]:at[0]], "{}") {
			return false
		}
	}
	for start := range words {
		if slices.ContainsFunc([]int{12, 15, 18, 21, 24}, func(n int) bool {
			return start+n <= len(words) && bip39.IsMnemonicValid(strings.Join(words[start:start+n], " "))
		}) {
			return true
		}
	}
	return false
}
