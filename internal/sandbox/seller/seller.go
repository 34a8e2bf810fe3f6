// Package seller is an x402 seller for the sandbox. With only a price it is
// honest and strict; hooks make it misbehave as sellers in the field do. It
// shares no code with the wallet's side of the protocol.
package seller

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
)

// An Object is a JSON object.
type Object = map[string]any

// A Seller sells what its Handler writes. It verifies a payment, runs the
// handler, settles if the status is under 400, and then replies.
//
// Set its fields before the first request. The sandbox's Sell fills in
// Facilitator, PayTo and URL.
type Seller struct {
	Facilitator *facilitator.Facilitator
	PayTo       common.Address
	URL         string

	// Price is what a call costs. With none the route is free, or, with SignIn,
	// open only to those who sign in.
	Price       chain.Amount
	Description string
	// Handler writes the goods. The default is [Echo].
	Handler http.HandlerFunc

	// V1 speaks version 1 of the protocol, which has no extensions.
	V1 bool
	// MaxTimeoutSeconds goes into the offer. The default is 120.
	MaxTimeoutSeconds int
	// Upfront settles before running the handler, whose reply is then streamed.
	Upfront bool
	// PaymentID requires the payment-identifier extension, and answers a
	// repeated id and payment with the first reply.
	PaymentID bool
	// SignIn offers sign-in-with-x, and says who gets in without paying.
	SignIn func(common.Address) bool
	// ServeResend serves a payment that has settled as often as it is sent.
	// Otherwise the second time is refused for its used nonce.
	ServeResend bool

	// Challenge edits each challenge. Payments must echo the edited one.
	Challenge func(*Challenge)
	// WriteChallenge replaces the whole 402 reply, given the challenge's JSON.
	WriteChallenge func(w http.ResponseWriter, challenge []byte)
	// BeforeSettle runs once a payment is verified.
	BeforeSettle Hook
	// Settle replaces the call to the facilitator.
	Settle func(*Sale) facilitator.Settlement
	// AfterSettle runs after a successful settlement, and for a resend that
	// will be served, before any of the reply is written.
	AfterSettle Hook
	// WriteResult replaces the settlement header, given the result's JSON.
	WriteResult func(h http.Header, result []byte)

	record  record
	replies sync.Map // payment id → *Sale
	nonces  sync.Map // unused sign-in nonce → its expiry
}

// A Sale is one request that carries a payment.
type Sale struct {
	W      http.ResponseWriter
	R      *http.Request
	Seller *Seller
	Payment
	// Attempt counts the requests that have carried this signature, from 1.
	Attempt int
	// Request is what the facilitator is asked.
	Request    facilitator.Request
	Settlement facilitator.Settlement

	goods *httptest.ResponseRecorder // the handler's reply, unless it is streamed
}

// A Hook steps into a sale. It returns true if it has answered the request.
type Hook func(*Sale) (answered bool)

func (h Hook) run(sale *Sale) bool { return h != nil && h(sale) }

// ServeHTTP answers one request.
func (s *Seller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sale := s.record.see(r)
	switch {
	case s.Price == 0 && s.SignIn == nil, s.signedIn(r):
		s.handle(w, r)
	case sale == nil || sale.Name != s.paymentHeader() || sale.JSON == nil:
		s.demand(w, r, "Payment required")
	default:
		sale.W, sale.Seller = w, s
		s.sell(sale)
	}
}

func (s *Seller) sell(sale *Sale) {
	// The server notices a buyer who has left only once the body is read.
	body, err := io.ReadAll(sale.R.Body)
	if err != nil {
		return
	}
	sale.R.Body = io.NopCloser(bytes.NewReader(body))

	if refusal := s.match(sale); refusal != "" {
		s.demand(sale.W, sale.R, refusal)
		return
	}
	if s.PaymentID && s.answerFromPaymentID(sale) {
		return
	}
	verdict := s.Facilitator.Verify(sale.Request)
	switch {
	case s.ServeResend && verdict.Reason == facilitator.NonceUsed:
		s.serveResend(sale)
	case !verdict.Valid:
		s.demand(sale.W, sale.R, verdict.Reason)
	case !s.BeforeSettle.run(sale):
		s.fulfil(sale)
	}
}

func (s *Seller) fulfil(sale *Sale) {
	if !s.Upfront {
		sale.goods = httptest.NewRecorder()
		s.handle(sale.goods, sale.R)
		if sale.goods.Code >= http.StatusBadRequest {
			s.writeGoods(sale)
			return
		}
	}

	if s.Settle != nil {
		sale.Settlement = s.Settle(sale)
	} else {
		// A seller sees a settlement through even if the buyer has left.
		sale.Settlement = s.Facilitator.Settle(context.WithoutCancel(sale.R.Context()), sale.Request)
	}
	switch {
	case sale.Settlement.Success:
		s.record.paid(sale.Settlement.Payer)
		if s.PaymentID {
			s.replies.Store(sale.paymentID(), sale)
		}
		s.deliver(sale)
	case s.V1:
		s.demand(sale.W, sale.R, sale.Settlement.Reason)
	default:
		s.writeResult(sale)
		reply.JSON(sale.W, http.StatusPaymentRequired, Object{})
	}
}

func (s *Seller) serveResend(sale *Sale) {
	transfer, ok := s.Facilitator.Chain.Settled(sale.Authorization.From, sale.Authorization.Nonce)
	if !ok { // it was cancelled
		s.demand(sale.W, sale.R, facilitator.NonceUsed)
		return
	}
	sale.Settlement = sale.Request.Outcome(transfer.Tx.Hex(), "")
	s.deliver(sale)
}

func (s *Seller) deliver(sale *Sale) {
	if !s.AfterSettle.run(sale) {
		s.writeResult(sale)
		s.writeGoods(sale)
	}
}

func (s *Seller) writeResult(sale *Sale) {
	result := mustJSON(sale.Settlement)
	switch {
	case s.WriteResult != nil:
		s.WriteResult(sale.W.Header(), result)
	case s.V1:
		sale.W.Header().Set("X-Payment-Response", base64.StdEncoding.EncodeToString(result))
	default:
		sale.W.Header().Set("Payment-Response", base64.StdEncoding.EncodeToString(result))
	}
}

func (s *Seller) writeGoods(sale *Sale) {
	if sale.goods == nil {
		s.handle(sale.W, sale.R)
		return
	}
	maps.Copy(sale.W.Header(), sale.goods.Header())
	sale.W.WriteHeader(sale.goods.Code)
	_, _ = sale.W.Write(sale.goods.Body.Bytes())
}

func (s *Seller) handle(w http.ResponseWriter, r *http.Request) {
	if s.Handler == nil {
		Echo(w, r)
		return
	}
	s.Handler(w, r)
}

func (s *Seller) version() int {
	if s.V1 {
		return 1
	}
	return 2
}

func (s *Seller) paymentHeader() string {
	if s.V1 {
		return headerV1
	}
	return headerV2
}

// mustJSON panics on a value that a hook made and JSON cannot hold.
func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
