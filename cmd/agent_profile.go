package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

const (
	// agentPerCall is a new agent's per-call cap.
	agentPerCall = 5 * chain.Cent
	// linkPatience keeps a silent service from holding up a new agent.
	linkPatience = 10 * time.Second
)

// profileFlags change what is given, and leave the rest.
type profileFlags struct {
	caps                wallet.CapsChange
	model, instructions string
	approveAbove        *chain.Amount
	maxSteps            int
	unverified          bool
	tools, grants       *[]string
}

func (p *profileFlags) add(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&p.model, "model", "", "the model's `id`")
	f.StringVar(&p.instructions, "instructions", "", "a `file` that says how it is to work, or - for stdin")
	dailyFlag(c, &p.caps.PerDay, "call-budget", "the account's per-day cap")
	amountFlag(c, &p.caps.PerCall, "max-per-call", "the account's per-call cap")
	amountFlag(c, &p.approveAbove, "approve-above", "make a dearer payment or draw wait for a person")
	f.IntVar(&p.maxSteps, "max-steps", 0, "let a run ask the model at most `n` times")
	f.BoolVar(&p.unverified, "include-unverified", false, "let it pay listings that a default search hides")
	f.Var(parsed[[]string]{&p.tools, "list", parseNames}, "tools", "any of "+strings.Join(swarm.Tools, ", ")+", or none")
	f.Var(parsed[[]string]{&p.grants, "list", parseNames}, "grants", "any of "+strings.Join(swarm.Grants, ", ")+", or none")
}

func dailyFlag(c *cobra.Command, target **chain.Amount, name, help string) {
	c.Flags().Var(parsed[chain.Amount]{target, "usd", func(text string) (chain.Amount, error) {
		return chain.ParseUSD(strings.TrimSuffix(strings.TrimSpace(text), "/day"))
	}}, name, help)
}

func parseNames(text string) ([]string, error) {
	names := strings.Fields(strings.NewReplacer(",", " ", "_", ".").Replace(strings.ToLower(text)))
	if slices.Sort(names); slices.Equal(names, []string{"none"}) {
		return []string{}, nil
	}
	return slices.Compact(names), nil
}

// edit returns the change to a profile that the flags ask for.
func (p *profileFlags) edit(a *app, c *cobra.Command) (func(*swarm.Profile), error) {
	var instructions *string
	if p.instructions != "" {
		text, err := a.readInstructions(p.instructions)
		if instructions = &text; err != nil {
			return nil, err
		}
	}
	return func(profile *swarm.Profile) {
		profile.Model = cmp.Or(strings.TrimSpace(p.model), profile.Model)
		profile.Instructions = *cmp.Or(instructions, &profile.Instructions)
		profile.ApproveAbove = *cmp.Or(p.approveAbove, &profile.ApproveAbove)
		profile.Tools, profile.Grants = *cmp.Or(p.tools, &profile.Tools), *cmp.Or(p.grants, &profile.Grants)
		if c.Flags().Changed("max-steps") {
			profile.MaxSteps = p.maxSteps
		}
		if c.Flags().Changed("include-unverified") {
			profile.VerifiedOnly = !p.unverified
		}
	}, nil
}

func (a *app) readInstructions(path string) (string, error) {
	file := a.in
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", fault.Usage(fault.InvalidInput, "--instructions takes a file, and that one cannot be opened: %v.", errors.Unwrap(err))
		}
		defer file.Close()
	}
	const most = utf8.UTFMax * swarm.MaxInstructions
	text, err := io.ReadAll(io.LimitReader(bom.NewReader(file), most+1))
	switch {
	case err != nil:
		return "", fault.Usage(fault.InvalidInput, "The instructions cannot be read: %v.", err)
	case len(text) <= most && (!utf8.Valid(text) || slices.Contains(text, 0)):
		return "", fault.Usage(fault.InvalidInput, "The instructions are not UTF-8 text. Save the file as UTF-8.")
	}
	return strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")), nil
}

func (a *app) setAgentCommand() *cobra.Command {
	var flags profileFlags
	c := &cobra.Command{
		Use: "set <name>", Short: "Show or change an agent's profile", Args: exactArgs(1), ValidArgsFunction: a.completeFirstAccount,
		Long: `Show or change the profile of an agent, or of a swarm's member. Anyone may
tighten it. Allowing more takes a person. A run follows at its next call.`,
		Example: "  vapi agent set research-lead-1 --approve-above 0.25 --grants read,delegate",
		RunE: func(c *cobra.Command, args []string) error {
			edit, err := flags.edit(a, c)
			if err != nil {
				return err
			}
			if flags.caps != (wallet.CapsChange{}) {
				if err := a.checkCaps(args[0], flags.caps); err != nil {
					return err
				}
			}
			v, err := agent.Edit(a.wallet, args[0], edit, a.admin.Authorize)
			if err == nil && flags.caps != (wallet.CapsChange{}) {
				var account accounts.Account
				account, err = a.admin.EditPolicy(v.Name, flags.caps.Apply)
				v.PerCallUSD, v.PerDayUSD = chain.USD(account.PerCall), chain.USD(account.PerDay)
			}
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) { a.describeAgent(w, v) })
		},
	}
	flags.add(c)
	return c
}

// checkCaps refuses a change of caps before anything else is changed.
func (a *app) checkCaps(name string, change wallet.CapsChange) error {
	account, err := a.wallet.Account(name)
	if err != nil {
		return err
	}
	return a.allowCaps(account.Name, account.Policy, change)
}

func (a *app) allowCaps(name string, old accounts.Policy, change wallet.CapsChange) error {
	wanted := old
	if err := change.Apply(&wanted); err != nil || !wanted.Loosens(old) {
		return err
	}
	return a.admin.Authorize("loosen " + name + "'s limits (" + wallet.DescribeChange(old, wanted) + ")")
}

func (a *app) createAgentCommand() *cobra.Command {
	var flags profileFlags
	var link wallet.LinkOptions
	var noLink bool
	c := &cobra.Command{
		Use: "create <name>", Short: "Make an agent, and an account for it if there is none", Args: exactArgs(1),
		Long: `Make an agent of the account with this name, which is derived if it is new. A
new account may pay $0.05 a call and $1 a day; one that exists keeps its caps.
Unless routerUrl is set, it begins a link to the hosted Router, and goes on.`,
		Example: "  vapi agent create scout --model " + swarm.DefaultModel + " --instructions scout.md",
		RunE: func(c *cobra.Command, args []string) error {
			cfg, err := a.wallet.Settings()
			if err != nil {
				return err
			}
			edit, err := flags.edit(a, c)
			if err != nil {
				return err
			}
			profile := swarm.DefaultProfile(cmp.Or(cfg.RouterModel, swarm.DefaultModel))
			edit(&profile)
			v, err := a.createAgent(args[0], profile, flags.caps)
			if err != nil {
				return err
			}
			result := struct {
				agent.Agent
				Link      *wallet.StartedLink `json:"link,omitempty"`
				LinkError *fault.Error        `json:"linkError,omitempty"`
				Next      string              `json:"next"`
			}{Agent: v, Next: "vapi fund --account " + v.Name}
			if !noLink && cfg.RouterURL == "" {
				link.RouterAllowance = cmp.Or(link.RouterAllowance, new(chain.Dollar))
				result.Link, result.LinkError = a.beginAgentLink(c.Context(), v, link)
			}
			return a.print(result, func(w io.Writer) {
				a.describeAgent(w, v)
				if result.Link != nil {
					fmt.Fprintln(w, wrap(result.Link.Message, a.out))
				} else if result.LinkError != nil {
					fmt.Fprintln(w, wrap(fmt.Sprintf("It has no model until it is linked or routerUrl is set. %v To try again: %s", result.LinkError, result.LinkError.Next), a.out))
				}
				fmt.Fprintln(w, "Next:", result.Next)
			})
		},
	}
	flags.add(c)
	dailyFlag(c, &link.RouterAllowance, "router-budget", "the daily Router allowance to ask for (default 1)")
	c.Flags().BoolVar(&noLink, "no-link", false, "begin no link to the hosted service")
	return c
}

// createAgent asks for whatever takes a person before it changes anything.
func (a *app) createAgent(name string, profile swarm.Profile, caps wallet.CapsChange) (none agent.Agent, _ error) {
	name, err := accounts.ParseName(name)
	if err = cmp.Or(err, profile.Check()); err != nil {
		return none, err
	}
	var exists bool
	account, err := store.Read(a.wallet.DB(), func(tx *store.Tx) (account accounts.Account, _ error) {
		account, exists = accounts.Lookup(tx, name)
		return account, agent.CheckNew(tx, name)
	})
	if err != nil {
		return none, err
	}
	fresh := wallet.NewAccount{Name: name}
	if !exists {
		if account.Policy = accounts.DefaultPolicy(); admin.AgentMarker() != "" {
			maker, err := a.wallet.Account("")
			if err != nil {
				return none, err
			}
			fresh.Maker, account.Policy = &maker, maker.Inherit()
		}
		caps.PerCall = cmp.Or(caps.PerCall, new(min(agentPerCall, account.PerCall, *cmp.Or(caps.PerDay, &account.PerDay))))
	}
	if err := a.allowCaps(name, account.Policy, caps); err != nil {
		return none, err
	}
	if profile.Loosens(swarm.DefaultProfile(profile.Model)) {
		if err := a.admin.Authorize("make an agent that may do more than the default one"); err != nil {
			return none, err
		}
	}
	if !exists {
		if _, err := a.wallet.AddAccount(fresh); err != nil {
			return none, err
		}
	}
	if _, err := a.admin.EditPolicy(name, caps.Apply); err != nil {
		return none, err
	}
	return agent.Create(a.wallet, name, profile, a.admin.Authorize)
}

// beginAgentLink returns nothing for an account that is linked already.
func (a *app) beginAgentLink(ctx context.Context, v agent.Agent, opts wallet.LinkOptions) (*wallet.StartedLink, *fault.Error) {
	if v.LinkedOwner != nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, linkPatience)
	defer cancel()
	started, err := a.wallet.StartLink(ctx, v.Name, opts)
	if err != nil {
		return nil, fault.From(err).WithNext("vapi login --account %s", v.Name)
	}
	return &started, nil
}
