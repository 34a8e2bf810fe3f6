package wallet

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/x402"
)

// A parcel is a transfer's authorization on its way to the chain.
type parcel struct {
	// Entry is kept up to date as the chain is asked.
	receipts.Entry
	attempt *receipts.Attempt

	reply receipts.Reply
	// patience is how long to wait for the chain, once a carrier has taken it.
	patience time.Duration
	// doubted means that some copy of the signature met an unknown fate.
	doubted  bool
	replayed bool
	// answered keeps its first caller counted as waiting once it has a result:
	// servers cancel a call as they finish it.
	answered *atomic.Bool
}

func newParcel(attempt *receipts.Attempt) *parcel {
	e := attempt.Entry
	return &parcel{Entry: e, attempt: attempt, doubted: e.Abandoned && !refused(e)}
}

// refused reports whether every carrier that had the entry said no.
func refused(e receipts.Entry) bool {
	return e.Reply.Error.Code != "" && e.Reply.Error.Code != CodeUnknown
}

func (p *parcel) leg() receipts.Leg {
	return receipts.Leg{From: p.Payer, To: p.PayTo, Amount: p.Amount, Entry: p.Entry}
}

func (p *parcel) authorization() x402.Authorization {
	return x402.Authorization{From: p.Payer, To: p.PayTo, Value: p.Amount, ValidBefore: p.ValidBefore, Nonce: p.Nonce}
}

func (p *parcel) signature() string { return p.attempt.Signed.Signature }

// taken records a carrier's word that the transfer is made or under way.
func (p *parcel) taken(transaction chain.Hash, patience time.Duration) {
	p.reply.Transaction, p.patience = transaction, patience
	p.unsure("Its carrier reported it sent, but the chain does not show that yet.")
}

// unsure records that a carrier may or may not have made the transfer.
func (p *parcel) unsure(why string) {
	p.doubted = true
	p.refuse(CodeUnknown, why)
}

// refuse records that a carrier will not make the transfer.
func (p *parcel) refuse(code fault.Code, why string) {
	if p.doubted {
		code = CodeUnknown
	}
	why = safetext.Redact(why, strings.TrimPrefix(p.signature(), "0x"))
	p.reply.Error = receipts.Failure{Code: code, Message: safetext.Brief(why, 400)}
}

// end records the carrier's answer, and whether the caller knows the transfer made.
func (p *parcel) end(told bool) error {
	if p.State == receipts.Paid {
		p.reply.Error = receipts.Failure{}
	}
	return p.attempt.End(p.reply, told && p.State == receipts.Paid)
}
