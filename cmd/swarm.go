package cmd

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
)

func (a *app) swarmCommands() []*cobra.Command {
	c := a.listSwarmsCommand()
	c.Use, c.Short, c.Args, c.SuggestionsMinimumDistance = "swarm", "Make, fund and run teams of agents that share a treasury", noSubcommand, 2
	c.AddCommand(a.createSwarmCommand(), a.listSwarmsCommand())
	for _, sub := range []*cobra.Command{a.swarmStatusCommand(), a.addMemberCommand(), a.removeMemberCommand(), a.fundSwarmCommand(), a.rebalanceCommand(), a.dissolveCommand()} {
		sub.ValidArgsFunction = a.completeSwarmName
		c.AddCommand(sub)
	}
	c.AddCommand(a.swarmRunCommands()...)
	return []*cobra.Command{c}
}

func (a *app) fundSwarmCommand() *cobra.Command {
	var r swarm.FundRequest
	c := &cobra.Command{
		Use:   "fund <name> <amount>",
		Short: "Pay into a swarm's treasury",
		Long: `Pay whole cents into a swarm's treasury, under the payer's caps. The money stays
there until a rebalance or a run draws on it. Without --from, this shows the
address to send it to.`,
		Example: "  vapi swarm fund research 5 --from main",
		Args:    exactArgs(2),
		RunE: func(c *cobra.Command, args []string) (err error) {
			r.Name = args[0]
			if r.Amount, err = chain.ParseUSD(args[1]); err != nil {
				return err
			}
			f, err := approved(a, func() (swarm.Funded, error) { return swarm.Fund(c.Context(), a.wallet, r) })
			if err == nil {
				err = a.printUpshot(f, f.Upshot, nil, f.Fund)
			}
			if err == nil {
				_ = f.Delivered() // at worst, the next like it is taken for a repeat
			}
			return err
		},
	}
	f := c.Flags()
	f.SortFlags = false
	a.payerFlag(c, &r.From)
	f.StringVar(&r.RequestID, "request-id", "", "send at most once, ever, under this `id`")
	f.BoolVar(&r.Again, "again", false, "send anew, though an earlier try went unreported")
	swarmDryRunFlag(c, &r.DryRun)
	return c
}

func (a *app) rebalanceCommand() *cobra.Command {
	var r swarm.RebalanceRequest
	c := &cobra.Command{
		Use:   "rebalance <name>",
		Short: "Bring each member to its target balance",
		Long: `Take back what members hold above their targets, and top up the others, as one
movement.`,
		Example: "  vapi swarm rebalance research --targets lead=3,helper=0.50",
		Args:    exactArgs(1),
	}
	targets := targetsFlag(c, "balances by role or member, for this once")
	swarmDryRunFlag(c, &r.DryRun)
	c.RunE = func(c *cobra.Command, args []string) error {
		r.Name, r.Targets = args[0], targets()
		s, err := approved(a, func() (swarm.Spread, error) { return swarm.Rebalance(c.Context(), a.wallet, r) })
		if err != nil {
			return err
		}
		return a.printUpshot(s, s.Upshot, s.Blocked, s.Movement)
	}
	return c
}

func (a *app) removeMemberCommand() *cobra.Command {
	var dryRun bool
	c := &cobra.Command{
		Use: "remove <name> <member>", Short: "Sweep a member to the treasury, and drop it", Aliases: []string{"leave"}, Args: exactArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			left, err := swarm.Leave(c.Context(), a.wallet, args[0], args[1], dryRun)
			if err != nil {
				return err
			}
			return a.printUpshot(left, left.Upshot, nil, left.Movement)
		},
	}
	swarmDryRunFlag(c, &dryRun)
	return c
}

func (a *app) dissolveCommand() *cobra.Command {
	var dryRun bool
	c := &cobra.Command{
		Use:   "dissolve <name>",
		Short: "Return all of a swarm's money, and end it",
		Long: `Sweep the members to the treasury, and the treasury to its confirmed owner or
else to the account that funded it. Accounts, keys and profiles are kept.`,
		Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			d, err := swarm.Dissolve(c.Context(), a.wallet, args[0], dryRun)
			if err != nil {
				return err
			}
			var movements []*swarm.Movement
			for i := range d.Movements {
				movements = append(movements, &d.Movements[i])
			}
			return a.printUpshot(d, d.Upshot, nil, movements...)
		},
	}
	swarmDryRunFlag(c, &dryRun)
	return c
}

// printUpshot prints a result, and ends the command as that did.
func (a *app) printUpshot(result any, u swarm.Upshot, blocked []swarm.Blocked, movements ...*swarm.Movement) error {
	err := a.print(result, func(w io.Writer) {
		for _, m := range u.Earlier {
			fmt.Fprintln(w, wrap(fmt.Sprintf("First took up the unfinished %s, which has sent %s of %s.", m.Reason, m.SentUSD, m.RequestedUSD), a.out))
		}
		a.describeLegs(w, blocked, movements...)
		fmt.Fprintln(w, wrap(u.Message, a.out))
		if u.Next != "" {
			fmt.Fprintln(w, "Next:", u.Next)
		}
	})
	return exitAfter(err, u.Err())
}

// exitAfter ends a command whose result has already said what went wrong.
func exitAfter(printing, outcome error) error {
	if printing != nil || outcome == nil {
		return printing
	}
	return exitStatus(fault.From(outcome).ExitCode)
}

func swarmDryRunFlag(c *cobra.Command, target *bool) {
	c.Flags().BoolVar(target, "dry-run", false, "show the plan, and sign nothing")
}

func (a *app) payerFlag(c *cobra.Command, target *string) {
	c.Flags().StringVar(target, "from", "", "the `account` that pays")
	_ = c.RegisterFlagCompletionFunc("from", a.completeAccount) // fails only for a flag that does not exist
}

// targetsFlag returns the targets that were given, once the flags are parsed.
func targetsFlag(c *cobra.Command, help string) func() map[string]chain.Amount {
	targets := new(map[string]chain.Amount)
	c.Flags().Var(parsed[map[string]chain.Amount]{&targets, "role=usd", parseTargets}, "targets", help)
	return func() map[string]chain.Amount { return *targets }
}

func parseTargets(text string) (map[string]chain.Amount, error) {
	targets := map[string]chain.Amount{}
	for pair := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		name, usd, ok := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, twice := targets[name]; !ok || twice || name == "" {
			return nil, errors.New("name each role once, with a point in any amount: lead=2,helper=0.50")
		}
		amount, err := chain.ParseUSD(usd)
		if err != nil {
			return nil, err
		}
		targets[name] = amount
	}
	return targets, nil
}

// completeSwarmName completes a swarm, and then the member to remove from it.
func (a *app) completeSwarmName(c *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	_ = a.wallet.DB().View(func(tx *store.Tx) error { // a shell has nowhere to show an error
		for _, s := range swarm.All(tx, a.wallet) {
			if len(args) == 0 {
				names = append(names, s.Name)
			}
			for _, m := range s.Members {
				if len(args) == 1 && args[0] == s.Name && c.Name() == "remove" {
					names = append(names, m.Account)
				}
			}
		}
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
