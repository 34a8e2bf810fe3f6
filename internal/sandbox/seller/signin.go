package seller

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/accounts"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
)

const (
	signInKey      = "sign-in-with-x"
	signInLifetime = 5 * time.Minute
	javaScriptTime = "2006-01-02T15:04:05.000Z"
)

func (s *Seller) signInExtension(r *http.Request) Object {
	now, nonce := time.Now().UTC(), rand.Text()
	expiry := now.Add(signInLifetime)
	s.nonces.Store(nonce, expiry)
	return Object{
		"info": Object{
			"domain": r.Host, "uri": requestURL(r), "version": "1", "nonce": nonce,
			"issuedAt": now.Format(javaScriptTime), "expirationTime": expiry.Format(javaScriptTime),
			"resources": []string{requestURL(r)},
		},
		"supportedChains": []Object{{"chainId": evm.CAIP2, "type": "eip191"}},
		"schema":          Object{"type": "object"},
	}
}

// A proof is the content of a SIGN-IN-WITH-X header.
type proof struct {
	Domain         string         `json:"domain"`
	Address        common.Address `json:"address"`
	Statement      string         `json:"statement"`
	URI            string         `json:"uri"`
	Version        string         `json:"version"`
	ChainID        string         `json:"chainId"`
	Type           string         `json:"type"`
	Nonce          string         `json:"nonce"`
	IssuedAt       string         `json:"issuedAt"`
	ExpirationTime string         `json:"expirationTime"`
	NotBefore      string         `json:"notBefore"`
	RequestID      string         `json:"requestId"`
	Resources      []string       `json:"resources"`
	Signature      hexutil.Bytes  `json:"signature"`
}

// signedIn reports whether r proves an account that SignIn lets in. A nonce works once.
func (s *Seller) signedIn(r *http.Request) bool {
	var p proof
	if s.SignIn == nil || !decodeHeader(r.Header.Get("Sign-In-With-X"), &p) {
		return false
	}
	stored, _ := s.nonces.LoadAndDelete(p.Nonce)
	expiry, issued := stored.(time.Time)
	return issued && time.Now().Before(expiry) &&
		p.Domain == r.Host && p.URI == requestURL(r) && p.ChainID == evm.CAIP2 && p.Type == "eip191" &&
		facilitator.SignedBy(p.Address, accounts.TextHash([]byte(p.message())), p.Signature) &&
		s.SignIn(p.Address)
}

// message returns the EIP-4361 text.
func (p *proof) message() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s wants you to sign in with your Ethereum account:\n%s\n\n", p.Domain, p.Address.Hex())
	if p.Statement != "" {
		b.WriteString(p.Statement + "\n")
	}
	fmt.Fprintf(&b, "\nURI: %s\nVersion: %s\nChain ID: %d\nNonce: %s\nIssued At: %s", p.URI, p.Version, evm.ChainID, p.Nonce, p.IssuedAt)
	for _, line := range [][2]string{{"Expiration Time", p.ExpirationTime}, {"Not Before", p.NotBefore}, {"Request ID", p.RequestID}} {
		if line[1] != "" {
			fmt.Fprintf(&b, "\n%s: %s", line[0], line[1])
		}
	}
	if len(p.Resources) > 0 {
		b.WriteString("\nResources:\n- " + strings.Join(p.Resources, "\n- "))
	}
	return b.String()
}
