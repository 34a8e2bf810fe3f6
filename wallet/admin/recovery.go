package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
)

// A spending is how much has left each account on one UTC day.
type spending map[chain.Address]chain.Amount

// read adds what the chains show for the day that now is in.
func (s spending) read(ctx context.Context, clients []*chain.Client, of []chain.Address, now time.Time) error {
	if len(of) == 0 {
		return nil
	}
	for _, client := range clients {
		today, err := client.Blocks(ctx, now.Truncate(24*time.Hour), time.Time{})
		var outflows []chain.Outflow
		if err == nil && !today.Empty() {
			outflows, err = client.Outflows(ctx, of, today)
		}
		if err != nil {
			return err
		}
		for _, out := range outflows {
			s[out.From] += out.Amount
		}
	}
	return nil
}

func addressesOf(list []accounts.Account) []chain.Address {
	addresses := make([]chain.Address, len(list))
	for i, account := range list {
		addresses[i] = account.Address
	}
	return addresses
}

// among returns a test for whether an account's address is in the list.
func among(list []accounts.Account) func(accounts.Account) bool {
	addresses := addressesOf(list)
	return func(account accounts.Account) bool { return slices.Contains(addresses, account.Address) }
}

// recoveredName is new, so that no agent is confined to its account by chance.
func recoveredName(address chain.Address) string {
	return "recovered-" + strings.ToLower(address.String()[2:8])
}
