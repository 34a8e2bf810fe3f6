package cmd

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/wallet"
)

func (a *app) capsCommand() *cobra.Command {
	var change wallet.CapsChange
	c := &cobra.Command{
		Use:   "caps [name]",
		Short: "Show or change an account's limits",
		Long: `Show or change an account's limits. Anyone may lower them. Raising one takes
a person: no agent marker, and the vault's password or a terminal.`,
		Example:           "  vapi accounts caps main --per-call 0.25 --per-day 5",
		Args:              argRange(0, 1),
		ValidArgsFunction: a.completeFirstAccount,
		RunE: func(_ *cobra.Command, args []string) error {
			account, err := a.wallet.Account(optional(args, 0))
			if err == nil && change != (wallet.CapsChange{}) {
				account, err = a.admin.EditPolicy(account.Name, change.Apply)
			}
			if err != nil {
				return err
			}
			id := wallet.IdentityOf(account)
			return a.print(struct {
				wallet.Identity
				SpendCaps wallet.SpendCaps `json:"spendCaps"`
				wallet.Caps
			}{id, wallet.SpendCaps{PerCallAtomic: account.PerCall, PerDayAtomic: account.PerDay}, wallet.CapsOf(account.Policy)}, func(w io.Writer) {
				heading(w, id)
				table(w,
					[]string{"Per call", account.PerCall.String()},
					[]string{"Per UTC day", account.PerDay.String()},
					[]string{"Approve above", describeLimit(account.ApproveAbove)},
					[]string{"Ceiling", describeLimit(account.Ceiling)})
			})
		},
	}
	f := c.Flags()
	f.SortFlags = false
	amountFlag(c, &change.PerCall, "per-call", "the most for one payment")
	amountFlag(c, &change.PerDay, "per-day", "the most in one UTC day")
	f.Var(parsed[wallet.Limit]{&change.ApproveAbove, "usd|off", wallet.ParseLimit}, "approve-above", "make a dearer payment wait for a person")
	f.Var(parsed[wallet.Limit]{&change.Ceiling, "usd|off", wallet.ParseLimit}, "ceiling", "the most that the account keeps")
	return c
}

func describeLimit(limit *chain.Amount) string {
	if limit == nil {
		return "off"
	}
	return limit.String()
}
