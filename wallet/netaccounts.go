package wallet

import (
	"context"
	"math/big"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/chain"
)

// A NetAccount is an account as it stands on one network.
type NetAccount struct {
	CAIP2   string        `json:"caip2"`
	Name    string        `json:"name"`
	Address chain.Address `json:"address"`
	// USDCBalance is nil if it could not be read, and Error then says why.
	USDCBalance         *TokenBalance `json:"usdcBalance"`
	GasTokenBalance     *TokenBalance `json:"gasTokenBalance,omitempty"`
	DepositURL          string        `json:"depositUrl,omitempty"`
	DepositInstructions string        `json:"depositInstructions,omitempty"`
	Error               string        `json:"error,omitempty"`
}

// A TokenBalance is an amount in a token's smallest unit, and in whole tokens.
type TokenBalance struct {
	Symbol    string `json:"symbol,omitempty"`
	Atomic    string `json:"atomic"`
	Formatted string `json:"formatted"`
}

// A NetAccountList is one account on every enabled network.
type NetAccountList struct {
	Wallet   string       `json:"wallet"`
	Accounts []NetAccount `json:"accounts"`
}

// Deposits says how to fund an address on each enabled network. It makes no
// network call, so it gives no balances.
func (w *Wallet) Deposits(address chain.Address) ([]NetAccount, error) {
	list, _, err := w.deposits(address)
	return list, err
}

// deposits also returns the network of each.
func (w *Wallet) deposits(address chain.Address) ([]NetAccount, chain.Networks, error) {
	cfg, err := w.Settings()
	if err != nil {
		return nil, nil, err
	}
	networks, err := chain.Enabled(cfg)
	list := make([]NetAccount, len(networks))
	for i, n := range networks {
		list[i] = NetAccount{CAIP2: n.CAIP2(), Name: n.Title, Address: address,
			DepositURL: fundingPage(cfg.RegistryURL, n, address), DepositInstructions: depositInstructions(n, address)}
	}
	return list, networks, err
}

// NetAccounts reads an account's USDC and gas on each enabled network.
func (w *Wallet) NetAccounts(ctx context.Context, account string) (NetAccountList, error) {
	a, err := w.Account(account)
	if err != nil {
		return NetAccountList{}, err
	}
	list, networks, err := w.deposits(a.Address)
	if err != nil {
		return NetAccountList{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, chainPatience)
	defer cancel()
	var reads sync.WaitGroup
	for i, n := range networks {
		reads.Go(func() { list[i].GasTokenBalance = w.gasBalance(ctx, n, a.Address) })
	}
	for i, b := range w.Balances(ctx, networks, a)[0] {
		if list[i].Error = b.Error; b.USDCAtomic != nil {
			list[i].USDCBalance = &TokenBalance{Atomic: b.USDCAtomic.Atomic(), Formatted: b.USDCAtomic.USD()}
		}
	}
	reads.Wait()
	return NetAccountList{a.Name, list}, nil
}

// gasBalance is nil where gas is paid in USDC or an unknown token, or cannot be read.
func (w *Wallet) gasBalance(ctx context.Context, n chain.Network, address chain.Address) *TokenBalance {
	mainnet, _, _ := strings.Cut(n.Name, "-")
	symbol := map[string]string{"base": "ETH", "arbitrum": "ETH", "ethereum": "ETH", "avalanche": "AVAX",
		"celo": "CELO", "monad": "MON", "peaq": "PEAQ", "polygon": "POL", "sei": "SEI"}[mainnet]
	var wei hexutil.Big
	if symbol == "" || w.rpc(n).Call(ctx, &wei, "eth_getBalance", address, "latest") != nil {
		return nil
	}
	whole := new(big.Rat).SetFrac(wei.ToInt(), big.NewInt(1e18)).FloatString(18)
	return &TokenBalance{symbol, wei.ToInt().String(), strings.TrimSuffix(strings.TrimRight(whole, "0"), ".")}
}
