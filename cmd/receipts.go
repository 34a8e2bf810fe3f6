package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

func (a *app) receiptCommands() []*cobra.Command { return []*cobra.Command{a.receiptsCommand()} }

func (a *app) receiptsCommand() *cobra.Command {
	var selection wallet.Selection
	var limit int
	c := &cobra.Command{
		Use: "receipts", Short: "List what was signed for, oldest first", Args: noSubcommand,
		RunE: func(c *cobra.Command, _ []string) error {
			if limit < 0 {
				return usage(c, "--limit cannot be negative.")
			}
			if selection.AllAccounts && selection.Account != "" {
				return usage(c, "Give --account or --all-wallets, not both.")
			}
			list, err := a.wallet.Receipts(selection, limit)
			if err != nil {
				return err
			}
			var result any = list
			if selection.AllAccounts {
				result = list.Receipts
			}
			err = a.print(result, func(w io.Writer) { a.describeReceipts(w, list.Receipts) })
			if list.More && !c.Flags().Changed("limit") {
				a.note("These are the latest %d. --limit shows more.", limit)
			}
			return err
		},
	}
	a.accountFlag(c, &selection.Account)
	c.Flags().BoolVar(&selection.AllAccounts, "all-wallets", false, "take every account")
	c.Flags().IntVar(&limit, "limit", 1000, "show the latest `n`")
	return c
}

func (a *app) describeReceipts(w io.Writer, list []receipts.Receipt) {
	if len(list) == 0 {
		fmt.Fprintln(w, "There are no receipts.")
	}
	for _, r := range list {
		state := string(r.State)
		if r.State == receipts.Paid && !r.Delivered && r.Kind != receipts.Transfer {
			state = "paid, not delivered"
		}
		when, _, _ := strings.Cut(strings.Replace(r.Timestamp, "T", " ", 1), ".")
		fmt.Fprintf(w, "%s UTC  %s  %s  from %s\n", when, r.Quote.AmountUSD, state, r.Wallet)
		if r.Kind == receipts.Transfer {
			fmt.Fprintln(w, "  to", r.Quote.PayTo)
		} else {
			fmt.Fprintln(w, " ", r.Method, safetext.Clip(safetext.Line(r.ResourceURL), 200))
		}
		fmt.Fprintln(w, "  receipt", r.ID)
	}
}
