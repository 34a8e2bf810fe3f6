// Package sandbox is a whole x402 world on loopback: a chain with a USDC
// stand-in, a facilitator, sellers, and homes that are set up to use them.
// Only tests and vapi-sandbox import it. It listens, and never dials.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// A Sandbox is safe for concurrent use. Tests may share one, each with its own
// home and sellers, unless they move its clock, break its RPC or count RPC
// requests.
type Sandbox struct {
	Chain       *evm.Chain
	Facilitator *facilitator.Facilitator

	// Each service has an origin of its own.
	RPCURL         string
	FacilitatorURL string
	MarketURL      string // where the sellers are
	RegistryURL    string

	// The routes behind three of those origins. Mount further services on them,
	// or on a new origin with Listen.
	FacilitatorMux, MarketMux, RegistryMux *http.ServeMux

	// Stock are the sellers that every sandbox starts with.
	Stock []*seller.Seller

	discoveryServices
	supportServices
	hostedServices
	routerServices

	sellers atomic.Int64
	mu      sync.Mutex
	servers []*http.Server
}

// Start starts a sandbox.
func Start() (*Sandbox, error) {
	chain, err := evm.Start()
	if err != nil {
		return nil, err
	}
	settler := &facilitator.Facilitator{Chain: chain}
	b := &Sandbox{
		Chain: chain, Facilitator: settler,
		FacilitatorMux: settler.Handler(), MarketMux: http.NewServeMux(), RegistryMux: http.NewServeMux(),
	}
	for url, handler := range map[*string]http.Handler{
		&b.RPCURL: chain, &b.FacilitatorURL: b.FacilitatorMux, &b.MarketURL: b.MarketMux, &b.RegistryURL: b.RegistryMux,
	} {
		if *url, err = b.Listen(handler); err != nil {
			b.Close()
			return nil, err
		}
	}
	b.stockMarket()
	if err := errors.Join(b.mountDiscovery(), b.mountSupport(), b.mountHosted(), b.mountRouter()); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close stops every server and the chain.
func (b *Sandbox) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, server := range b.servers {
		_ = server.Close()
	}
	b.Chain.Close()
}

// Listen serves a handler on a new loopback origin until Close, and returns its URL.
func (b *Sandbox) Listen(handler http.Handler) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("listen on loopback: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	b.mu.Lock()
	b.servers = append(b.servers, server)
	b.mu.Unlock()
	go server.Serve(listener) //nolint:errcheck // it ends only at Close
	return "http://" + listener.Addr().String(), nil
}

// Sell puts a seller on the market at a path of its own, and returns it. It
// also answers every path below its URL.
func (b *Sandbox) Sell(s *seller.Seller) *seller.Seller {
	path := fmt.Sprintf("/seller/%d", b.sellers.Add(1))
	b.SellAt(path, s)
	b.MarketMux.Handle(path+"/", s)
	return s
}

// SellAt puts a seller on the market at a given path, and returns it. Unless
// it has a payee it gets a new one, whose balance is then its takings.
func (b *Sandbox) SellAt(path string, s *seller.Seller) *seller.Seller {
	s.Facilitator, s.URL = b.Facilitator, b.MarketURL+path
	if s.PayTo == (common.Address{}) {
		_, _ = rand.Read(s.PayTo[:])
	}
	b.MarketMux.Handle(path, s)
	return s
}
