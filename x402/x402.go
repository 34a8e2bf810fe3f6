// Package x402 is the buyer's half of the x402 protocol, versions 1 and 2. It
// has no storage, no network and no keys.
//
// A purchase reads a 402 with [ParseChallenge], picks among its offers with
// [Challenge.Payable], has the [Authorization.Digest] signed elsewhere, and
// repeats the request with the header from [Challenge.Payment]. What the seller
// then says is read by [ParseSettlement] and [ReadRefusal].
//
// Everything that a seller sends is untrusted. Errors, skips and reasons are
// safe to print. Raw JSON and the fields of an [Offer] are as received.
package x402

import (
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// The protocol's HTTP headers.
const (
	HeaderChallenge    = "PAYMENT-REQUIRED"
	HeaderPayment      = "PAYMENT-SIGNATURE"
	HeaderPaymentV1    = "X-PAYMENT"
	HeaderSettlement   = "PAYMENT-RESPONSE"
	HeaderSettlementV1 = "X-PAYMENT-RESPONSE"
	HeaderSignIn       = "SIGN-IN-WITH-X"
)

// Limits on what a seller may send, and on what it may have us send back.
const (
	// MaxChallenge is the most bytes of a challenge, in a header or a body.
	MaxChallenge = 1 << 20
	// MaxOffers is the most offers in one challenge.
	MaxOffers = 128
	// MaxNesting is the deepest that a seller's JSON may nest.
	MaxNesting = 64
	// MaxHeader is the most bytes of a payment or sign-in header. Few servers
	// take more, and a payment that is turned away stays spendable.
	MaxHeader = 64 << 10
	// MaxEvidence is the most bytes of a settlement result that are kept.
	MaxEvidence = 8 << 10
)

// Codes of the errors that this package returns.
const (
	// InvalidChallenge is a 402 that cannot be read.
	InvalidChallenge fault.Code = "invalid_challenge"
	// UnsupportedChallenge is a 402 that asks for nothing this wallet can give.
	UnsupportedChallenge fault.Code = "unsupported_challenge"
	// OriginMismatch is a request to sign in to a site other than the one asking.
	OriginMismatch fault.Code = "origin_mismatch"
)

// How much of a seller's text goes into one of our sentences.
const (
	maxValueText  = 80
	maxReasonText = 300
)

// shown makes a value that the seller chose fit to print.
func shown(value string) string { return safetext.Brief(value, maxValueText) }

// reasonText makes a seller's explanation fit to print. Sellers quote the
// payment back, and once clipped it could no longer be found and removed, so
// any run of hex or base64 as long as a signature goes first.
func reasonText(reason string) string {
	var kept strings.Builder
	for rest := safetext.Line(reason); rest != "" && kept.Len() <= utf8.UTFMax*maxReasonText; {
		run := len(rest) - len(strings.TrimLeft(rest, alphanumerics+"+/=_-"))
		if run >= 2*signatureSize {
			kept.WriteString(safetext.Redacted)
		} else {
			_, next := utf8.DecodeRuneInString(rest)
			run = max(run, next)
			kept.WriteString(rest[:run])
		}
		rest = rest[run:]
	}
	return safetext.Clip(kept.String(), maxReasonText)
}
