package cmd

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/swarm/agent"
)

func (a *app) agentCommand() *cobra.Command {
	return parent("agent", "Let a model spend an account's money on a task",
		a.createAgentCommand(), a.setAgentCommand(), a.runAgentCommand(), a.listAgentsCommand(),
		a.pauseAgentCommand("pause", "Halt an agent's run at its next call, and start no more", true),
		a.pauseAgentCommand("resume", "Let a paused agent run again", false), a.revokeAgentCommand())
}

func (a *app) runAgentCommand() *cobra.Command {
	var o runOptions
	var budget *chain.Amount
	c := &cobra.Command{
		Use: "run <name> <task>", Short: "Give an agent a task", Args: exactArgs(2), ValidArgsFunction: a.completeFirstAccount,
		Long: `Give an agent a task. Its steps and payments go to standard error, and its
answer to standard output. The exit status is 0 only if it finishes.`,
		Example: `  vapi agent run scout "What is the weather in Lisbon?" --budget 0.05`,
		RunE: func(c *cobra.Command, args []string) error {
			return a.runJob(c, o, false, func() (*agent.Job, error) { return agent.Start(a.wallet, args[0], args[1], budget) })
		},
	}
	amountFlag(c, &budget, "budget", "the most that the run may pay, within the caps")
	o.addFlags(c)
	return c
}

func (a *app) listAgentsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the agents", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			agents, err := agent.All(c.Context(), a.wallet)
			if err != nil {
				return err
			}
			return a.print(agents, func(w io.Writer) {
				if len(agents) == 0 {
					fmt.Fprintln(w, "There is no agent yet; `vapi agent create <name>` makes one.")
					return
				}
				rows := [][]string{{"AGENT", "MODEL", "STATE", "SPENT TODAY"}}
				for _, v := range agents {
					rows = append(rows, []string{v.Name, v.Model, agentState(v), fmt.Sprintf("%s of %s", v.CallSpentTodayUSD, v.PerDayUSD)})
				}
				if !fitTable(w, a.out, rows) {
					for _, row := range rows[1:] {
						fmt.Fprintf(w, "%s  %s\n  %s, %s today\n", row[0], row[1], row[2], row[3])
					}
				}
			})
		},
	}
}

func agentState(v agent.Agent) string {
	switch {
	case v.Paused:
		return "paused"
	case v.RunID != "":
		return "busy"
	}
	return "idle"
}

func (a *app) describeAgent(w io.Writer, v agent.Agent) {
	heading(w, v.Identity)
	pays := "what a default search shows"
	if !v.VerifiedOnly {
		pays = "any listing, unverified ones too"
	}
	labelled(w, a.out, [][2]string{
		{"Model", v.Model}, {"State", agentState(v)},
		{"Caps", fmt.Sprintf("%s a call, %s a day", v.PerCallUSD, v.PerDayUSD)}, {"Approve above", v.ApproveAboveUSD.String()},
		{"May pay", pays}, {"Most steps", strconv.Itoa(v.MaxSteps)},
		{"Tools", strings.Join(v.Tools, ", ")}, {"Grants", strings.Join(v.Grants, ", ")},
	})
}

func (a *app) pauseAgentCommand(verb, short string, paused bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " <name>", Short: short, Args: exactArgs(1), ValidArgsFunction: a.completeFirstAccount,
		RunE: func(_ *cobra.Command, args []string) error {
			v, err := agent.Edit(a.wallet, args[0], func(p *swarm.Profile) { p.Paused = paused }, a.admin.Authorize)
			if err != nil {
				return err
			}
			if paused {
				return a.say(v, "The agent "+v.Name+" is paused. A run that is going halts at its next call.")
			}
			return a.say(v, "The agent "+v.Name+" may run again. `vapi runs resume <run>` goes on with one that was halted.")
		},
	}
}

func (a *app) revokeAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke <name>", Short: "Remove an agent's profile and link, and keep its account", Args: exactArgs(1), ValidArgsFunction: a.completeFirstAccount,
		RunE: func(c *cobra.Command, args []string) error {
			account, err := agent.Revoke(c.Context(), a.wallet, args[0], a.admin.Authorize)
			if err != nil {
				return err
			}
			if _, err := a.wallet.Unlink(c.Context(), account.Name, false); err != nil && !link.Absent(err) {
				return fault.From(fmt.Errorf("%s is no longer an agent, but is still linked. %w", account.Name, err)).
					WithNext("vapi logout --account %s", account.Name)
			}
			sweep := "vapi sweep <address> --account " + account.Name
			return a.say(map[string]any{"name": account.Name, "wallet": account.Name, "revoked": true, "next": sweep},
				fmt.Sprintf("%s is no longer an agent. Its account and money remain; to empty it, run `%s`.", account.Name, sweep))
		},
	}
}
