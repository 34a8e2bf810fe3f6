package x402_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/vapi/vapi/x402"
)

var (
	txHash  = "0x" + strings.Repeat("aa", 32)
	settled = `{"success":true,"transaction":"` + txHash + `","network":"eip155:8453","payer":"???>>>"}`
)

func claims(s *x402.Settlement, success bool) bool {
	return s != nil && s.Success != nil && *s.Success == success
}

func TestSettlementEncodings(t *testing.T) {
	t.Parallel()
	for _, h := range []http.Header{
		headers("payment-response", b64(settled)),
		headers("X-PAYMENT-RESPONSE", base64.RawURLEncoding.EncodeToString([]byte(settled))),
		headers("x-payment-response", settled),
		headers("Payment-Response", "junk!", "X-Payment-Response", b64(settled)),
	} {
		s := x402.ParseSettlement(h)
		if !claims(s, true) || claims(s, false) || s.Transaction.Hex() != txHash || s.Network != "eip155:8453" || string(s.Raw) != settled {
			t.Errorf("%v: got %+v", h, s)
		}
	}
}

func TestDoubtfulSettlements(t *testing.T) {
	t.Parallel()
	read := func(value string) *x402.Settlement {
		return x402.ParseSettlement(headers(x402.HeaderSettlement, value))
	}
	for _, value := range []string{"", "junk!", b64("null"), b64("[true]"), `{"success":tru`} {
		if s := read(value); s != nil || claims(s, true) || claims(s, false) {
			t.Errorf("%q: got %+v", value, s)
		}
	}
	for _, value := range []string{`{}`, `{"success":"true"}`, `{"success":1}`, `{"success":null}`, `{"Success":true}`, `{"success":false,"success":true}`} {
		if s := read(value); s == nil || claims(s, true) || claims(s, false) {
			t.Errorf("%s: got %+v", value, s)
		}
	}
	for _, hash := range []string{"", "0xaa", txHash[2:], txHash + "aa", "0x" + strings.Repeat("zz", 32), "0x" + strings.Repeat("0", 64)} {
		if s := read(edit(settled, txHash, hash)); !claims(s, true) || s.Transaction != nil {
			t.Errorf("hash %q: got %+v", hash, s)
		}
	}
	if s := read(with(settled, `"pad":"`+strings.Repeat("x", x402.MaxEvidence)+`"`)); !claims(s, true) || s.Raw != nil {
		t.Errorf("a large result: kept %d bytes", len(s.Raw))
	}
}

func TestReadRefusal(t *testing.T) {
	t.Parallel()
	pending := `{"success":false,"errorReason":"settlement_pending","transaction":"` + txHash + `"}`
	noFunds := with(v2(offerV2), `"error":"insufficient_funds"`)
	for name, tt := range map[string]struct {
		header     http.Header
		body, says string
		class      x402.Class
		hash       bool
	}{
		"new challenge":      {headers(x402.HeaderChallenge, b64(noFunds)), "{}", "insufficient_funds", x402.ClassNoFunds, false},
		"v1 body":            {nil, with(v1(offerV1), `"error":"invalid_exact_evm_payload_signature"`), "invalid_exact_evm_payload_signature", x402.ClassSignature, false},
		"settlement header":  {headers(x402.HeaderSettlement, b64(pending)), "{}", "settlement_pending", x402.ClassUnknown, true},
		"settlement in body": {nil, pending, "settlement_pending", x402.ClassUnknown, true},
		"pending outranks":   {headers(x402.HeaderSettlement, pending), noFunds, "settlement_pending", x402.ClassUnknown, true},
		"specific outranks":  {headers(x402.HeaderChallenge, `{"error":"Payment required"}`), noFunds, "insufficient_funds", x402.ClassNoFunds, false},
		"verify reply":       {nil, `{"invalidReason":"invalid_network","invalidMessage":"no\nway"}`, "invalid_network: no way", x402.ClassTerms, false},
		"details":            {nil, `{"error":"Settlement failed","details":"duplicate_settlement"}`, "Settlement failed: duplicate_settlement", x402.ClassProbablyPaid, false},
		"nested message":     {nil, `{"error":{"message":"try later"}}`, "try later", x402.ClassUnknown, false},
		"quoted signature":   {nil, `{"error":"bad: ` + must(x402.EncodeSignature(signature)) + `"}`, "bad: [redacted]", x402.ClassUnknown, false},
		"quoted JSON":        {nil, `{"error":"[` + strings.Repeat("0,", 70) + `insufficient_funds]"}`, "[" + strings.Repeat("0,", 70) + "insufficient_funds]", x402.ClassNoFunds, false},
		"no reason":          {nil, "<html>", "Payment Required", x402.ClassUnknown, false},
	} {
		r := x402.ReadRefusal(http.StatusPaymentRequired, tt.header, []byte(tt.body))
		if r.String() != tt.says || r.Class != tt.class || (r.Transaction != nil) != tt.hash {
			t.Errorf("%s: got %#v", name, r)
		}
	}
}

func TestClassify(t *testing.T) {
	t.Parallel()
	for class, reasons := range map[x402.Class][]string{
		x402.ClassNoFunds: {"insufficient_funds", "…_insufficient_balance", "permit2_insufficient_balance", "Verify failed: INSUFFICIENT_FUNDS"},
		x402.ClassClock:   {"…_payload_authorization_valid_before", "…_payload_authorization_valid_after", "permit2_deadline_expired", "permit2_not_yet_valid"},
		x402.ClassSignature: {
			"…_signature", "…_payload_signature", "…_token_name_mismatch", "…_token_version_mismatch",
			"…_missing_eip712_domain", "invalid_permit2_signature",
		},
		x402.ClassTerms: {
			"…_recipient_mismatch", "…_payload_authorization_value_mismatch", "permit2_2612_amount_mismatch", "invalid_network",
			"unsupported_scheme", "invalid_payload", "invalid_exact_svm_payload_x", "No matching payment requirements", "extension_echo_mismatch",
		},
		x402.ClassWouldRevert:  {"…_transaction_simulation_failed", "permit2_simulation_failed", "invalid_exact_svm_transaction_simulation_failed"},
		x402.ClassProbablyPaid: {"…_nonce_already_used", "permit2_invalid_nonce", "duplicate_settlement", "…_transaction_failed: authorization is used or canceled"},
		x402.ClassUnknown: {
			"", "settlement_pending", "unexpected_settle_error", "invalid_transaction_state", "…_transaction_failed",
			"settle_exact_svm_transaction_confirmation_timed_out", "insufficient funds for gas * price + value",
		},
	} {
		for _, reason := range reasons {
			if got := x402.Classify(strings.Replace(reason, "…", "invalid_exact_evm", 1)); got != class {
				t.Errorf("%q: got %s, want %s", reason, got, class)
			}
		}
	}
}
