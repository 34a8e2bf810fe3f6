package receipts

import (
	"encoding/json"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

// A Kind says what an authorization is for.
type Kind string

// The kinds of entry.
const (
	Payment        Kind = "payment"
	Transfer       Kind = "transfer"
	RouterPurchase Kind = "router.topup"
)

// A State says what is known of an authorization's money.
type State string

// The states of an entry. Open and Paid count against every limit.
const (
	// Open is signed, and may have been spent or may yet be.
	Open State = "open"
	// Paid is spent: by a seller's word, until the chain confirms it.
	Paid State = "paid"
	// Expired can never be spent. Only the chain can show that.
	Expired State = "expired"
)

// Terms are what a signature commits to.
type Terms struct {
	Kind    Kind          `json:"kind"`
	Payer   chain.Address `json:"payer"`
	PayTo   chain.Address `json:"payTo"`
	Amount  chain.Amount  `json:"amount"`
	Network string        `json:"network"` // CAIP-2
	Asset   chain.Address `json:"asset"`
	// Method and URL say where the signature goes, after any redirect.
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
}

// An Origin says on whose behalf money was spent.
type Origin struct {
	Token  string `json:"token,omitempty"`
	CallID string `json:"callId,omitempty"`
	Run    string `json:"run,omitempty"`
	Swarm  string `json:"swarm,omitempty"`
}

// A Listing says where an API was found.
type Listing struct {
	Source string `json:"source"`
	Ref    string `json:"ref,omitempty"`
	Name   string `json:"name,omitempty"`
}

// An Entry is one authorization and all that is known of it. The signature is
// kept apart, where no query can reach it.
type Entry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Terms
	Nonce       chain.Hash `json:"nonce"`
	ValidBefore int64      `json:"validBefore"`

	Origin    Origin        `json:"origin,omitzero"`
	Listing   Listing       `json:"listing,omitzero"`
	MaxPrice  *chain.Amount `json:"maxPrice,omitempty"`
	PaymentID string        `json:"paymentId,omitempty"`
	RequestID string        `json:"requestId,omitempty"`
	// Fingerprint and Credentials are hashes of the request and of its
	// credential headers, neither of which is stored.
	Fingerprint string `json:"fingerprint,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Movement is the saved plan that the entry pays a leg of, if any.
	Movement string `json:"movement,omitempty"`
	// Follows is an earlier try at the same purchase that was never delivered.
	Follows string `json:"follows,omitempty"`
	// Charges are the tallies that the amount counts in until it expires.
	Charges []string `json:"charges,omitempty"`
	// Prepared is the time taken before the signature was recorded.
	Prepared Preparation `json:"prepared,omitzero"`

	State State `json:"state"`
	// Confirmed means that State and Transaction come from the chain.
	Confirmed   bool       `json:"confirmed,omitempty"`
	Transaction chain.Hash `json:"transaction,omitzero"`
	Reply       Reply      `json:"reply,omitzero"`

	// Sender is the process that is sending the signature now.
	Sender string `json:"sender,omitempty"`
	// Abandoned means that a caller once stopped waiting with nothing in hand.
	Abandoned bool `json:"abandoned,omitempty"`
	Delivered bool `json:"delivered,omitempty"`
}

// A Preparation times the steps that lead up to a signature.
type Preparation struct {
	Discover time.Duration `json:"discover,omitempty"`
	Quote    time.Duration `json:"quote,omitempty"`
	Sign     time.Duration `json:"sign,omitempty"`
	SignedIn bool          `json:"signedIn,omitempty"`
	// FellBack means that the caller named no method, and GET was refused.
	FellBack bool `json:"fellBack,omitempty"`
}

// A Reply is the latest answer from whoever was handed the signature.
type Reply struct {
	// Status is the HTTP status, or zero if no answer came.
	Status int `json:"status,omitempty"`
	// Settled is what the seller said of the settlement, if anything.
	Settled  *bool           `json:"settled,omitempty"`
	Evidence json.RawMessage `json:"evidence,omitempty"`
	Error    Failure         `json:"error,omitzero"`
	Took     time.Duration   `json:"took,omitempty"`
	// Location is where a seller sent the buyer in place of serving it, which may
	// be to what was bought.
	Location string `json:"location,omitempty"`
	// Transaction is the hash that the seller named: a hint, to be checked.
	Transaction chain.Hash `json:"-"`
}

// CodeRejected is a signature that its seller refused for a reason that it
// named. The signature stays spendable, so its entry stays open.
const CodeRejected fault.Code = "payment_rejected"

// A Failure is the error that a caller was given.
type Failure struct {
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
}

// Served reports whether the seller answered with a 2xx status.
func (r Reply) Served() bool { return r.Status/100 == 2 }

// ClaimsPayment reports whether the seller served the request or said that it
// was paid.
func (r Reply) ClaimsPayment() bool { return r.Served() || (r.Settled != nil && *r.Settled) }

// Expiry is the chain time from which the authorization cannot be spent.
func (e Entry) Expiry() time.Time { return time.Unix(e.ValidBefore, 0).UTC() }

// Authorization is the question to put to the chain about the entry.
func (e Entry) Authorization() chain.Authorization {
	return chain.Authorization{From: e.Payer, Nonce: e.Nonce, ValidBefore: e.Expiry(), SignedAt: e.Time, TxHint: e.Transaction}
}
