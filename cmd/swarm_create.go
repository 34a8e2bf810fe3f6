package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/wallet"
)

func (a *app) createSwarmCommand() *cobra.Command {
	var r swarm.SetupRequest
	var maker string
	c := &cobra.Command{
		Use:   "create <name>",
		Short: "Make a treasury and member agents, and fund them",
		Long: `Make a treasury and member agents, each with an account of its own, and fund
them. Before any money moves, this checks for a carrier, a usable model and room
under the caps, and lists what is missing. Repeat it to finish: it funds once.`,
		Example: `  vapi swarm create research --agents 3 --fund 4 --from main
  vapi swarm create desk --roles lead,scout,writer --targets scout=0.50`,
		Aliases: []string{"setup"},
		Args:    exactArgs(1),
	}
	f := c.Flags()
	f.SortFlags = false
	f.IntVar(&r.Agents, "agents", 0, "make `n` members: a lead and helpers (default 2)")
	f.StringSliceVar(&r.Roles, "roles", nil, "one member for each of these `roles`")
	amountFlag(c, &r.Fund, "fund", "pay this into the treasury, and spread it")
	a.payerFlag(c, &r.From)
	f.StringVar((*string)(&r.Strategy), "strategy", "", "the `rule`: targets (default), even or weights")
	targets := targetsFlag(c, "balances by role (default lead=2, others 1)")
	f.Var(parsed[wallet.SpendCaps]{&r.TreasuryCaps, "call/day", parseCapsPair}, "treasury-caps", "the treasury's caps (default 5/20)")
	wait := a.enrolmentFlags(c, &r.Enrolment)
	f.StringVar(&r.Model, "model", "", "the members' model, by its `id`")
	f.StringVar(&r.Network, "network", "", "the `network`, if not the first enabled one")
	a.accountFlag(c, &maker)
	f.Lookup("account").Usage = "its maker, by `name` (default: the one that pays)"
	swarmDryRunFlag(c, &r.DryRun)

	c.RunE = func(c *cobra.Command, args []string) error {
		switch r.Name, r.Targets = args[0], targets(); {
		case f.Changed("agents") && f.Changed("roles"):
			return usage(c, "Give --agents or --roles, not both.")
		case (f.Changed("agents") && r.Agents < 1) || (f.Changed("roles") && len(r.Roles) == 0):
			return usage(c, "A swarm starts with 1 to %d agents.", swarm.MaxAgents)
		case (r.Fund == nil) != (r.From == ""):
			return usage(c, "--fund and --from go together.")
		}
		caller := a.wallet.Caller()
		caller.Account = cmp.Or(maker, r.From, caller.Account)
		setUp := func() (swarm.Readiness, error) { return swarm.Setup(c.Context(), a.wallet.As(caller), r) }
		return a.prepareSwarm(c.Context(), wait(), setUp, setUp)
	}
	return c
}

func (a *app) addMemberCommand() *cobra.Command {
	var r swarm.AddRequest
	c := &cobra.Command{Use: "add <name> <role>", Short: "Add a member, which the next rebalance funds", Args: exactArgs(2)}
	c.Flags().SortFlags = false
	amountFlag(c, &r.Target, "target", "its balance, if not its role's")
	c.Flags().IntVar(&r.Weight, "weight", 0, "its `share` under the strategy weights")
	wait := a.enrolmentFlags(c, &r.Enrolment)
	c.RunE = func(c *cobra.Command, args []string) error {
		r.Name, r.Role = args[0], args[1]
		return a.prepareSwarm(c.Context(), wait(),
			func() (swarm.Readiness, error) { return swarm.Add(c.Context(), a.wallet, r) },
			func() (swarm.Readiness, error) {
				return swarm.Setup(c.Context(), a.wallet, swarm.SetupRequest{Name: r.Name})
			})
	}
	return c
}

// enrolmentFlags returns whether to wait for links, once the flags are parsed.
func (a *app) enrolmentFlags(c *cobra.Command, e *swarm.Enrolment) (wait func() bool) {
	f := c.Flags()
	f.Var(parsed[wallet.SpendCaps]{&e.Caps, "call/day", parseCapsPair}, "caps", "a member's caps (default 0.10/1)")
	f.BoolVar(&e.Link, "link", false, "link the accounts to the hosted service")
	noWait := f.Bool("no-wait", false, "show the codes to approve, and do not wait")
	person := sync.OnceValue(func() error { return a.admin.Authorize("set a swarm's caps") })
	e.Raise = func(account string, change wallet.CapsChange) error {
		err := person()
		if err == nil {
			_, err = a.admin.EditPolicy(account, change.Apply)
		}
		return err
	}
	return func() bool { return !*noWait }
}

func parseCapsPair(text string) (wallet.SpendCaps, error) {
	perCall, perDay, ok := strings.Cut(text, "/")
	if !ok {
		return wallet.SpendCaps{}, errors.New("give the per-call and the per-day cap, such as 0.10/1")
	}
	call, callErr := chain.ParseUSD(perCall)
	day, dayErr := chain.ParseUSD(perDay)
	return wallet.SpendCaps{PerCallAtomic: call, PerDayAtomic: day}, cmp.Or(callErr, dayErr)
}

// prepareSwarm runs first, and then carries on each time that the owner or the
// person at the terminal has approved something.
func (a *app) prepareSwarm(ctx context.Context, wait bool, first, carryOn func() (swarm.Readiness, error)) error {
	r, err := first()
	if err == nil && wait && slices.ContainsFunc(r.Next, func(fix swarm.Fix) bool { return fix.OwnerCode != nil }) {
		if err = a.awaitSwarmLinks(ctx, r.Next); err == nil {
			r, err = carryOn()
		}
	}
	if err != nil {
		return err
	}
	asked := false
	_, _ = approved(a, func() (struct{}, error) { // after a no, the result still lists the approval
		if asked {
			r, err = carryOn()
		}
		asked = true
		return struct{}{}, cmp.Or(err, r.Err())
	})
	if err != nil {
		return err
	}
	return exitAfter(a.print(r, func(w io.Writer) { a.describeReadiness(w, r) }), r.Err())
}

func (a *app) awaitSwarmLinks(ctx context.Context, fixes []swarm.Fix) error {
	for _, fix := range fixes {
		if fix.OwnerCode == nil {
			continue
		}
		account, err := a.wallet.Account(fix.Account)
		if err != nil {
			return err
		}
		grant, err := store.Read(a.wallet.DB(), func(tx *store.Tx) (link.Grant, error) {
			grant, _ := link.GrantOf(tx, account.Address)
			return grant, nil
		})
		if err == nil && grant.Open() {
			err = a.awaitLink(ctx, account, grant, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) describeReadiness(w io.Writer, r swarm.Readiness) {
	rows := [][]string{{"ACCOUNT", "TARGET", "ADDRESS"}}
	for i, m := range r.Members {
		row := []string{m.Account, "", m.Address.String()}
		if i > 0 {
			row[1] = r.Swarm.Members[i-1].Target.String()
		}
		if !m.Created {
			row[2] = "not made yet"
		}
		rows = append(rows, row)
	}
	if !fitTable(w, a.out, rows) {
		table(w, withoutColumns(rows, 2)...)
	}
	fmt.Fprintln(w)
	if r.Fund != nil {
		a.describeLegs(w, r.Fund.Blocked)
	}
	fmt.Fprintln(w, wrap(r.Message, a.out))

	if len(r.Next) == 0 {
		if next := nextForSwarm(r); next != "" {
			fmt.Fprintln(w, "Next:", next)
		}
		return
	}
	fmt.Fprintln(w, "\nNext:")
	for _, fix := range r.Next {
		if code := fix.OwnerCode; code != nil {
			fix.Message, fix.Command = fmt.Sprintf("To link %s, approve the code %s at", fix.Account, code.UserCode), code.VerificationURIComplete
		}
		if fix.Message == "" {
			fmt.Fprintln(w, "-", fix.Command)
			continue
		}
		if hang(w, a.out, "- ", fix.Message); fix.Command != "" {
			fmt.Fprintln(w, "   ", fix.Command)
		}
	}
}

func nextForSwarm(r swarm.Readiness) string {
	switch name := r.Swarm.Name; {
	case r.Status != swarm.StatusReady:
		return ""
	case r.Fund != nil:
		return cmp.Or(r.Fund.Next, "vapi swarm run "+name+` "<task>"`)
	default:
		return "vapi swarm status " + name
	}
}
