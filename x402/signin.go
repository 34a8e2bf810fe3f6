package x402

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

const extensionSignIn = "sign-in-with-x"

// A SignIn is a seller's request to prove an address, checked and ready to sign.
// It moves no money.
type SignIn struct {
	Network chain.Network

	message SignInMessage
	text    string
	scheme  string
}

// OffersSignIn reports whether the seller takes a sign-in.
func (c *Challenge) OffersSignIn() bool { return c.extensions.has(extensionSignIn) }

// SignIn returns the sign-in that c offers to address, or nil if it offers none.
// finalURL is the URL that answered 402, after any redirects: a message for any
// other origin is refused with [OriginMismatch], since the seller could use the
// proof there. With no chain in common the error is [UnsupportedChallenge].
func (c *Challenge) SignIn(finalURL *url.URL, networks chain.Networks, address chain.Address) (*SignIn, error) {
	if !c.OffersSignIn() {
		return nil, nil //nolint:nilnil // most challenges offer none, and that is no error
	}
	extension := asObject(c.extensions[extensionSignIn])
	message, err := readSignInInfo(asObject(extension["info"]))
	if err != nil {
		return nil, invalidSignIn(err)
	}
	if err := checkOrigin(message, finalURL); err != nil {
		return nil, err
	}
	s := &SignIn{message: message}
	if !s.chooseChain(extension["supportedChains"], networks) {
		return nil, unsupported("it takes a sign-in on none of your networks (%s)", strings.Join(networks.Names(), ", "))
	}
	s.message.Address, s.message.ChainID = address, s.Network.ChainID
	if s.text, err = s.message.Text(); err != nil {
		return nil, invalidSignIn(err)
	}
	now := time.Now()
	if expiry, err := time.Parse(time.RFC3339, message.ExpirationTime); err == nil && !now.Before(expiry) {
		return nil, invalidSignIn(fmt.Errorf("the time ran out %s ago by this computer's clock", now.Sub(expiry).Round(time.Second)))
	}
	return s, nil
}

// Text returns the EIP-4361 message.
func (s *SignIn) Text() string { return s.text }

// Digest returns the EIP-191 hash to sign.
func (s *SignIn) Digest() chain.Hash { return PersonalDigest(s.text) }

// Header returns the value of [HeaderSignIn], given the signature of the digest.
func (s *SignIn) Header(signature []byte) (string, error) {
	signed, err := EncodeSignature(signature)
	if err != nil {
		return "", err
	}
	return encodeHeader(struct {
		SignInMessage
		Version   string `json:"version"`
		Chain     string `json:"chainId"`
		Type      string `json:"type"`
		Scheme    string `json:"signatureScheme,omitempty"`
		Signature string `json:"signature"`
	}{s.message, signInVersion, s.Network.CAIP2(), "eip191", s.scheme, signed})
}

func readSignInInfo(info object) (m SignInMessage, _ error) {
	if info == nil {
		return m, errors.New("there is no info")
	}
	if version := info.text("version"); version != signInVersion {
		return m, fmt.Errorf("the version is %q, not %q", shown(version), signInVersion)
	}
	for _, field := range []struct {
		key  string
		into any
	}{
		{"domain", &m.Domain}, {"uri", &m.URI}, {"statement", &m.Statement}, {"nonce", &m.Nonce},
		{"issuedAt", &m.IssuedAt}, {"expirationTime", &m.ExpirationTime}, {"notBefore", &m.NotBefore},
		{"requestId", &m.RequestID}, {"resources", &m.Resources},
	} {
		if info.has(field.key) && json.Unmarshal(info[field.key], field.into) != nil {
			return m, fmt.Errorf("%s has the wrong type", field.key)
		}
	}
	return m, nil
}

// chooseChain takes the seller's first chain that is one of networks and that
// a plain key can sign for.
func (s *SignIn) chooseChain(supported json.RawMessage, networks chain.Networks) bool {
	var entries []json.RawMessage
	if _, count := measure(supported); count > MaxOffers || json.Unmarshal(supported, &entries) != nil {
		return false
	}
	for _, raw := range entries {
		entry := asObject(raw)
		if network, ok := networks.Find(entry.str("chainId")); ok && entry.str("type") == "eip191" {
			s.Network = network
			if entry.str("signatureScheme") == "eip191" {
				s.scheme = "eip191"
			}
			return true
		}
	}
	return false
}

func checkOrigin(m SignInMessage, asker *url.URL) error {
	want := origin(asker.Scheme, asker.Host)
	named := m.Domain
	if origin(asker.Scheme, m.Domain) == want {
		uri, err := url.Parse(m.URI)
		if err == nil && uri.User == nil && origin(uri.Scheme, uri.Host) == want {
			return nil
		}
		named = m.URI
	}
	return fault.New(OriginMismatch, "%s asks for a sign-in to %q, which is another site; nothing was signed or paid", shown(want), shown(named))
}

// origin spells an origin as browsers do: in lower case, with no default port.
func origin(scheme, host string) string {
	defaultPort := ":443"
	if scheme == "http" {
		defaultPort = ":80"
	}
	// Only ASCII is folded: Unicode would turn the Kelvin sign into a "k".
	return scheme + "://" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.TrimSuffix(host, defaultPort))
}

func invalidSignIn(cause error) error { return invalid("in its sign-in request %v", cause) }
