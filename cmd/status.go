package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/wallet"
)

// homeCommand is vapi with no command.
func (a *app) homeCommand() *cobra.Command { return &cobra.Command{RunE: a.showStatus} }

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{Use: "status", Short: "Show balances, today's room and what to do next", Args: noArgs, RunE: a.showStatus}
}

func (a *app) showStatus(c *cobra.Command, _ []string) error {
	status, err := a.wallet.Status(c.Context())
	if err != nil {
		return err
	}
	if err := a.print(status, func(w io.Writer) { a.describeStatus(w, status) }); err != nil || !status.SweepDue {
		return err
	}
	for _, m := range a.wallet.SweepCeilings(c.Context()) {
		if err := m.Err(); err != nil {
			a.note("\n%s is over its ceiling. %s", m.From, err)
		} else {
			a.note("\n%s was over its ceiling, so %s has now gone to %s.", m.From, m.SentUSD, m.Legs[0].To)
		}
	}
	return nil
}

func (a *app) describeStatus(w io.Writer, s wallet.Status) {
	vault := describeVault(s.Vault)
	switch {
	case s.Vault.Exists && s.Vault.Store == "":
		vault = "unreadable"
	case !s.Vault.Exists && len(s.Accounts) > 0:
		vault = "missing"
	}
	labelled(w, a.out, [][2]string{{"Home", s.Home}, {"Vault", vault}})

	if len(s.Accounts) > 0 {
		rows := [][]string{{"ACCOUNT", "USDC", "LEFT TODAY", "PER DAY", "PER CALL"}}
		for _, account := range s.Accounts {
			rows = append(rows, []string{markDefault(account), holdings(account), roomToday(account), account.Caps.PerDayUSD, account.Caps.PerCallUSD})
		}
		fmt.Fprintln(w)
		table(w, rows...)
		a.describeLinks(w, s.Accounts)
	}
	listHeading(w, "Open payments, counted until the chain decides", len(s.OpenEntries), s.OpenCount)
	for _, e := range s.OpenEntries {
		a.summarizeOutlay(w, e.Receipt, e.Wallet, e.Outlay)
	}
	listHeading(w, "Unfinished movements", len(s.UnfinishedMovements), len(s.UnfinishedMovements))
	for _, m := range s.UnfinishedMovements {
		hang(w, a.out, m.ID+"  ", m.Reason+" from "+m.From)
		fmt.Fprintf(w, "  legs: %d to sign, %d signed and open\n", m.PendingLegs, m.UnknownLegs)
	}
	listHeading(w, "Waiting for approval", len(s.Approvals), s.ApprovalCount)
	for _, approval := range s.Approvals {
		if a.summarizeOutlay(w, approval.ID, approval.Wallet, approval.Outlay); approval.Run != "" {
			fmt.Fprintf(w, "  the run %s is parked for it\n", approval.Run)
		}
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "\n%s\n", wrap(warning, a.out))
	}
	fmt.Fprintf(w, "\nNext:\n  %s\n  vapi --help\n", strings.Join(s.Next, "\n  "))
}

func listHeading(w io.Writer, title string, shown, all int) {
	switch {
	case shown < all:
		fmt.Fprintf(w, "\n%s (the latest %d of %d):\n", title, shown, all)
	case shown > 0:
		fmt.Fprintf(w, "\n%s:\n", title)
	}
}

// summarizeOutlay gives a payment two lines of a list.
func (a *app) summarizeOutlay(w io.Writer, id, account string, o wallet.Outlay) {
	hang(w, a.out, id+"  ", o.AmountUSD.String()+" from "+account)
	purpose := cmp.Or(safetext.Line(o.Method+" "+o.ResourceURL), "to "+o.Payee())
	fmt.Fprintln(w, safetext.Clip("  "+purpose, cmp.Or(width(a.out), shownURL)))
}
