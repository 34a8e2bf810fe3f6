package cmd

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

func (a *app) balanceCommand() *cobra.Command {
	var account string
	c := &cobra.Command{
		Use: "balance", Short: "Show an account's USDC on each network", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			result, err := a.wallet.Balance(c.Context(), account)
			if err != nil {
				return err
			}
			err = a.print(result, func(w io.Writer) {
				heading(w, result.Identity)
				for _, b := range result.Balances {
					if b.USDCAtomic != nil {
						fmt.Fprintf(w, "%s: %s USDC\n", b.Name, b.USDCAtomic.Fixed())
					} else {
						fmt.Fprintln(w, wrap(b.Name+": unknown. "+b.Error, a.out))
					}
				}
			})
			if err == nil && !slices.ContainsFunc(result.Balances, func(b wallet.Balance) bool { return b.USDC != nil }) {
				return exitStatus(fault.ExitFailure)
			}
			return err
		},
	}
	a.accountFlag(c, &account)
	return c
}
