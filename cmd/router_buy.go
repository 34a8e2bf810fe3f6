package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/wallet"
)

func (a *app) routerBuyCommand() *cobra.Command {
	var r router.BuyRequest
	var auto string
	var below *chain.Amount
	c := &cobra.Command{
		Use:   "buy <1|5|20|50>",
		Short: "Buy prepaid balance for the account's owner",
		Long: `Buy prepaid Router balance, which all of the owner's agents share. A purchase
over the account's caps waits for a person. If one fails after it paid, run the
same command again: it signs nothing new.

--auto buys nothing now. It lets a chat whose Compute is used up buy that much
whenever the balance is low, within the account's caps.`,
		Example: `  vapi router buy 5
  vapi router buy --auto 5 --below 1
  vapi router buy --auto off`,
		Args: argRange(0, 1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			switch {
			case auto != "" && (len(args) > 0 || r.RequestID != "" || r.Again):
				return usage(c, "--auto takes the amount itself, and buys nothing now.")
			case below != nil && (auto == "" || strings.EqualFold(auto, "off")):
				return usage(c, "--below goes with --auto and an amount.")
			case auto != "":
				return a.setRefill(c, r.Account, auto, below)
			case len(args) == 0:
				return usage(c, "Name the amount to buy: 1, 5, 20 or 50.")
			}
			if r.Tier, err = chain.ParseUSD(args[0]); err != nil {
				return err
			}
			bought, err := approved(a, func() (*router.Purchase, error) { return a.router().Buy(c.Context(), r) })
			if err != nil {
				return err
			}
			defer bought.Close()
			return a.handOver(bought, bought.Receipt, a.say(bought, describePurchase(bought)))
		},
	}
	c.Flags().SortFlags = false
	a.accountFlag(c, &r.Account)
	repeatFlags(c, &r.RequestID, &r.Again)
	c.Flags().StringVar(&auto, "auto", "", "buy this `amount` whenever the balance is low, or off")
	amountFlag(c, &below, "below", "what counts as low (default: a tenth of --auto)")
	return c
}

func describePurchase(p *router.Purchase) string {
	text := fmt.Sprintf("Bought %s of Router balance from %s. Receipt %s", p.AmountUSD, p.Wallet, p.Receipt)
	if p.Replayed {
		text = fmt.Sprintf("Bought %s of Router balance earlier, not again. Receipt %s", p.AmountUSD, p.Receipt)
	}
	if p.Balance != nil {
		text += fmt.Sprintf("\nThe balance shows %s.", p.Balance.Remaining)
	}
	return strings.TrimSpace(text + "\n" + p.Warning)
}

type refillResult struct {
	wallet.Identity
	Refill *router.Refill `json:"routerRefill"`
	// Next raises the caps, if they leave no room for a purchase.
	Next string `json:"next,omitempty"`
}

func (a *app) setRefill(c *cobra.Command, name, auto string, below *chain.Amount) error {
	account, err := a.wallet.Account(name)
	if err != nil {
		return err
	}
	result, message := refillResult{Identity: wallet.IdentityOf(account)}, "No Router balance is bought automatically."
	if strings.EqualFold(auto, "off") {
		err = a.admin.StopRefill(account)
	} else {
		message, err = a.startRefill(c, account, auto, below, &result)
	}
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) {
		heading(w, result.Identity)
		fmt.Fprintln(w, wrap(message, a.out))
		if result.Next != "" {
			fmt.Fprintln(w, "Next:", result.Next)
		}
	})
}

func (a *app) startRefill(c *cobra.Command, account accounts.Account, auto string, below *chain.Amount, result *refillResult) (message string, err error) {
	tier, err := chain.ParseUSD(auto)
	if err == nil {
		err = router.CheckTier(tier)
	}
	if err != nil {
		return "", err
	}
	refill, err := a.admin.StartRefill(c.Context(), account, tier, *cmp.Or(below, new(tier/10)))
	if err != nil {
		return "", err
	}
	result.Refill = &router.Refill{Tier: router.Dollars(refill.Tier), Below: router.Dollars(refill.Below)}
	message = fmt.Sprintf("Once its Compute is used up, %s buys %s of Router balance for the owner %s whenever less than %s is left.",
		account.Name, tier, refill.Owner, refill.Below)
	if tier > account.PerCall {
		message += " That is over its caps, so each purchase will wait for a person."
		result.Next = wallet.CapsChange{PerCall: &tier, PerDay: new(max(tier, account.PerDay))}.Command(account.Name)
	}
	return message, nil
}
