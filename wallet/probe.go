package wallet

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// CodeRequestFailed is a request that failed before any payment was signed.
const CodeRequestFailed fault.Code = "request_failed"

// EventSignedIn is the audit event of a request that a sign-in was enough for.
const EventSignedIn = "pay.signed_in"

// The most redirects that are followed: for a request that may pay, and for one that only reads.
const (
	maxRedirects     = 5
	maxReadRedirects = 3
)

// probe makes the request unpaid. It returns the answer, and the hop that gave
// it, which is where a payment would go.
func (c *call) probe(ctx context.Context) (*http.Response, hop, error) {
	h, most := *cmp.Or(c.redirected, &c.first), maxRedirects
	if c.NeverPay {
		most = maxReadRedirects
	}
	for range most + 1 {
		resp, err := c.unpaid(ctx, h, receipts.Signed{})
		if err != nil {
			return nil, h, err
		}
		location, err := resp.Location()
		if err != nil || !isRedirect(resp.StatusCode) || c.KeepRedirect {
			return resp, h, nil
		}
		_ = resp.Body.Close()
		if err := netguard.CheckURL(location); err != nil {
			return nil, h, fault.New(fault.From(err).Code, "%s redirected to a URL that cannot be used. %w", h.host(), err)
		}
		if len(location.String()) > MaxURL {
			return nil, h, fault.New(netguard.TooLarge, "%s redirected to a URL of over %d KiB. Nothing was paid.", h.host(), MaxURL>>10)
		}
		if c.NeverPay && !netguard.SameOrigin(location, h.url) {
			return nil, h, fault.New(CodeRequestFailed, "%s redirected to another origin.", h.host())
		}
		h = h.redirect(methodAfter(resp.StatusCode, h.method), location)
	}
	return nil, h, fault.New(CodeRequestFailed, "%s redirected more than %d times. Nothing was paid.", c.first.host(), most)
}

func (c *call) unpaid(ctx context.Context, h hop, proof receipts.Signed) (*http.Response, error) {
	resp, err := c.exchange(ctx, h, proof, cmp.Or(c.Timeout, defaultTimeout))
	if _, coded := errors.AsType[*fault.Error](err); err != nil && !coded {
		err = h.failed(err)
	}
	return resp, err
}

func (h hop) failed(cause error) error {
	return fault.New(CodeRequestFailed, "The request to %s failed: %s. Nothing was paid.", h.host(), brief(cause.Error()))
}

func isRedirect(status int) bool {
	return status == 301 || status == 302 || status == 303 || status == 307 || status == 308
}

func methodAfter(status int, method string) string {
	if (status == 303 && method != http.MethodHead) || (status <= 302 && method == http.MethodPost) {
		return http.MethodGet
	}
	return method
}

// redirect returns the request as it goes on to another URL. Another origin
// gets no credentials, and none of the trust that the first URL had.
func (h hop) redirect(method string, to *url.URL) hop {
	if method != h.method {
		h.dropBody()
	}
	if !netguard.SameOrigin(h.url, to) {
		plain := http.Header{}
		for _, name := range []string{"Accept", "Accept-Language", "Content-Type", "Range", "User-Agent"} {
			if values := h.header.Values(name); values != nil {
				plain[name] = values
			}
		}
		h.header, h.reach = plain, ReachPublic
	}
	to.Fragment, to.RawFragment = "", ""
	h.method, h.url = method, to
	return h
}

func (h hop) host() string { return safetext.Line(h.url.Host) }

// readChallenge parses and closes a 402.
func readChallenge(resp *http.Response, h hop) (*x402.Challenge, error) {
	body, readErr := readUpTo(resp, x402.MaxChallenge+1)
	challenge, err := x402.ParseChallenge(resp.Header, body)
	if err != nil && readErr != nil {
		return nil, h.failed(readErr)
	}
	return challenge, err
}

// signIn proves the account's address to a seller that offers that, since it
// may have bought access already. The response is nil if payment is still due,
// and the challenge is then the one to pay.
func (c *call) signIn(ctx context.Context, h hop, challenge *x402.Challenge) (*Response, *x402.Challenge, error) {
	request, err := challenge.SignIn(h.url, c.networks, c.account.Address)
	if fault.Is(err, x402.OriginMismatch) || (err != nil && len(challenge.Offers) == 0) {
		return nil, nil, err
	}
	if request == nil {
		return nil, challenge, nil
	}
	signature, err := c.vault.Sign(KeyOf(c.account), request.Digest())
	if err != nil {
		return nil, nil, err
	}
	value, err := request.Header(signature)
	if err != nil {
		return nil, nil, err
	}
	resp, err := c.unpaid(ctx, h, signed(x402.HeaderSignIn, value, signature)) //nolint:bodyclose // the response or challenge that is made of it does
	if err != nil {
		return nil, nil, err
	}
	c.prepared.SignedIn = true
	if resp.StatusCode == http.StatusPaymentRequired {
		if renewed, err := readChallenge(resp, h); err == nil {
			challenge = renewed
		}
		return nil, challenge, nil
	}
	response := c.unpaidResponse(resp, h)
	if resp.StatusCode/100 == 2 {
		response.Outcome = receipts.OutcomeSignedIn
		_ = audit.Note(c.db, c.account.Event(EventSignedIn, h.host())) // the answer matters more than its line in the trail
	}
	return response, nil, nil
}

// signed keeps r and s apart for redaction. They are the secret whatever
// prefix and recovery byte a seller writes around them.
func signed(header, value string, signature []byte) receipts.Signed {
	return receipts.Signed{Header: header, Value: value, Signature: hex.EncodeToString(signature[:64])}
}

// brief makes others' text fit for a message.
func brief(text string) string { return safetext.Brief(text, 200) }
