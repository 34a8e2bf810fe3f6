package cmd

import (
	"cmp"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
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
			}{id, spendCapsOf(account.Policy), wallet.CapsOf(account.Policy)}, func(w io.Writer) {
				heading(w, id)
				a.describePolicy(w, account.Policy)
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

func spendCapsOf(p accounts.Policy) wallet.SpendCaps {
	return wallet.SpendCaps{PerCallAtomic: p.PerCall, PerDayAtomic: p.PerDay}
}

func (a *app) describePolicy(w io.Writer, p accounts.Policy) {
	threshold, ceiling, paused := describeLimit(p.ApproveAbove), describeLimit(p.Ceiling), ""
	if p.ApproveAbove != nil && *p.ApproveAbove >= p.PerCall {
		threshold += " (never reached, as the per-call cap refuses first)"
	}
	if keeps, set := p.Keeps(); set && keeps > *p.Ceiling {
		ceiling += " (in effect " + keeps.String() + ", the per-day cap)"
	}
	if p.Paused {
		paused = "yes"
	}
	labelled(w, a.out, [][2]string{
		{"Per call", p.PerCall.String()},
		{"Per UTC day", p.PerDay.String()},
		{"Approve above", threshold},
		{"Ceiling", ceiling},
		{"May pay", cmp.Or(strings.Join(p.Allow, ", "), "anyone")},
		{"Paused", paused},
	})
}

func describeLimit(limit *chain.Amount) string {
	if limit == nil {
		return "off"
	}
	return limit.String()
}

func (a *app) allowCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "allow <name> [entry…]", Short: "Show or change whom an account may pay", Args: argRange(1, math.MaxInt),
		Long: `Show or change whom an account may pay. An entry is a host, a host and port,
*.domain or a 0x payee; a URL stands for its host. A payment needs its host or
its payee on the list, and an empty list allows anyone.

Anyone may start a list or shorten it. Widening one takes a person.`,
		Example: `  vapi accounts allow main api.example.com '*.example.org'
  vapi accounts allow main --remove api.example.com`,
	}
	remove := c.Flags().Bool("remove", false, "take the entries off the list")
	erase := c.Flags().Bool("clear", false, "empty the list first, which alone allows anyone")
	return a.onAccount(c, func(account accounts.Account, entries []string) (err error) {
		if *remove && (*erase || len(entries) == 0) {
			return usage(c, "--remove takes entries, and does not go with --clear.")
		}
		if *erase || len(entries) > 0 {
			account, err = a.admin.EditPolicy(account.Name, func(p *accounts.Policy) (err error) {
				switch {
				case *remove:
					p.Allow, err = p.Allow.Without(entries...)
				case *erase:
					p.Allow, err = accounts.AllowList{}.With(entries...)
				default:
					p.Allow, err = p.Allow.With(entries...)
				}
				return err
			})
		}
		if err != nil {
			return err
		}
		message := "It has no allow list, so it may pay anyone."
		if len(account.Allow) > 0 {
			message = "It may pay only:\n  " + strings.Join(account.Allow, "\n  ")
		}
		return a.printAccountChange(account, message, map[string]any{"allow": append([]string{}, account.Allow...)})
	})
}

func (a *app) pausingCommand(verb, short string, pause bool) *cobra.Command {
	c := &cobra.Command{Use: verb + " [name]", Short: short, Args: argRange(0, 1)}
	return a.onAccount(c, func(account accounts.Account, _ []string) error {
		account, err := a.admin.EditPolicy(account.Name, func(p *accounts.Policy) error {
			p.Paused = pause
			return nil
		})
		if err != nil {
			return err
		}
		message := "It may pay again."
		if pause {
			message = "Paused. It makes no new payment until a person runs `vapi accounts resume " + account.Name + "`."
		}
		return a.printAccountChange(account, message, map[string]any{"paused": pause})
	})
}
