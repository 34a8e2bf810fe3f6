package cmd

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// resume is `vapi pay --resume`.
func (a *app) resume(c *cobra.Command, id, outputPath string) error {
	var stray string
	c.Flags().Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"resume", "output", "json", "account"}, f.Name) {
			stray = f.Name
		}
	})
	if stray != "" {
		return usage(c, "--resume sends no request, so it takes no --%s.", stray)
	}
	if id == "" {
		return a.resumeAll(c)
	}

	out, err := a.openOutput(outputPath)
	if err != nil {
		return err
	}
	defer out.discard()
	settlement, resp, err := a.wallet.Resume(c.Context(), id, out.preview())
	if fault.Is(err, receipts.CodeNotFound) {
		_, err = a.wallet.ResumeOther(c.Context(), id, a.printMovement)
		return err
	} else if err != nil {
		return err
	}
	if resp == nil {
		if err := a.print(settlement, func(w io.Writer) { a.describeSettlement(w, settlement) }); err != nil {
			return err
		}
		_ = a.wallet.Acknowledge(settlement) // without the record, a repeat only reports it again
		if out.file != nil {
			a.note("vapi: No response is stored for this receipt, so %s was not written.", outputPath)
			return exitStatus(fault.ExitFailure)
		}
		return nil
	}
	defer resp.Close()
	if !a.json {
		a.note("%s: %s Its stored response follows.", settlement.State, settlement.Message)
	}
	return out.deliver(resp, func(content wallet.Content) any {
		return struct {
			wallet.Settlement
			Status int `json:"status"`
			wallet.Content
		}{settlement, resp.Status, content}
	})
}

func (a *app) describeSettlement(w io.Writer, s wallet.Settlement) {
	heading(w, wallet.Identity{Wallet: s.Wallet, Address: s.Authorizer})
	fmt.Fprintln(w, wrap(s.State+": "+s.Message, a.out))
	if s.Transaction != (chain.Hash{}) && s.State == wallet.Settled {
		fmt.Fprintln(w, "Transaction", s.Transaction)
	}
}

func (a *app) resumeAll(c *cobra.Command) error {
	settlements, err := a.wallet.ResumeAll(c.Context())
	if err != nil {
		return err
	}
	err = a.print(map[string]any{"receipts": settlements}, func(w io.Writer) {
		if len(settlements) == 0 {
			fmt.Fprintln(w, "No payment is open.")
			return
		}
		rows := [][]string{{"RECEIPT", "STATE", "AMOUNT", "ACCOUNT"}}
		for _, s := range settlements {
			rows = append(rows, []string{s.Receipt, s.State, s.AmountUSD.String(), s.Wallet})
		}
		table(w, rows...)
	})
	if i := slices.IndexFunc(settlements, func(s wallet.Settlement) bool { return s.ChainError != "" }); err == nil && i >= 0 {
		a.note("vapi: %s What could not be checked stays counted.", settlements[i].ChainError)
		return exitStatus(fault.ExitUnknown)
	}
	return err
}
