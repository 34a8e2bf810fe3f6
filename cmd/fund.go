package cmd

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
)

func (a *app) fundsCommands() []*cobra.Command {
	return []*cobra.Command{a.statusCommand(), a.balanceCommand(), a.fundCommand(), a.approveCommand()}
}

func (a *app) fundCommand() *cobra.Command {
	var account string
	var amount *chain.Amount
	c := &cobra.Command{
		Use: "fund", Short: "Show the address, QR code and link that fund an account", Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			funding, err := a.wallet.Fund(account, amount)
			if err != nil {
				return err
			}
			if !a.json {
				heading(a.out, funding.Identity)
				if err := a.printQR(funding.Address); err != nil {
					return err
				}
			}
			return a.print(funding, func(w io.Writer) {
				fmt.Fprintln(w, wrap(funding.Instructions, a.out))
				if funding.URL != "" {
					fmt.Fprintln(w, funding.URL)
				}
				if funding.Warning != "" {
					fmt.Fprintf(w, "\n%s\n", wrap(funding.Warning, a.out))
				}
			})
		},
	}
	a.accountFlag(c, &account)
	amountFlag(c, &amount, "amount", "how much the funding page should offer")
	return c
}

// printQR encodes the bare address, which every wallet app can scan.
func (a *app) printQR(address chain.Address) error {
	code, err := qrcode.New(address.String(), qrcode.Medium)
	if err != nil {
		return err
	}
	// The blocks are the code's light parts, which a light theme would invert.
	format := "%s\n"
	if a.outTerminal && os.Getenv("NO_COLOR") == "" {
		format = "\x1b[97;40m%s\x1b[0m\n"
	}
	for line := range strings.Lines(code.ToSmallString(false)) {
		fmt.Fprintf(a.out, format, strings.TrimSuffix(line, "\n"))
	}
	return nil
}
