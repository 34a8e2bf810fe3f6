package cmd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

func (a *app) transferCommands() []*cobra.Command {
	return []*cobra.Command{a.sendCommand(), a.sweepCommand()}
}

func (a *app) accountTransferCommands() []*cobra.Command {
	return []*cobra.Command{a.distributeCommand(), a.movementsCommand()}
}

func (a *app) sendCommand() *cobra.Command {
	var r wallet.SendRequest
	var resume string
	c := &cobra.Command{
		Use:   "send <amount> --to <account|owner|address>",
		Short: "Send USDC to another account or the owner",
		Long: `Send USDC, within the sender's limits. An address outside the wallet takes a
person. If the outcome is unknown (exit 3), the same command again is safe.`,
		Example: "  vapi send 0.10 --from main --to scout",
		Args:    argRange(0, 1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			switch {
			case resume == "" && (len(args) == 0 || r.To == ""):
				return usage(c, "Give an amount and a recipient. Usage: %s", c.UseLine())
			case resume != "" && (r.Again || r.RequestID != ""):
				return usage(c, "--resume signs nothing new, so it takes neither --again nor --request-id.")
			case len(args) > 0:
				if r.Amount, err = chain.ParseUSD(args[0]); err != nil {
					return err
				}
			}
			t, err := approved(a, func() (*wallet.Transfer, error) {
				if resume != "" {
					return a.wallet.ResumeSend(c.Context(), resume, r)
				}
				return a.admin.Send(c.Context(), r)
			})
			if err != nil {
				return err
			}
			defer t.Close()
			if err := a.print(t, func(w io.Writer) { a.describeTransfer(w, t) }); err != nil {
				return err
			}
			if t.Status != wallet.Sent {
				return exitStatus(fault.ExitUnknown)
			}
			if err := t.Delivered(); err != nil {
				a.note("vapi: %v The transfer was made, but the same command again will take itself for a repeat.", err)
			}
			return nil
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&r.To, "to", "", "the `recipient`: an account, owner or an address")
	_ = c.RegisterFlagCompletionFunc("to", a.completeAccount) // fails only for a flag that does not exist
	a.transferFlags(c, &r.From, &r.Network, &r.RequestID, &r.Again)
	f.StringVar(&resume, "resume", "", "send the signature with this nonce or receipt `id` again")
	return c
}

func (a *app) transferFlags(c *cobra.Command, from, network, requestID *string, again *bool) {
	f := c.Flags()
	f.StringVar(from, "from", "", "the `account` that sends, if not the default one")
	_ = c.RegisterFlagCompletionFunc("from", a.completeAccount) // fails only for a flag that does not exist
	f.StringVar(network, "network", "", "the `network`, if not the first enabled one")
	f.StringVar(requestID, "request-id", "", "send at most once, ever, under this `id`")
	f.BoolVar(again, "again", false, "send anew although an earlier try was not seen through")
}

func (a *app) describeTransfer(w io.Writer, t *wallet.Transfer) {
	fmt.Fprintln(w, wrap(t.Message, a.out))
	if t.TxHash != nil {
		fmt.Fprintln(w, "Transaction", cmp.Or(t.ExplorerURL, t.TxHash.Hex()))
	}
	if t.Next != "" {
		fmt.Fprintln(w, "Next:", t.Next)
	} else {
		fmt.Fprintln(w, "Receipt", t.Receipt)
	}
}
