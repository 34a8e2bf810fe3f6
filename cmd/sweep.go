package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/wallet"
)

func (a *app) sweepCommand() *cobra.Command {
	var r wallet.SweepRequest
	var asset string
	c := &cobra.Command{
		Use:   "sweep [address]",
		Short: "Send an account's whole balance to its owner or an address",
		Long: `Send an account's whole balance on each enabled network, outside its caps.
With no address it goes to the account's treasury or confirmed owner. Anywhere
else takes a person.`,
		Args:              argRange(0, 1),
		ValidArgsFunction: a.completeFirstAccount,
		RunE: func(c *cobra.Command, args []string) error {
			if r.To, r.Gas = optional(args, 0), strings.EqualFold(asset, "eth"); !r.Gas && !strings.EqualFold(asset, "usdc") {
				return usage(c, "--asset is usdc or eth.")
			}
			result, err := a.admin.Sweep(c.Context(), r)
			if err == nil {
				err = a.print(result, func(w io.Writer) { a.describeSweep(w, result) })
			}
			if status := result.ExitCode(); err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		},
	}
	a.accountFlag(c, &r.Account)
	c.Flags().StringVar(&r.Network, "network", "", "sweep only this `network`")
	c.Flags().StringVar(&asset, "asset", "usdc", "the `coin`: usdc, or eth for gas")
	return c
}

func (a *app) describeSweep(w io.Writer, result wallet.SweepResult) {
	heading(w, result.Identity)
	for _, s := range result.Results {
		if s.Error == "" {
			fmt.Fprintf(w, "%s: swept %s to %s\nTransaction %s\n", s.Title, s.Amount, result.To, s.Transaction)
			continue
		}
		fmt.Fprintln(w, wrap(fmt.Sprintf("%s: %s (%s)", s.Title, s.Error, s.Code), a.out))
		if s.Next != "" {
			fmt.Fprintln(w, "Next:", s.Next)
		}
	}
}
