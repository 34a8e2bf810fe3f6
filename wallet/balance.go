package wallet

import (
	"context"
	"sync"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
)

const (
	// chainPatience bounds a chain read that was asked for.
	chainPatience = 15 * time.Second
	// glancePatience bounds one that only improves a choice or a message.
	glancePatience = 2 * time.Second
)

// A Balance is an account's USDC on one network, or why it could not be read.
type Balance struct {
	Network    string        `json:"network"`
	Name       string        `json:"name"`
	USDCAtomic *chain.Amount `json:"usdcAtomic"`
	USDC       *chain.USD    `json:"usdc"`
	Error      string        `json:"error,omitempty"`
}

// A BalanceResult is an account's USDC on every enabled network.
type BalanceResult struct {
	Identity
	Balances []Balance `json:"balances"`
}

// Balance reads an account's balances from the chain.
func (w *Wallet) Balance(ctx context.Context, account string) (BalanceResult, error) {
	a, err := w.Account(account)
	if err != nil {
		return BalanceResult{}, err
	}
	networks, err := w.Networks()
	if err != nil {
		return BalanceResult{}, err
	}
	return BalanceResult{IdentityOf(a), w.Balances(ctx, networks, a)[0]}, nil
}

// Balances reads each account's balance on each network, in batches and from
// all networks at once. A network that fails costs only its own column.
func (w *Wallet) Balances(ctx context.Context, networks chain.Networks, of ...accounts.Account) [][]Balance {
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	addresses, table := make([]chain.Address, len(of)), make([][]Balance, len(of))
	for i, a := range of {
		addresses[i], table[i] = a.Address, make([]Balance, len(networks))
	}
	var wg sync.WaitGroup
	for n, network := range networks {
		wg.Go(func() {
			amounts, err := w.rpc(network).Balances(ctx, addresses)
			for i := range of {
				b := Balance{Network: network.CAIP2(), Name: network.Title}
				if err != nil {
					b.Error = err.Error()
				} else {
					b.USDCAtomic, b.USDC = &amounts[i], new(chain.USD(amounts[i]))
				}
				table[i][n] = b
			}
		})
	}
	wg.Wait()
	return table
}

// glance is [Wallet.Balances] for one account, when nobody asked for it.
func (w *Wallet) glance(ctx context.Context, a accounts.Account, networks ...chain.Network) []Balance {
	ctx, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	return w.Balances(ctx, networks, a)[0]
}
