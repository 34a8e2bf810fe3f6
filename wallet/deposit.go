package wallet

import "github.com/vapi/vapi/chain"

// Deposits says how to fund an address on each enabled network. It makes no
// network call, so it gives no balances.
func (w *Wallet) Deposits(address chain.Address) ([]NetAccount, error) {
	cfg, err := w.Settings()
	if err != nil {
		return nil, err
	}
	networks, err := chain.Enabled(cfg)
	list := make([]NetAccount, len(networks))
	for i, n := range networks {
		list[i] = NetAccount{CAIP2: n.CAIP2(), Name: n.Title, Address: address,
			DepositURL: fundingPage(cfg.RegistryURL, n, address), DepositInstructions: depositInstructions(n, address)}
	}
	return list, err
}
