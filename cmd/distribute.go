package cmd

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

func (a *app) distributeCommand() *cobra.Command {
	r := wallet.DistributeRequest{Report: a.printMovement}
	var resume, cancel string
	c := &cobra.Command{
		Use:   "distribute <amount>",
		Short: "Split an amount evenly among accounts",
		Long: `Split an amount evenly among accounts, in whole cents. The plan is saved before
anything is signed, and each share is sent once however often it is resumed.`,
		Example: "  vapi accounts distribute 0.30 --from main --to scout,writer,critic",
		Args:    argRange(0, 1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			given := len(args)
			c.Flags().Visit(func(f *pflag.Flag) {
				if f.Name != "json" {
					given++
				}
			})
			switch {
			case resume+cancel != "" && given > 1:
				return usage(c, "--resume and --cancel each take a movement's id, and nothing else.")
			case resume != "":
				return movementStatus(a.wallet.ResumeMovement(c.Context(), resume, a.printMovement))
			case cancel != "":
				m, err := a.admin.CancelMovement(c.Context(), cancel)
				if err != nil {
					return err
				}
				return a.print(m, func(w io.Writer) {
					legTable(w, m)
					fmt.Fprintln(w, wrap(fmt.Sprintf("%s of %s had been sent, and no more will be.", m.SentUSD, m.RequestedUSD), a.out))
				})
			case len(args) == 0:
				return usage(c, "An argument is missing. Usage: %s", c.UseLine())
			}
			// An unset variable in `--to "$LIST"` must not mean everyone.
			if r.To = slices.DeleteFunc(r.To, func(s string) bool { return strings.TrimSpace(s) == "" }); len(r.To) == 0 && c.Flags().Changed("to") {
				return usage(c, "--to: it needs a value.")
			}
			if r.Amount, err = chain.ParseUSD(args[0]); err != nil {
				return err
			}
			return movementStatus(approved(a, func() (wallet.Movement, error) { return a.wallet.Distribute(c.Context(), r) }))
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&r.To, "to", nil, "the `recipients`, if not all accounts outside swarms")
	a.transferFlags(c, &r.From, &r.Network, &r.RequestID, &r.Again)
	f.BoolVar(&r.DryRun, "dry-run", false, "show the plan, and sign nothing")
	f.StringVar(&resume, "resume", "", "carry on the movement with this `id`")
	f.StringVar(&cancel, "cancel", "", "give up what is left of the movement with this `id`")
	return c
}

// movementStatus ends a command that has printed a movement.
func movementStatus(m wallet.Movement, err error) error {
	if err == nil && m.Err() != nil {
		return exitStatus(fault.From(m.Err()).ExitCode)
	}
	return err
}

func (a *app) printMovement(m wallet.Movement) error {
	return a.print(m, func(w io.Writer) { a.describeMovement(w, m) })
}

func legTable(w io.Writer, m wallet.Movement) {
	rows := [][]string{{"FROM", "TO", "AMOUNT", "STATUS"}}
	for _, leg := range m.Legs {
		status := leg.Status
		if status == wallet.Failed {
			status += " (" + string(leg.Reason) + ")"
		}
		rows = append(rows, []string{leg.From, leg.To, leg.AmountUSD.String(), status})
	}
	table(w, rows...)
}

func (a *app) describeMovement(w io.Writer, m wallet.Movement) {
	legTable(w, m)
	summary, next := fmt.Sprintf("Sent %s.", m.SentUSD), m.Next
	switch err := m.Err(); {
	case m.Refusal != nil:
		summary, next = fmt.Sprintf("Nothing was signed, and it would be refused: %v (%s)", err, m.Refusal.Code), m.Refusal.Next
	case err != nil && m.Replayed && !m.Open:
		summary = err.Error() + " This movement has ended; --again plans a new one, for every recipient."
	case err != nil:
		summary = err.Error()
	case m.ID == "":
		summary = fmt.Sprintf("Nothing was signed. This would send %s.", m.RequestedUSD)
	case m.Replayed:
		summary += " This movement was planned earlier, and each leg is sent only once."
	}
	fmt.Fprintln(w, wrap(summary, a.out))
	if next != "" {
		fmt.Fprintln(w, "Next:", next)
	}
	if m.ID != "" && !strings.Contains(next, m.ID) {
		fmt.Fprintln(w, "Movement", m.ID)
	}
}

func (a *app) movementsCommand() *cobra.Command {
	var limit uint16
	c := &cobra.Command{
		Use: "movements", Short: "List the latest distributions, sweeps and swarm movements", Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			list, err := a.wallet.Movements("", int(limit))
			if err != nil {
				return err
			}
			return a.print(map[string]any{"movements": list}, func(w io.Writer) {
				if len(list) == 0 {
					fmt.Fprintln(w, "There has been no movement.")
					return
				}
				rows := [][]string{{"MOVEMENT", "REASON", "SENT", "OF", "STATUS"}}
				for _, m := range list {
					if m.Open {
						m.Status = "unfinished"
					}
					rows = append(rows, []string{m.ID, m.Reason, m.SentUSD.String(), m.RequestedUSD.String(), m.Status})
				}
				table(w, rows...)
			})
		},
	}
	c.Flags().Uint16Var(&limit, "limit", 20, "list at most `n` movements")
	return c
}
