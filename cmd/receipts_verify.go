package cmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

func (a *app) verifyCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "verify", Short: "Check the receipts against the chain, both ways", Args: noArgs,
		Long: `Find payments that a seller claimed and never settled, and transfers out of an
account that no receipt explains. Receipts are corrected by what the chain
shows. Nothing is signed or sent. Without --account, every account is checked.

Exit 0: they agree. Exit 1: they differ. Exit 3: not all could be checked.`,
		Example: "  vapi receipts verify --month last",
	}
	q := a.ledgerFlags(c, "30d")
	c.RunE = func(c *cobra.Command, _ []string) error {
		q.AllAccounts = q.Account == ""
		v, err := a.wallet.Verify(c.Context(), wallet.VerifyRequest{Account: q.Account, Dates: q.Dates, Progress: a.blockProgress()})
		if err != nil && c.Context().Err() != nil {
			return fault.New(CodeInterrupted, "The check was stopped before its end. No money moved.").WithNext("vapi receipts verify")
		} else if err != nil {
			return err
		}
		err = a.print(v, func(w io.Writer) {
			a.ledgerHeading(w, q)
			a.describeVerification(w, v)
		})
		switch {
		case err != nil || v.Verdict == wallet.VerdictAgrees:
			return err
		case v.Verdict == wallet.VerdictDiffers:
			return exitStatus(fault.ExitFailure)
		}
		return exitStatus(fault.ExitUnknown)
	}
	return c
}

// blockProgress tells a person that a long check is getting on.
func (a *app) blockProgress() func(network string, read, of uint64) {
	if !isTerminal(a.err) {
		return nil
	}
	told := time.Now()
	return func(network string, read, of uint64) {
		if time.Since(told) > 5*time.Second {
			told = time.Now()
			a.note("Reading %s: %d%% of %d blocks.", network, 100*read/of, of)
		}
	}
}

func (a *app) describeVerification(w io.Writer, v wallet.Verification) {
	say := func(format string, args ...any) { fmt.Fprintln(w, wrap(fmt.Sprintf(format, args...), a.out)) }
	for _, section := range []struct {
		title string
		list  []receipts.Receipt
	}{
		{"Open until now, and resolved by the chain:", v.Resolved},
		{"Not settled yet, and still spendable. Check again in a few minutes:", v.Pending},
		{"Claimed by the seller and never settled. These cost you nothing:", v.NeverSettled},
	} {
		if len(section.list) > 0 {
			say("%s", section.title)
			a.describeReceipts(w, section.list)
			fmt.Fprintln(w)
		}
	}
	if len(v.Unexplained) > 0 {
		say("Left an account with no receipt:")
		for _, u := range v.Unexplained {
			when := fmt.Sprint("block ", u.Block)
			if u.Timestamp != "" {
				when = toTheSecond(u.Timestamp)
			}
			fmt.Fprintf(w, "%s  %s  from %s on %s\n  to %s\n  tx %s\n", when, u.AmountUSD, u.Wallet, u.Network, u.To, u.Transaction)
		}
		say("If you did not make these from another wallet or home, someone else has the key: move what is left to a new wallet.\n")
	}
	for _, u := range v.Unchecked {
		what := "the period's transfers"
		if u.Receipts > 0 {
			what = counted(u.Receipts, "receipt")
		} else if u.Blocks != nil {
			what = fmt.Sprintf("the transfers in blocks %d to %d", u.Blocks[0], u.Blocks[1])
		}
		if say("Not checked: %s on %s, because %s.", what, u.Network, strings.TrimSuffix(u.Error, ".")); u.Next != "" {
			fmt.Fprintln(w, "Next:", u.Next)
		}
		fmt.Fprintln(w)
	}
	say("%s, %d confirmed by the chain; %s out on %s.", counted(v.Receipts, "receipt"), v.Confirmed,
		counted(v.Transfers, "transfer"), strings.Join(v.Networks, ", "))
	switch v.Verdict {
	case wallet.VerdictDiffers:
		say("The ledger and the chain differ: %d never settled, %d with no receipt.", len(v.NeverSettled), len(v.Unexplained))
	case wallet.VerdictIncomplete:
		say("No difference was found, but the check is incomplete.")
	default:
		say("The ledger and the chain agree.")
	}
}
