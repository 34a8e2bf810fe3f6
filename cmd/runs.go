package cmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/swarm/agent"
)

// listedRuns is how many runs a list has unless --limit says otherwise.
const listedRuns = 30

// workers start the hidden command below, with the password if one was typed.
func workers(password string) agent.Workers {
	return agent.Workers{Args: []string{"runs", "work"}, Password: password}
}

func (a *app) runCommands() []*cobra.Command {
	work := &cobra.Command{
		Use: "work", Hidden: true, Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error { return agent.Work(c.Context(), a.wallet, a.in, a.out) },
	}

	runs := a.listRunsCommand("runs", "List, follow, stop and resume agents' runs", 0)
	runs.Args, runs.SuggestionsMinimumDistance = noSubcommand, 2
	runs.AddCommand(a.listRunsCommand("list [run]", "List the latest runs, or show one", 0), a.logsCommand(), a.stopRunCommand(), a.resumeRunCommand(), work)
	return []*cobra.Command{a.agentCommand(), runs}
}

// swarmRunCommands are those of `vapi swarm` that deal with runs.
func (a *app) swarmRunCommands() []*cobra.Command {
	return []*cobra.Command{a.swarmRunCommand(), a.listRunsCommand("runs <name> [run]", "List a swarm's runs, or show one", 1), a.stopSwarmCommand()}
}

// listRunsCommand takes a swarm's name before the run's id, if names is 1.
func (a *app) listRunsCommand(use, short string, names int) *cobra.Command {
	var limit int
	c := &cobra.Command{
		Use: use, Short: short, Args: argRange(names, names+1),
		RunE: func(c *cobra.Command, args []string) error {
			if limit < 1 {
				return usage(c, "--limit must be 1 or more.")
			}
			id := optional(args, names)
			list, err := agent.List(a.wallet, optional(args[:names], 0), id, limit)
			if err != nil {
				return err
			}
			return a.print(list, func(w io.Writer) {
				if id == "" {
					a.describeRuns(w, list.Runs)
					return
				}
				for i, r := range list.Runs {
					if i > 0 {
						fmt.Fprintln(w)
					}
					a.describeRun(w, r)
				}
			})
		},
	}
	c.Flags().IntVar(&limit, "limit", listedRuns, "list at most `n` runs")
	return c
}

func (a *app) describeRuns(w io.Writer, runs []agent.Report) {
	if len(runs) == 0 {
		fmt.Fprintln(w, "There has been no run yet.")
		return
	}
	rows := [][]string{{"RUN", "AGENT", "STATE", "STEPS", "SPENT"}}
	for _, r := range runs {
		rows = append(rows, []string{r.RunID, r.Member, string(r.State), strconv.Itoa(r.Steps), r.SpentUSD.String()})
	}
	if !fitTable(w, a.out, rows) {
		for _, row := range rows[1:] {
			fmt.Fprintf(w, "%s  %s\n  %s, %s spent\n", row[0], row[2], row[1], row[4])
		}
	}
	for _, r := range runs {
		if r.Approval != "" {
			fmt.Fprintf(w, "%s waits: %s\n", r.Member, r.Next)
		}
	}
}

func (a *app) describeRun(w io.Writer, r agent.Report) {
	labelled(w, a.out, [][2]string{
		{"Run", r.RunID}, {"Agent", r.Member}, {"Task", r.Task}, {"State", string(r.State)}, {"Why", whyStopped(r)},
		{"Steps", strconv.Itoa(r.Steps)}, {"Spent", spending(r)}, {"Next", r.Next},
	})
	if r.Answer != nil {
		fmt.Fprintf(w, "\n%s\n", wrap(*r.Answer, a.out))
	}
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	c := &cobra.Command{
		Use: "logs <run>", Short: "Show what a run has done, step by step", Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			events, view := []agent.Line{}, runView{f: a.out}
			err := agent.Logs(c.Context(), a.wallet, args[0], follow, func(lines []agent.Line) (err error) {
				if a.json {
					events = append(events, lines...)
					return nil
				}
				return view.show(lines...)
			})
			if err != nil || !a.json {
				return err
			}
			return a.printJSON(map[string]any{"events": events})
		},
	}
	c.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends or waits")
	return c
}

func (a *app) stopRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop <run>", Short: "Stop a run, and any that it delegated", Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error { return a.stopRuns(c, "", args[0]) },
	}
}

func (a *app) stopSwarmCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use: "stop <name> [run]", Short: "Stop one of a swarm's runs, or all", Args: argRange(1, 2),
		RunE: func(c *cobra.Command, args []string) error {
			if all == (len(args) == 2) {
				return usage(c, "Name one run, or give --all.")
			}
			return a.stopRuns(c, args[0], optional(args, 1))
		},
	}
	c.Flags().BoolVar(&all, "all", false, "stop every run of the swarm")
	return c
}

func (a *app) stopRuns(c *cobra.Command, swarm, id string) error {
	s, err := agent.Stop(c.Context(), a.wallet, swarm, id)
	if err != nil {
		return err
	}
	err = a.print(s, func(w io.Writer) {
		for _, r := range s.Stopped {
			fmt.Fprintf(w, "Stopped %s of %s. It spent %s.\n", r.RunID, r.Member, spending(r))
		}
		for _, r := range s.Failed {
			fmt.Fprintln(w, wrap(fmt.Sprintf("%s of %s can pay nothing more, but its process has yet to let go.", r.RunID, r.Member), a.out))
		}
		if len(s.Stopped)+len(s.Failed) == 0 {
			fmt.Fprintln(w, "Nothing was running.")
		}
		for _, r := range slices.Concat(s.Stopped, s.Unchanged) {
			if r.Owes {
				fmt.Fprintln(w, wrap(fmt.Sprintf("What %s left is not back in the treasury. `vapi runs logs %s` says why, and `%s` tries again.", r.Member, r.RunID, r.Next), a.out))
			}
		}
	})
	if err == nil && len(s.Failed) > 0 {
		return exitStatus(1)
	}
	return err
}

func (a *app) resumeRunCommand() *cobra.Command {
	var o runOptions
	c := &cobra.Command{
		Use: "resume <run>", Short: "Go on with a run from its last step", Args: exactArgs(1),
		Long: `Go on with a run that was killed, stopped or parked, from its last step and
under the budget that it had. Nothing that it has paid for is paid again.`,
		RunE: func(c *cobra.Command, args []string) error {
			return a.runJob(c, o, false, func() (*agent.Job, error) { return agent.Resume(a.wallet, args[0]) })
		},
	}
	o.addFlags(c)
	return c
}
