package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/router"
)

func (a *app) routerCommands() []*cobra.Command {
	return []*cobra.Command{
		parent("router", "Chat with a model, and pay for it",
			a.routerModelsCommand(), a.routerChatCommand(), a.routerUsageCommand(), a.routerBuyCommand(), a.routerKeyCommand()),
		parent("stake", "See the owner's stake, which earns daily Compute", a.stakeStatusCommand()),
	}
}

func (a *app) router() router.Client { return router.New(a.wallet) }

func (a *app) routerModelsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "models", Short: "List the models of the hosted Router, or of routerUrl", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			ids, err := a.router().Models(c.Context())
			if err != nil {
				return err
			}
			if len(ids) == 0 {
				a.note("The server has no models.")
			}
			return a.print(ids, func(w io.Writer) {
				for _, id := range ids {
					fmt.Fprintln(w, id)
				}
			})
		},
	}
	a.accountFlag(c, new(string)) // every account has the same list
	return c
}

func (a *app) routerUsageCommand() *cobra.Command {
	var source router.Source
	c := &cobra.Command{
		Use: "usage", Short: "Show today's Compute and the prepaid balance", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			u, err := a.router().Usage(c.Context(), source)
			if err != nil {
				return err
			}
			balance, refill := "none; `vapi router buy 1` adds some", ""
			if b := u.Balance; b != nil {
				balance = fmt.Sprintf("%s left of %s bought", b.Remaining, b.Purchased)
			}
			if r := u.Refill; r != nil {
				refill = fmt.Sprintf("buys %s when less than %s is left", r.Tier, r.Below)
			}
			return a.print(u, func(w io.Writer) {
				labelled(w, a.out, [][2]string{
					{"Compute", fmt.Sprintf("%s left today; %s spent of an allowance of %s", u.Compute.Remaining, u.Compute.Spent, u.Compute.Allowance)},
					{"Owner", fmt.Sprintf("%s spent of %s, by all agents", u.Compute.OwnerSpent, u.Compute.OwnerLimit)},
					{"Resets", u.Compute.ResetsAt},
					{"Balance", balance},
					{"Refill", refill},
				})
			})
		},
	}
	a.accountFlag(c, &source.Account)
	return c
}

func (a *app) stakeStatusCommand() *cobra.Command {
	var source router.Source
	c := &cobra.Command{
		Use: "status", Short: "Show the owner's stake and today's Compute", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			stake, err := a.router().Stake(c.Context(), source)
			if err != nil {
				return err
			}
			return a.print(stake, func(w io.Writer) {
				labelled(w, a.out, [][2]string{
					{"Owner", stake.Owner.String()}, {"Stake", stake.Formatted}, {"Compute", stake.ComputeToday.String() + " today"}, {"Stake at", stake.URL},
				})
			})
		},
	}
	a.accountFlag(c, &source.Account)
	return c
}
