package cmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

func (a *app) listSwarmsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the swarms", Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			all, err := store.Read(a.wallet.DB(), func(tx *store.Tx) ([]swarm.Swarm, error) { return swarm.All(tx, a.wallet), nil })
			if err != nil {
				return err
			}
			return a.print(map[string]any{"swarms": append([]swarm.Swarm{}, all...)}, func(w io.Writer) {
				if len(all) == 0 {
					fmt.Fprintln(w, "There is no swarm yet; `vapi swarm create <name>` makes one.")
					return
				}
				rows := [][]string{{"SWARM", "MEMBERS", "NETWORK", "MODEL"}}
				for _, s := range all {
					rows = append(rows, []string{s.Name, strconv.Itoa(len(s.Members)), a.networkTitle(s.Network), s.Model})
				}
				table(w, rows...)
			})
		},
	}
}

// networkTitle falls back on the id of a network that is no longer switched on.
func (a *app) networkTitle(id string) string {
	if network, err := a.wallet.TransferNetwork(id); err == nil {
		return network.Title
	}
	return id
}

func (a *app) swarmStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status <name>", Short: "Show where a swarm's money is", Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s, err := swarm.Find(a.wallet, args[0])
			if err != nil {
				return err
			}
			standing, err := s.Standing(c.Context(), a.wallet)
			if err != nil {
				return err
			}
			return a.print(standing, func(w io.Writer) { a.describeStanding(w, standing) })
		},
	}
}

func (a *app) describeStanding(w io.Writer, s swarm.Standing) {
	treasury := fmt.Sprintf("%s, and may send %s more today", s.Treasury.BalanceUSD, s.Treasury.LeftTodayUSD)
	if s.Treasury.Paused {
		treasury = s.Treasury.BalanceUSD.String() + ", paused"
	}
	labelled(w, a.out, [][2]string{
		{"Swarm", fmt.Sprintf("%s on %s, with %s in all", s.Swarm, a.networkTitle(s.Network), s.TotalUSD)},
		{"Treasury", treasury},
		{"Address", s.Treasury.Address.String()},
	})
	rows := [][]string{{"MEMBER", "BALANCE", "TARGET", "IN", "OUT", "NET", "STATE"}}
	for _, m := range s.Members {
		state := "idle"
		switch i := slices.IndexFunc(s.Runs, func(o swarm.Occupation) bool { return o.Member == m.Account }); {
		case i >= 0:
			state, _, _ = strings.Cut(string(s.Runs[i].State), "_")
		case m.Paused:
			state = "paused"
		case !m.Profile:
			state = "no profile"
		}
		rows = append(rows, []string{m.Account, m.BalanceUSD.String(), m.TargetUSD.String(), m.AllocatedInUSD.String(), m.SweptOutUSD.String(), m.NetUSD.String(), state})
	}
	if fmt.Fprintln(w); !fitTable(w, a.out, rows) {
		table(w, withoutColumns(rows, 3, 4)...)
	}
	for _, run := range s.Runs {
		fmt.Fprintf(w, "\n%s is in the run %s.", run.Member, run.RunID)
	}
	if len(s.Runs) > 0 {
		fmt.Fprintln(w)
	}
	for _, m := range s.OpenMovements {
		fmt.Fprintln(w, wrap(fmt.Sprintf("\nA %s is unfinished. The swarm's next money command finishes it first.", m.Reason), a.out))
		fmt.Fprintln(w, "Next:", m.Next)
	}
}

// describeLegs lists what was sent and what is blocked, if there is any.
func (a *app) describeLegs(w io.Writer, blocked []swarm.Blocked, movements ...*swarm.Movement) {
	rows := [][]string{{"FROM", "TO", "AMOUNT", "STATUS"}}
	for _, m := range movements {
		for i := 0; m != nil && i < len(m.Legs); i++ {
			leg := m.Legs[i]
			if leg.Status == wallet.Failed {
				leg.Status += " (" + string(leg.Reason) + ")"
			}
			rows = append(rows, []string{leg.From, leg.To, leg.AmountUSD.String(), leg.Status})
		}
	}
	if len(rows) > 1 {
		if !fitTable(w, a.out, rows) {
			for _, row := range rows[1:] {
				fmt.Fprintln(w, wrap(fmt.Sprintf("%s from %s to %s: %s", row[2], row[0], row[1], row[3]), a.out))
			}
		}
		fmt.Fprintln(w)
	}
	rows = [][]string{{"BLOCKED", "AMOUNT", "REASON"}}
	for _, b := range blocked {
		rows = append(rows, []string{b.To, b.AmountUSD.String(), string(b.Reason)})
	}
	if len(rows) > 1 {
		table(w, rows...)
		fmt.Fprintln(w)
	}
}

func withoutColumns(rows [][]string, columns ...int) [][]string {
	narrow := make([][]string, len(rows))
	for i, row := range rows {
		for column, cell := range row {
			if !slices.Contains(columns, column) {
				narrow[i] = append(narrow[i], cell)
			}
		}
	}
	return narrow
}
