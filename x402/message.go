package x402

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/vapi/vapi/chain"
)

// A SignInMessage is an EIP-4361 (Sign-In with Ethereum) message. Times are
// RFC 3339 text, because a verifier rebuilds the message from its own spelling.
type SignInMessage struct {
	// Domain is the host that asks, with its port if that is not the default.
	Domain         string        `json:"domain"`
	Address        chain.Address `json:"address"`
	Statement      string        `json:"statement,omitempty"`
	URI            string        `json:"uri"`
	ChainID        uint64        `json:"-"`
	Nonce          string        `json:"nonce"`
	IssuedAt       string        `json:"issuedAt"`
	ExpirationTime string        `json:"expirationTime,omitempty"`
	NotBefore      string        `json:"notBefore,omitempty"`
	RequestID      string        `json:"requestId,omitempty"`
	Resources      []string      `json:"resources,omitzero"`
}

const signInVersion = "1"

// Text returns the text to sign with [PersonalDigest]. It refuses a message that
// EIP-4361 does not allow, and above all a field that could forge another line.
func (m SignInMessage) Text() (string, error) {
	if err := m.check(); err != nil {
		return "", err
	}
	lines := []string{m.Domain + " wants you to sign in with your Ethereum account:", m.Address.String(), ""}
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+value)
		}
	}
	add("", m.Statement)
	lines = append(lines, "")
	add("URI: ", m.URI)
	add("Version: ", signInVersion)
	add("Chain ID: ", strconv.FormatUint(m.ChainID, 10))
	add("Nonce: ", m.Nonce)
	add("Issued At: ", m.IssuedAt)
	add("Expiration Time: ", m.ExpirationTime)
	add("Not Before: ", m.NotBefore)
	add("Request ID: ", m.RequestID)
	if m.Resources != nil {
		lines = append(lines, "Resources:")
	}
	for _, resource := range m.Resources {
		add("- ", resource)
	}
	return strings.Join(lines, "\n"), nil
}

func (m SignInMessage) check() error {
	switch {
	case !isWord(m.Domain):
		return errors.New("the domain is not a host")
	case !isWord(m.URI):
		return errors.New("the uri is not a URI")
	case strings.ContainsFunc(m.Statement, breaksLine):
		return errors.New("the statement has a line break or control character")
	case len(m.Nonce) < 8 || strings.Trim(m.Nonce, alphanumerics) != "":
		return errors.New("the nonce is not 8 or more letters and digits")
	case !isTime(m.IssuedAt):
		return errors.New("issuedAt is not an RFC 3339 time")
	case m.ExpirationTime != "" && !isTime(m.ExpirationTime):
		return errors.New("expirationTime is not an RFC 3339 time")
	case m.NotBefore != "" && !isTime(m.NotBefore):
		return errors.New("notBefore is not an RFC 3339 time")
	case m.RequestID != "" && !isWord(m.RequestID):
		return errors.New("the requestId has a space or control character")
	case slices.ContainsFunc(m.Resources, func(resource string) bool { return !isWord(resource) }):
		return errors.New("a resource is not a URI")
	}
	return nil
}

func breaksLine(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || breaksLine(r) })
}

func isTime(s string) bool {
	_, err := time.Parse(time.RFC3339, s)
	return err == nil
}

// PersonalDigest returns the EIP-191 hash that personal_sign signs for text.
func PersonalDigest(text string) chain.Hash {
	return chain.Keccak(fmt.Appendf(nil, "\x19Ethereum Signed Message:\n%d%s", len(text), text))
}
