package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// A market is the sellers, and what they have been handed.
type market struct {
	shops []string // URLs
	dear  string   // costs more than any per-call cap
	sold  atomic.Int64
	calls atomic.Int64 // to the RPC and the facilitator

	mu      sync.Mutex
	signed  map[common.Hash]string // nonce → the purchase that it was sent for
	hoarded []facilitator.Request  // not settled, and good until they expire
	owed    []facilitator.Request  // served, and to be settled at the end of the shift
}

// openMarket returns the URL of the facilitator that carries transfers.
func (s *storm) openMarket() (carrier string, err error) {
	m := &s.market
	m.signed = map[common.Hash]string{}
	sell := func(shop *seller.Seller) *seller.Seller {
		shop.BeforeSettle, shop.Settle, shop.AfterSettle = s.beforeSettle, s.settle, s.afterSettle
		shop.Handler = func(w http.ResponseWriter, r *http.Request) {
			reply.JSON(w, http.StatusOK, map[string]string{"goods": wanted(r)})
		}
		return s.Sell(shop)
	}
	for _, shop := range []*seller.Seller{
		{Price: price, ServeResend: true}, {Price: price, ServeResend: true, V1: true}, {Price: price, V1: true}, {Price: price},
	} {
		m.shops = append(m.shops, sell(shop).URL)
	}
	m.dear = sell(&seller.Seller{Price: 3 * price}).URL
	s.Registry.Add(sandbox.Listing(depot, sell(&seller.Seller{Price: depotPrice, Description: depot, ServeResend: true})))
	if s.RPCURL, err = s.Listen(s.unreliable("rpc", s.faults, s.Chain)); err != nil {
		return "", err
	}
	return s.Listen(s.hoarding(s.unreliable("facilitator", 0.2, s.FacilitatorMux)))
}

// wanted is the purchase that a request is for.
func wanted(r *http.Request) string { return r.URL.Query().Get("p") }

// The ways in which a sale goes wrong.
var saleFaults = []string{
	"keeps it and hangs up", "keeps it and answers 500", "keeps it and asks again", "stalls before settling",
	"serves and settles later", "says pending",
	"settles and hangs up", "settles and cuts the body", "settles and answers 502", "stalls after settling",
}

// faultOf picks a sale's fault, if it has one. A resend meets one more often.
func (s *storm) faultOf(sale *seller.Sale) string {
	dice, odds := s.dice("sale", wanted(sale.R), sale.Attempt), s.faults
	if sale.Attempt > 1 {
		odds = 0.2
	}
	if dice.Float64() >= odds {
		return ""
	}
	return pick(dice, saleFaults...)
}

func (s *storm) beforeSettle(sale *seller.Sale) bool {
	s.market.sign(sale.Authorization.Nonce, wanted(sale.R))
	fault := s.faultOf(sale)
	if fault == "" {
		return false
	}
	s.counts.add(faults, "seller "+fault)
	s.market.hoard(sale.Request)
	switch fault {
	case "keeps it and hangs up":
		return seller.Drop(sale)
	case "keeps it and answers 500":
		return seller.Fail(http.StatusInternalServerError, "try again")(sale)
	case "keeps it and asks again":
		return seller.Fail(http.StatusPaymentRequired, "payment required")(sale)
	case "stalls before settling":
		s.stall(sale)
	}
	return false
}

func (s *storm) settle(sale *seller.Sale) facilitator.Settlement {
	switch s.faultOf(sale) {
	case "serves and settles later":
		s.market.mu.Lock()
		defer s.market.mu.Unlock()
		s.market.owed = append(s.market.owed, sale.Request)
		return seller.ClaimSuccess(sale)
	case "says pending":
		return seller.PendingFor(50 * time.Millisecond)(sale)
	}
	settled := s.Facilitator.Settle(context.WithoutCancel(sale.R.Context()), sale.Request)
	if settled.Success {
		s.market.sold.Add(1)
	}
	return settled
}

func (s *storm) afterSettle(sale *seller.Sale) bool {
	switch s.faultOf(sale) {
	case "settles and hangs up":
		return seller.Drop(sale)
	case "settles and cuts the body":
		return seller.Truncate(sale)
	case "settles and answers 502":
		return seller.Fail(http.StatusBadGateway, "upstream")(sale)
	case "stalls after settling":
		s.stall(sale)
	}
	return false
}

// stall outlasts the caller's patience. It then waits long enough for the wallet
// to have heard: nobody can guard an answer that crosses a hang-up on the wire.
func (s *storm) stall(sale *seller.Sale) {
	if p := s.book.find(wanted(sale.R)); p != nil && p.giveUp != nil {
		p.giveUp()
	}
	pause(sale.R.Context(), time.Second)
}

func (m *market) sign(nonce common.Hash, purchase string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.signed[nonce] = purchase
}

func (m *market) hoard(r facilitator.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hoarded = append(m.hoarded, r)
}

// cash settles what is owed and every nth hoarded signature that is still good, and forgets the rest.
func (s *storm) cash(ctx context.Context, nth int) {
	m := &s.market
	m.mu.Lock()
	hoarded, owed := slices.Concat(m.owed, m.hoarded), len(m.owed)
	m.hoarded, m.owed = nil, nil
	m.mu.Unlock()
	var wg sync.WaitGroup
	for i, r := range hoarded {
		a := r.Payment.Payload.Authorization
		if _, spent := s.Chain.Settled(a.From, a.Nonce); !spent && (i < owed || i%nth == 0) {
			wg.Go(func() { s.Facilitator.Settle(context.WithoutCancel(ctx), r) })
		}
	}
	wg.Wait()
}

// hoarding keeps a copy of each signature that a carrier is given, whatever it answers.
func (s *storm) hoarding(carrier http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request facilitator.Request
		if json.Unmarshal(body, &request) == nil {
			s.market.sign(request.Payment.Payload.Authorization.Nonce, "")
			s.market.hoard(request)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		carrier.ServeHTTP(w, r)
	})
}

// unreliable makes a service fail at these odds, before or after doing its work.
func (s *storm) unreliable(name string, odds float64, service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dice := s.dice(name, s.market.calls.Add(1))
		if s.calm.Load() || dice.Float64() >= odds {
			service.ServeHTTP(w, r)
			return
		}
		fault := pick(dice, "hangs up", "answers 503", "answers 429", "answers a web page")
		if dice.IntN(2) == 0 {
			service.ServeHTTP(httptest.NewRecorder(), r)
		}
		s.counts.add(faults, name+" "+fault)
		switch fault {
		case "hangs up":
			panic(http.ErrAbortHandler)
		case "answers 503":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "answers 429":
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = io.WriteString(w, "<html>Down for maintenance</html>")
	})
}
