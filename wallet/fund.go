package wallet

import (
	"fmt"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
)

// maxFunding is the most that the hosted funding page takes.
const maxFunding = 100_000 * chain.Dollar

// Funding is how to put money in an account.
type Funding struct {
	Identity
	Network string `json:"network"`
	// URL is the hosted funding page. That pays out on Base alone, so a wallet
	// with Base switched off gets none.
	URL          string `json:"url,omitempty"`
	Instructions string `json:"instructions"`
	// Warning is set if the amount is more than the account keeps.
	Warning string `json:"warning,omitempty"`
}

// Fund says how to fund an account, with amount if that is not nil. It makes
// no network call.
func (w *Wallet) Fund(account string, amount *chain.Amount) (Funding, error) {
	if amount != nil && (*amount <= 0 || *amount > maxFunding || *amount%chain.Cent != 0) {
		return Funding{}, fault.Usage(chain.InvalidAmount, "The amount to fund is in whole cents, from %s to %s.", chain.Cent, maxFunding)
	}
	a, err := w.Account(account)
	if err != nil {
		return Funding{}, err
	}
	if !w.vault.Exists() {
		return Funding{}, fault.New(vault.NoVault, "This home has no keys.json, so money sent to %s could not be spent.", a.Name).WithNext("vapi doctor")
	}
	cfg, err := w.Settings()
	if err != nil {
		return Funding{}, err
	}
	networks, err := chain.Enabled(cfg)
	if err != nil {
		return Funding{}, err
	}
	if len(networks) == 0 {
		return Funding{}, fault.New(chain.UnsupportedNetwork, "No network is switched on.").WithNext("vapi config set networks.base.enabled true")
	}

	network := networks[0]
	f := Funding{Identity: IdentityOf(a), Network: network.Name, Instructions: depositInstructions(network, a.Address), Warning: overCeiling(a, amount)}
	if f.URL = fundingPage(cfg.RegistryURL, network, a.Address); f.URL != "" {
		f.Instructions += " Or open the link to pay by card, wallet or bridge."
		if amount != nil {
			f.URL += "?amount=" + amount.USD()
		}
	}
	return f, nil
}

func fundingPage(registry string, network chain.Network, address chain.Address) string {
	if network.Name != "base" {
		return ""
	}
	return registry + "/fund/" + address.String()
}

func depositInstructions(network chain.Network, address chain.Address) string {
	return fmt.Sprintf("Send USDC on %s to %s.", network.Title, address)
}

func overCeiling(a accounts.Account, amount *chain.Amount) string {
	ceiling, set := a.Keeps()
	if !set || amount == nil || *amount <= ceiling {
		return ""
	}
	return fmt.Sprintf("%s is over %s's ceiling of %s. Once the account has an owner or a treasury, the excess is sent there. To keep it all, run `%s`.",
		*amount, a.Name, ceiling, CapsChange{Ceiling: &Limit{amount}}.Command(a.Name))
}
