package admin

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

const (
	rpcPatience = 5 * time.Second
	// A seller commonly allows a signature a minute, by the chain's clock.
	maxClockBehind = 30 * time.Second
	// The latest block is always somewhat old.
	maxClockAhead = 2 * time.Minute
)

// checkNetworks covers each network's endpoint, chain id and token, and holds
// the clock against the chains' time.
func (a *Admin) checkNetworks(ctx context.Context) []Finding {
	clients, err := a.dialNetworks()
	if err != nil {
		return nil // the settings' check says why
	}
	ctx, cancel := context.WithTimeout(ctx, rpcPatience)
	defer cancel()
	found, leads := make([]Finding, len(clients)), make([]*time.Duration, len(clients))
	var reads sync.WaitGroup
	for i, client := range clients {
		reads.Go(func() { found[i], leads[i] = checkEndpoint(ctx, client) })
	}
	reads.Wait()

	// The chain with the newest block is the best witness.
	var least *time.Duration
	for _, lead := range leads {
		if lead != nil && (least == nil || *lead < *least) {
			least = lead
		}
	}
	if least != nil {
		found = append(found, clockFinding(*least))
	}
	return found
}

func (a *Admin) dialNetworks() ([]*chain.Client, error) {
	cfg, err := a.w.Settings()
	if err != nil {
		return nil, err
	}
	networks, err := chain.Enabled(cfg)
	clients := make([]*chain.Client, len(networks))
	for i, network := range networks {
		clients[i] = chain.Dial(network, a.w.Client(cfg, wallet.ReachAny))
	}
	return clients, err
}

// checkEndpoint also returns how far our clock is ahead of the latest block.
func checkEndpoint(ctx context.Context, client *chain.Client) (Finding, *time.Duration) {
	n := client.Network()
	head, err := client.Head(ctx) // checks the chain id too
	if err != nil {
		return failed("rpc", err, "vapi config list"), nil
	}
	lead := clock.Now().Sub(head.Time)
	if _, err := client.Balances(ctx, []chain.Address{n.USDC}); err != nil {
		cause := fault.New(fault.From(err).Code, "%s gives no USDC balance at %s: %w", n.Title, n.USDC, err)
		return failed("rpc", cause, fmt.Sprintf("Check networks.%s.usdc and networks.%s.rpcUrl in `vapi config list`.", n.Name, n.Name)), &lead
	}
	return passed("rpc", "%s answers, with chain id %d.", n.Title, n.ChainID), &lead
}

func clockFinding(lead time.Duration) Finding {
	const fix = "Switch on automatic time in the system's settings."
	switch lead = lead.Round(time.Second); {
	case -lead > maxClockBehind:
		return Finding{Check: "clock", Result: Fail, Fix: fix,
			Detail: fmt.Sprintf("It is %s behind the chain, so payments may expire as they are signed.", -lead)}
	case lead > maxClockAhead:
		return Finding{Check: "clock", Result: Warn, Fix: fix + " If the time is right, set another RPC endpoint.",
			Detail: fmt.Sprintf("It is %s ahead of the latest block: the clock is fast, or the endpoint lags.", lead)}
	}
	return passed("clock", "It agrees with the chain.")
}
