package receipts

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
)

// An Outcome sums up how a call ended.
type Outcome string

// The outcomes. The last two sign no payment, so no entry has them.
const (
	OutcomePaid     Outcome = "paid"
	OutcomeUnknown  Outcome = "settlement_unknown"
	OutcomeRejected Outcome = "settlement_rejected"
	OutcomeFailed   Outcome = "failed_request"
	OutcomeDeclined Outcome = "declined_policy"
	OutcomeSignedIn Outcome = "signed_in"
)

// Outcome sums up the entry.
func (e Entry) Outcome() Outcome {
	switch {
	case e.State == Paid:
		return OutcomePaid
	case e.Reply.Error.Code == CodeRejected:
		return OutcomeRejected
	case e.State == Expired:
		return OutcomeFailed
	}
	return OutcomeUnknown
}

// Latency is the time from the start of the call to the seller's answer.
func (e Entry) Latency() time.Duration {
	return e.Prepared.Discover + e.Prepared.Quote + e.Prepared.Sign + e.Reply.Took
}

// A Receipt is an entry as people and programs read it.
type Receipt struct {
	ID          string  `json:"id"`
	Timestamp   string  `json:"timestamp"`
	Wallet      string  `json:"wallet"`
	Kind        Kind    `json:"kind"`
	State       State   `json:"state"`
	Confirmed   bool    `json:"confirmed"`
	Delivered   bool    `json:"delivered"`
	Outcome     Outcome `json:"outcome"`
	Method      string  `json:"method,omitempty"`
	ResourceURL string  `json:"resourceUrl"`
	Status      int     `json:"status,omitempty"`
	Source      string  `json:"source"`

	Quote         ReceiptQuote         `json:"quote"`
	Payer         chain.Address        `json:"payer"`
	PaymentID     string               `json:"paymentId,omitempty"`
	Authorization ReceiptAuthorization `json:"authorization"`
	Settlement    ReceiptSettlement    `json:"settlement"`
	Error         Failure              `json:"error,omitzero"`

	RequestID       string `json:"requestId,omitempty"`
	PreviousReceipt string `json:"previousReceipt,omitempty"`
	Origin
	Listing   ReceiptListing `json:"listing,omitzero"`
	Policy    ReceiptPolicy  `json:"policy"`
	Retry     int            `json:"retry"`
	LatencyMs float64        `json:"latencyMs"`
	Phases    ReceiptPhases  `json:"phases"`
}

// A ReceiptQuote is what was signed for.
type ReceiptQuote struct {
	Network      string        `json:"network"`
	Asset        chain.Address `json:"asset"`
	AmountAtomic chain.Amount  `json:"amountAtomic"`
	AmountUSD    chain.USD     `json:"amountUsd"`
	PayTo        chain.Address `json:"payTo"`
}

// Quote shows the terms.
func (t Terms) Quote() ReceiptQuote {
	return ReceiptQuote{t.Network, t.Asset, t.Amount, chain.USD(t.Amount), t.PayTo}
}

// A ReceiptAuthorization is enough to ask the token about the payment, and not
// enough to spend it.
type ReceiptAuthorization struct {
	From        chain.Address `json:"from"`
	Nonce       chain.Hash    `json:"nonce"`
	ValidBefore string        `json:"validBefore"`
}

// A ReceiptSettlement is what is known of the transfer itself.
type ReceiptSettlement struct {
	Outcome     string          `json:"outcome"` // succeeded, rejected or unknown
	Transaction chain.Hash      `json:"transaction,omitzero"`
	ExplorerURL string          `json:"explorerUrl,omitempty"`
	Evidence    json.RawMessage `json:"evidence,omitempty"`
}

// A ReceiptListing names the service.
type ReceiptListing struct {
	Listing
	ProviderHost string `json:"providerHost,omitempty"`
}

// A ReceiptPolicy says which limits the payment was held to.
type ReceiptPolicy struct {
	MaxPriceUSD *chain.USD `json:"maxPriceUsd,omitempty"`
	CapsApplied bool       `json:"capsApplied"`
}

// ReceiptPhases are the steps of the call, in milliseconds.
type ReceiptPhases struct {
	DiscoverMs float64 `json:"discoverMs,omitempty"`
	QuoteMs    float64 `json:"quoteMs,omitempty"`
	SignMs     float64 `json:"signMs,omitempty"`
	RequestMs  float64 `json:"requestMs,omitempty"`
}

// Receipt shows the entry under its account's name. The networks give the
// link to an explorer.
func (e Entry) Receipt(account string, networks chain.Networks) Receipt {
	r := Receipt{
		ID: e.ID, Timestamp: clock.ISO(e.Time), Wallet: account, Kind: e.Kind,
		State: e.State, Confirmed: e.Confirmed, Delivered: e.Delivered, Outcome: e.Outcome(),
		Method: e.Method, ResourceURL: e.URL, Status: e.Reply.Status, Source: cmp.Or(e.Listing.Source, "direct"),
		Quote: e.Quote(),
		Payer: e.Payer, PaymentID: e.PaymentID,
		Authorization: ReceiptAuthorization{e.Payer, e.Nonce, strconv.FormatInt(e.ValidBefore, 10)},
		Settlement:    ReceiptSettlement{Outcome: "unknown", Transaction: e.Transaction, Evidence: e.Reply.Evidence},
		Error:         e.Reply.Error,
		RequestID:     e.RequestID, PreviousReceipt: e.Follows, Origin: e.Origin,
		Listing:   ReceiptListing{Listing: e.Listing},
		Policy:    ReceiptPolicy{(*chain.USD)(e.MaxPrice), len(e.Charges) > 0},
		LatencyMs: Milliseconds(e.Latency()),
		Phases: ReceiptPhases{Milliseconds(e.Prepared.Discover), Milliseconds(e.Prepared.Quote),
			Milliseconds(e.Prepared.Sign), Milliseconds(e.Reply.Took)},
	}
	r.Listing.Source = r.Source
	r.Listing.ProviderHost = hostOf(e.URL)
	if e.Prepared.SignedIn {
		r.Retry = 1
	}
	switch r.Outcome {
	case OutcomePaid:
		r.Settlement.Outcome = "succeeded"
	case OutcomeRejected, OutcomeFailed:
		r.Settlement.Outcome = "rejected"
	default:
	}
	if network, ok := networks.Find(e.Network); ok && e.Transaction != (chain.Hash{}) {
		r.Settlement.ExplorerURL = network.TxURL(e.Transaction)
	}
	return r
}

// Milliseconds gives d to the microsecond.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
