package cmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet/admin"
)

// runOptions say where a job runs, and where its result goes.
type runOptions struct {
	detach              bool
	runtime, resultFile string
}

func (o *runOptions) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.BoolVar(&o.detach, "detach", false, "go on in the background")
	f.StringVar(&o.resultFile, "result-file", "", "also write the result to this `file`, as JSON")
	f.StringVar(&o.runtime, "runtime", agent.Runtime, "")
	f.Lookup("runtime").Hidden = true
}

func (o runOptions) check(c *cobra.Command) error {
	switch {
	case o.runtime != agent.Runtime:
		return usage(c, "The only runtime is %s: no key leaves this machine.", agent.Runtime)
	case o.detach && o.resultFile != "":
		return usage(c, "A detached run writes no result file. `vapi runs list <run> --json` gives its result.")
	}
	return nil
}

func (a *app) swarmRunCommand() *cobra.Command {
	var o runOptions
	var task agent.Task
	c := &cobra.Command{
		Use: "run <name> <task>", Short: "Give a swarm a task", Args: exactArgs(2),
		Long: `Give a swarm a task. In mode lead one member works on it, and may take money
from the treasury for itself or to delegate. In mode each every member works on
it with what it holds.`,
		Example: `  vapi swarm run research "Compare three weather APIs" --budget 0.25 --draw 1`,
		RunE: func(c *cobra.Command, args []string) error {
			task.Swarm, task.Text = args[0], args[1]
			return a.runJob(c, o, true, func() (*agent.Job, error) { return agent.StartSwarm(a.wallet, task) })
		},
	}
	c.Flags().SortFlags = false
	c.Flags().StringVar(&task.Mode, "mode", agent.ModeLead, "the `mode`: lead or each")
	c.Flags().StringVar(&task.Lead, "lead", "", "the `member` to lead, if not the first of that role")
	amountFlag(c, &task.Budget, "budget", "the most that each member may pay, within its caps")
	amountFlag(c, &task.Draw, "draw", "the most to take from the treasury (default 2)")
	o.addFlags(c)
	return c
}

// runJob starts a job, and sees it through or detaches it.
func (a *app) runJob(c *cobra.Command, o runOptions, ofSwarm bool, start func() (*agent.Job, error)) error {
	if err := o.check(c); err != nil {
		return err
	}
	typed := a.rememberPassword()
	job, err := start()
	if err == nil && o.detach {
		return a.detach(job, *typed)
	}
	var outcome agent.Outcome
	if err == nil {
		err = job.Run(c.Context(), a.runHooks())
	}
	if err == nil {
		outcome, err = job.Outcome()
	}
	if err != nil {
		failure := fault.From(err)
		a.writeResultFile(o.resultFile, failure.ExitCode, "error", map[string]any{"message": failure.Error(), "code": failure.Code})
		return err
	}

	var result any = agentResultOf(outcome.Members[0])
	if ofSwarm || outcome.Mode != agent.ModeAgent {
		job.AddBalances(c.Context(), &outcome)
		result = outcome
	}
	status := outcome.ExitCode()
	if !a.writeResultFile(o.resultFile, status, "result", result) {
		status = cmp.Or(status, fault.ExitFailure)
	}
	if err := a.print(result, func(w io.Writer) { a.describeAnswers(w, outcome) }); err != nil {
		return err
	}
	if !a.json {
		a.summarizeJob(outcome)
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

// An agentResult is a report, with the names that scripts know for one agent's run.
type agentResult struct {
	agent.Report
	StoppedBecause struct {
		Type string `json:"type"`
		swarm.Stop
	} `json:"stoppedBecause"`
	PaidUSD router.Dollars            `json:"paidUsd"`
	Budget  map[string]router.Dollars `json:"budget,omitempty"`
}

func agentResultOf(r agent.Report) agentResult {
	result := agentResult{Report: r, PaidUSD: r.SpentUSD}
	if r.StoppedBecause != nil {
		result.StoppedBecause.Type, result.StoppedBecause.Stop = "stopped", *r.StoppedBecause
	}
	if r.BudgetUSD != nil {
		result.Budget = map[string]router.Dollars{"limitUsd": *r.BudgetUSD, "spentUsd": r.SpentUSD}
	}
	return result
}

// writeResultFile reports whether all is well, as it is for no path.
func (a *app) writeResultFile(path string, status int, key string, value any) bool {
	if path == "" {
		return true
	}
	data, err := json.Marshal(map[string]any{"v": 1, "exitCode": status, key: value})
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(data))
	}
	if err != nil {
		a.note("vapi: The result file was not written: %v. `vapi runs list` has the result.", err)
	}
	return err == nil
}

func (a *app) detach(job *agent.Job, password string) error {
	if err := job.Detach(workers(password)); err != nil {
		return err
	}
	d, err := job.Detached()
	if err != nil {
		return err
	}
	return a.print(d, func(w io.Writer) {
		fmt.Fprintln(w, d.Message)
		for _, s := range d.Skipped {
			fmt.Fprintf(w, "Skipped %s: %s\n", s.Member, s.Reason)
		}
		fmt.Fprintln(w, "Follow it:", d.Log)
	})
}

// rememberPassword keeps the vault's password if the person types it, so that
// they type it once for this process and for the worker that it starts.
func (a *app) rememberPassword() *string {
	typed := new(string)
	if !a.inTerminal {
		return typed
	}
	ask := func(prompt string) (_ string, err error) {
		*typed, err = a.password(prompt)
		return *typed, err
	}
	a.admin = admin.New(a.wallet, admin.Terminal{In: true, Out: a.outTerminal, Password: ask})
	a.wallet.Vault().Prompt = func() (string, error) {
		if *typed != "" {
			return *typed, nil
		}
		return ask("Vault password: ")
	}
	return typed
}

// runHooks show a job as it goes, and let a person at the terminal answer for it.
func (a *app) runHooks() (hooks agent.Hooks) {
	var screen sync.Mutex // no line is written over a prompt
	view := runView{f: a.err}
	if !a.json {
		hooks.Show = func(line agent.Line) {
			screen.Lock()
			defer screen.Unlock()
			_ = view.show(line) // the journal has it
		}
	}
	if a.canAskApproval() {
		hooks.Ask = func(id string) {
			screen.Lock()
			defer screen.Unlock()
			_, granted, err := a.askApproval(id)
			if !granted && err == nil {
				_, err = a.admin.Deny(id)
			}
			if err != nil {
				a.note("vapi: %v", err)
			}
		}
	}
	return hooks
}
