package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet/admin"
)

func (a *app) healthCommands() []*cobra.Command {
	return []*cobra.Command{a.doctorCommand(), a.auditCommand()}
}

func (a *app) doctorCommand() *cobra.Command {
	var repair bool
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Check the wallet, and say how to fix what is wrong",
		Long: `Check file permissions, settings, the vault, its keyring and session, the
database, each network's RPC endpoint, the clock and MCP client configs. Exit 1
if a check fails.

--repair replaces a damaged state.db, and takes a person. The accounts come back
paused, with today's spending read from the chain. Receipts and all else stay
only in a copy of the damaged file.`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if repair {
				return a.repairDatabase(c)
			}
			diagnosis := a.admin.Doctor(c.Context())
			err := a.print(diagnosis, func(w io.Writer) { a.describeFindings(w, diagnosis.Findings) })
			if err == nil && !diagnosis.OK {
				return exitStatus(fault.ExitFailure)
			}
			return err
		},
	}
	c.Flags().BoolVar(&repair, "repair", false, "rebuild a damaged state.db")
	return c
}

func (a *app) describeFindings(w io.Writer, findings []admin.Finding) {
	for _, f := range findings {
		grade := map[admin.Result]string{admin.Pass: "ok", admin.Warn: "warn", admin.Fail: "FAIL"}[f.Result]
		prefix := fmt.Sprintf("%-4s  %-11s  ", grade, f.Check)
		hang(w, a.out, prefix, f.Detail)
		fix := strings.Repeat(" ", len(prefix)) + "Fix: "
		if strings.HasSuffix(f.Fix, ".") {
			hang(w, a.out, fix, f.Fix)
		} else if f.Fix != "" {
			fmt.Fprintln(w, fix+f.Fix) // a command stays on one line, to be pasted
		}
	}
}

func (a *app) repairDatabase(c *cobra.Command) error {
	repair, err := a.admin.Repair(c.Context(), func() error {
		if !a.inTerminal {
			return nil
		}
		yes, err := a.confirm(wrap("The new state.db will have the accounts and today's spending, and no receipts, tokens or swarms. Rebuild it?", a.err))
		if err == nil && !yes {
			err = fault.New(CodeNotConfirmed, "Nothing was changed.")
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.print(repair, func(w io.Writer) {
		fmt.Fprintln(w, wrap(repair.Message, a.out))
		if len(repair.Accounts) == 0 {
			return
		}
		rows := [][]string{{"ACCOUNT", "SPENT TODAY"}}
		for _, account := range repair.Accounts {
			rows = append(rows, []string{account.Wallet, account.SpentTodayUSD.String()})
		}
		fmt.Fprintln(w)
		table(w, rows...)
		fmt.Fprint(w, "\nNext:\n  vapi accounts caps <name>\n  vapi accounts resume <name>\n")
	})
}
