package x402

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/vapi/vapi/chain"
)

// A Settlement is the seller's word on what became of a payment. Only the chain
// can confirm it. Its strings are safe to print.
type Settlement struct {
	// Success is nil unless the seller gave a JSON boolean.
	Success *bool
	// Transaction is nil unless the seller gave a well-formed hash. A failed
	// settlement may have one, and it may yet land.
	Transaction *chain.Hash
	Network     string
	Payer       string
	// Reason and Message explain a failure.
	Reason  string
	Message string
	// Raw is the result as received, or nil if it is over [MaxEvidence]. It may
	// quote the payment's signature.
	Raw json.RawMessage
}

// ParseSettlement reads the result under either version's header. It returns
// nil if there is none that can be read.
func ParseSettlement(header http.Header) *Settlement {
	for _, name := range []string{HeaderSettlement, HeaderSettlementV1} {
		if doc, raw, err := decodeHeader(header.Get(name)); err == nil {
			return readSettlement(doc, raw)
		}
	}
	return nil
}

func readSettlement(doc object, raw json.RawMessage) *Settlement {
	s := &Settlement{
		Network: shown(doc.str("network")),
		Payer:   shown(doc.str("payer")),
		Reason:  reasonText(statedReason(doc)),
		Message: reasonText(statedMessage(doc)),
	}
	if success := string(doc["success"]); (success == "true" || success == "false") && !doc.repeatsKey(raw) {
		s.Success = new(success == "true")
	}
	var hash chain.Hash
	if hash.UnmarshalText([]byte(doc.str("transaction"))) == nil && hash != (chain.Hash{}) {
		s.Transaction = &hash
	}
	if len(raw) <= MaxEvidence {
		s.Raw = raw
	}
	return s
}

// A Refusal is a seller's answer to a payment that it did not serve. It explains
// and proves nothing: whatever the class, the payment stays spendable until it
// expires. Its strings are safe to print.
type Refusal struct {
	Status int
	// Reason is a facilitator's code or free text, or "" if the seller gave none.
	Reason string
	// Message is any further explanation.
	Message string
	Class   Class
	// Transaction is the hash of a settlement that may yet land, if one was named.
	Transaction *chain.Hash
}

// ReadRefusal finds the seller's reason in the settlement result, a new
// challenge or the JSON body. One that has a class wins over one that has none.
func ReadRefusal(status int, header http.Header, body []byte) Refusal {
	accounts := []*Settlement{ParseSettlement(header)}
	if doc, raw, err := decodeHeader(header.Get(HeaderChallenge)); err == nil {
		accounts = append(accounts, readSettlement(doc, raw))
	}
	if doc, raw, err := decodeDocument(body); err == nil {
		accounts = append(accounts, readSettlement(doc, raw))
	}
	r := Refusal{Status: status, Class: ClassUnknown}
	for _, s := range accounts {
		if s == nil {
			continue
		}
		r.Transaction = cmp.Or(r.Transaction, s.Transaction)
		class := Classify(s.Reason + " " + s.Message)
		if r.Reason == "" || r.Class == ClassUnknown && class != ClassUnknown && !isPending(r.Reason) {
			r.Reason, r.Message, r.Class = s.Reason, s.Message, class
		}
	}
	if r.Reason == r.Message {
		r.Message = ""
	}
	return r
}

// String gives the reason for a sentence, or the status if there is none.
func (r Refusal) String() string {
	if r.Message != "" {
		return r.Reason + ": " + r.Message
	}
	return cmp.Or(r.Reason, http.StatusText(r.Status), "no reason given")
}

// statedReason returns the reason in a challenge, a facilitator's reply or an
// ordinary API error.
func statedReason(doc object) string {
	nested := asObject(doc["error"])
	return cmp.Or(doc.str("errorReason"), doc.str("invalidReason"), doc.str("error"),
		nested.str("errorReason"), nested.str("invalidReason"), nested.str("code"), statedMessage(doc))
}

func statedMessage(doc object) string {
	return cmp.Or(doc.str("errorMessage"), doc.str("invalidMessage"), doc.str("message"),
		doc.str("details"), doc.str("detail"), asObject(doc["error"]).str("message"))
}

// A Class is what a refusal's reason means for the buyer.
type Class string

// The classes of reasons.
const (
	ClassNoFunds      Class = "no_funds"
	ClassClock        Class = "clock"
	ClassSignature    Class = "signature" // or the EIP-712 domain
	ClassTerms        Class = "terms"
	ClassWouldRevert  Class = "would_revert"
	ClassProbablyPaid Class = "probably_paid"
	ClassUnknown      Class = "unknown"
)

// reasonMarks lists the parts of reasons that give their class, in the order in
// which they are tried. Prefixes vary by version and sellers wrap codes in
// prose. The marks with spaces are USDC's and the reference sellers' own words.
var reasonMarks = []struct {
	class Class
	marks []string
}{
	{ClassProbablyPaid, []string{"nonce_already_used", "permit2_invalid_nonce", "duplicate_settlement", "authorization is used"}},
	{ClassUnknown, []string{reasonPending, "unexpected_settle_error", "invalid_transaction_state", "_transaction_failed", "confirmation_timed_out"}},
	{ClassNoFunds, []string{"insufficient_funds", "insufficient_balance", "transfer amount exceeds balance"}},
	{ClassClock, []string{"_valid_before", "_valid_after", "deadline_expired", "not_yet_valid", "payment_expired", "authorization is expired", "authorization is not yet valid"}},
	{ClassSignature, []string{"_signature", "token_name_mismatch", "token_version_mismatch", "missing_eip712_domain", "invalid signature"}},
	{ClassWouldRevert, []string{"simulation_failed"}},
	{ClassTerms, []string{
		"recipient_mismatch", "authorization_value", "amount_mismatch", "network_mismatch", "invalid_network",
		"unsupported_scheme", "invalid_scheme", "invalid_payload", "invalid_exact_svm_payload_",
		"extension_echo_mismatch", "matching payment requirements",
	}},
}

const reasonPending = "settlement_pending"

func isPending(reason string) bool { return strings.Contains(reason, reasonPending) }

// Classify returns the class of a seller's reason. Reasons are an open set.
func Classify(reason string) Class {
	reason = strings.ToLower(reason)
	for _, entry := range reasonMarks {
		for _, mark := range entry.marks {
			if strings.Contains(reason, mark) {
				return entry.class
			}
		}
	}
	return ClassUnknown
}
