package wallet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// The ways in which a request fails after its signature has left. The same
// request again signs nothing new after any of them.
const (
	CodeUnknown      fault.Code = "settlement_unknown"
	CodeStillRunning fault.Code = "still_running"
	CodeRejected                = receipts.CodeRejected
	CodeNotDelivered fault.Code = "paid_not_delivered"
	CodeUnreadable   fault.Code = "response_unreadable"
	CodeAlreadyPaid  fault.Code = "already_paid"
)

const (
	// maxReply is how much of a seller's refusal an error carries.
	maxReply = 4 << 10

	repeatIsSafe = "Repeating the request, without --again, is safe: it signs nothing new."
)

func (f *flight) unanswered(cause error) *fault.Error {
	e := f.attempt.Entry
	return unknown(e, fmt.Sprintf("The payment of %s was sent to %s, but no answer came back: %s.", e.Amount, f.hop.host(), brief(f.redact(cause.Error()))))
}

// unserved explains an answer to a payment that is not a 2xx.
func (f *flight) unserved(reply receipts.Reply, resp *http.Response) (receipts.Reply, *fault.Error) {
	raw, _ := readUpTo(resp, x402.MaxChallenge) // whatever arrived is all that there is to show
	body := []byte(f.redact(string(raw)))
	refusal := x402.ReadRefusal(resp.StatusCode, resp.Header, body)
	if refusal.Transaction != nil {
		reply.Transaction = *refusal.Transaction
	}
	said := map[string]any{"status": resp.StatusCode, "body": contentOf(body, resp.Header, maxReply).Body}
	answer := "answered " + strconv.Itoa(resp.StatusCode)
	if resp.StatusCode == http.StatusPaymentRequired {
		f.rechallenge, _ = x402.ParseChallenge(resp.Header, raw) // a failed settlement comes with none
	}
	if reply.Location = locationOf(resp.Header, f.hop.url.String()); reply.Location != "" {
		said["location"] = reply.Location
		answer += ", a redirect that a payment never follows"
	} else if refusal.Reason != "" {
		said["reason"] = f.redact(refusal.String())
		answer += fmt.Sprintf(" (%s)", said["reason"])
	}

	e := f.attempt.Entry.Hearing(reply)
	if e.State == receipts.Paid {
		return reply, notDelivered(e, said)
	}
	cause, why, next := f.diagnose(refusal, resp.Header)
	// An earlier copy of the signature, whose fate is unknown, may be why this one is refused.
	doubted := f.attempt.Entry.Abandoned && f.attempt.Entry.Reply.Error.Code != CodeRejected
	var failure *fault.Error
	if refusal.Class == x402.ClassUnknown || refusal.Class == x402.ClassProbablyPaid || doubted {
		failure = unknown(e, fmt.Sprintf("The payment of %s was sent, and %s %s.%s", e.Amount, f.hop.host(), answer, why))
	} else {
		failure = fault.New(CodeRejected, "%s refused the payment of %s: it %s.%s No money is known to have moved, but the signature counts against the caps until it expires at %s. %s",
			f.hop.host(), e.Amount, answer, why, e.Expiry().Format("15:04:05 MST"), repeatIsSafe).
			WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID).
			With("paymentRejection", map[string]any{"httpStatus": resp.StatusCode, "receipt": e.ID})
		if next != "" {
			failure.Next = next
		}
	}
	if cause != "" {
		said["cause"] = cause
	}
	maps.Copy(failure.Details, said)
	return reply, failure
}

// diagnose looks for what the user can put right. The sentence starts with a space.
func (f *flight) diagnose(refusal x402.Refusal, header http.Header) (cause, sentence, next string) {
	n, price := f.network, f.attempt.Entry.Amount
	switch {
	case refusal.Class == x402.ClassClock:
		return "clock_skew", f.clockGap(header), "vapi doctor"
	case refusal.Class == x402.ClassSignature:
		return "wrong_domain", fmt.Sprintf(" It was signed for the domain %q version %q of token %s on %s; check that the token has that domain.",
			n.DomainName, n.DomainVersion, n.USDC, n.CAIP2()), "vapi config list"
	case refusal.Class == x402.ClassTerms || refusal.Class == x402.ClassProbablyPaid || refusal.Status != http.StatusPaymentRequired:
		return "", "", ""
	}
	fund := fmt.Sprintf(" To fund it, send USDC on %s to %s.", n.Title, f.account.Address)
	next = "vapi fund --account " + f.account.Name
	switch held := f.glance(f.ctx, f.account, n)[0].USDCAtomic; {
	case held != nil && *held < price:
		return "low_balance", fmt.Sprintf(" The balance of %s is too low: %s.%s", f.account.Name, *held, fund), next
	case held == nil && refusal.Class == x402.ClassNoFunds:
		return "low_balance", fmt.Sprintf(" The balance of %s is too low.%s", f.account.Name, fund), next
	}
	return "", "", ""
}

// clockGap compares this machine's clock with the seller's or, if those agree,
// with the chain's.
func (f *flight) clockGap(header http.Header) string {
	const notable = 5 * time.Second
	gap := func(whose string, theirs time.Time) string {
		d, side := clock.Now().Sub(theirs).Round(time.Second), "ahead of"
		if d < 0 {
			side = "behind"
		}
		if d.Abs() < notable {
			return ""
		}
		return fmt.Sprintf(" This machine's clock is %.0f s %s the %s's.", d.Abs().Seconds(), side, whose)
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil && gap("seller", date) != "" {
		return gap("seller", date)
	}
	ctx, cancel := context.WithTimeout(f.ctx, glancePatience)
	defer cancel()
	if head, err := f.rpc(f.network).Head(ctx); err == nil && gap("chain", head.Time) != "" {
		return gap("chain", head.Time)
	}
	return " No clock is off by much, so the signature's time ran out. The request signs anew once the chain shows it expired."
}

func unknown(e receipts.Entry, what string) *fault.Error {
	return possibly(fault.Unknown(CodeUnknown, "%s The money may have moved, so it stays counted. %s", what, repeatIsSafe), e)
}

func stillRunning(e receipts.Entry) *fault.Error {
	return possibly(fault.Unknown(CodeStillRunning,
		"The call ended before the seller had finished with the payment of %s. The money may have moved, so it stays counted. "+
			"Repeat the request, without --again, to collect the answer: that signs nothing new.", e.Amount), e)
}

func possibly(failure *fault.Error, e receipts.Entry) *fault.Error {
	return failure.WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID).With("possibleSettlement", struct {
		receipts.ReceiptQuote
		Payer     chain.Address `json:"payer"`
		PaymentID string        `json:"paymentId,omitempty"`
		Nonce     chain.Hash    `json:"authorizationNonce"`
		ExpiresAt string        `json:"authorizationExpiresAt"`
		Receipt   string        `json:"receipt"`
	}{e.Quote(), e.Payer, e.PaymentID, e.Nonce, clock.ISO(e.Expiry()), e.ID})
}

// notDelivered is the error for a payment that went through and bought
// nothing. Said holds the seller's reply, if there was one.
func notDelivered(e receipts.Entry, said map[string]any) *fault.Error {
	reply := "gave no answer"
	if status, ok := said["status"]; ok {
		reply = fmt.Sprintf("answered %v", status)
	}
	if reason, ok := said["reason"]; ok {
		reply += fmt.Sprintf(" (%v)", reason)
	}
	failure := paid(e, CodeNotDelivered, fmt.Sprintf("but the seller %s and did not deliver. Ask it for the result or a refund; --again pays a second time.", reply))
	if e.Reply.Location != "" {
		failure.Details["location"] = e.Reply.Location
	}
	for _, key := range []string{"status", "body", "reason"} {
		if value, ok := said[key]; ok {
			failure.Details[key] = value
		}
	}
	return failure
}

func (f *flight) unreadable(reply receipts.Reply, cause error) *fault.Error {
	what := "the response did not arrive whole: " + brief(cause.Error())
	if fault.Is(cause, receipts.CodeNotStored) {
		what = "the response is too long for one answer and could not be stored: " + brief(errors.Unwrap(errors.Unwrap(cause)).Error())
	}
	return paid(f.attempt.Entry.Hearing(reply), CodeUnreadable, fmt.Sprintf("but %s. %s", what, repeatIsSafe))
}

func alreadyPaid(e receipts.Entry) *fault.Error {
	const gone = "Its response is no longer stored, or was bought with other credentials. Nothing was paid now."
	if e.State == receipts.Expired {
		return fault.New(CodeAlreadyPaid, "This was delivered, though the seller never took its %s. %s", e.Amount, gone).WithReceipt(e.ID)
	}
	return paid(e, CodeAlreadyPaid, "and delivered. "+gone)
}

func paid(e receipts.Entry, code fault.Code, rest string) *fault.Error {
	what := fmt.Sprintf("The seller says that %s was paid", e.Amount)
	if e.Confirmed {
		what = fmt.Sprintf("%s was paid", e.Amount)
	}
	details := map[string]any{"confirmedSettlement": map[string]any{"httpStatus": e.Reply.Status, "receipt": e.ID}}
	if e.Transaction != (chain.Hash{}) {
		what += " in transaction " + e.Transaction.Hex()
		details["transaction"] = e.Transaction
	}
	failure := fault.New(code, "%s, %s", what, rest).WithReceipt(e.ID).WithNext("vapi pay --resume %s", e.ID)
	failure.Details = details
	return failure
}
