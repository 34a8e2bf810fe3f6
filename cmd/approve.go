package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

// CodeNotApproved is a person's no at the prompt of `vapi approve`.
const CodeNotApproved fault.Code = "not_approved"

// shownURL is as much of a URL as leaves the amount on the screen with it.
const shownURL = 1000

func (a *app) approveCommand() *cobra.Command {
	var deny bool
	c := &cobra.Command{
		Use:   "approve [id]",
		Short: "List the payments that wait for a person, or allow one",
		Long: `With no id, list the payments that wait for a person. With an id, show that
one's terms and allow it: the same call then goes through once, if it is
repeated within 15 minutes on the same terms. Anyone may --deny. Either way, a
run that waits for it goes on in the background.`,
		Args:              argRange(0, 1),
		ValidArgsFunction: a.completeApproval,
		RunE: func(c *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && deny:
				return usage(c, "--deny takes the id of a request.")
			case len(args) == 0:
				return a.listApprovals()
			}
			typed := a.rememberPassword()
			if deny {
				return a.denyApproval(args[0], typed)
			}
			approval, granted, err := a.askApproval(args[0])
			if err != nil {
				return err
			}
			if !granted {
				return fault.New(CodeNotApproved, "Nothing was approved or paid.").WithNext("vapi approve %s --deny", approval.ID)
			}
			return a.afterGrant(approval, typed)
		},
	}
	c.Flags().BoolVar(&deny, "deny", false, "withdraw the request, or a grant that is still unused")
	return c
}

// afterGrant is all that follows once `vapi approve` has a person's yes.
func (a *app) afterGrant(approval receipts.Approval, password *string) error {
	if approval.Origin.Run != "" {
		return a.afterDecision(approval, "Approved.", password)
	}
	return a.afterDecision(approval, "Approved. The same call will go through once, until "+localTime(approval.Lapses)+".", password)
}

func (a *app) denyApproval(id string, password *string) error {
	approval, err := a.admin.Deny(id)
	if err != nil {
		return err
	}
	approval.Granted = false
	return a.afterDecision(approval, fmt.Sprintf("Denied. The %s was not paid.", approval.Amount), password)
}

// afterDecision lets a run that was parked go on, and prints the decision, which
// stands even if the run cannot.
func (a *app) afterDecision(approval receipts.Approval, message string, password *string) error {
	result := struct {
		wallet.Approval
		Resumed     string       `json:"resumed,omitempty"`
		ResumeError *fault.Error `json:"resumeError,omitempty"`
		Next        string       `json:"next,omitempty"`
		Message     string       `json:"message"`
	}{Message: message}
	run, err := agent.Parked(a.wallet, approval)
	if run != "" {
		var job *agent.Job
		if job, err = agent.Resume(a.wallet, run); err == nil {
			err = job.Detach(workers(*password))
		}
	}
	switch {
	case err != nil:
		result.ResumeError, result.Next = fault.From(err), "vapi runs resume "+approval.Origin.Run
		result.Message += fmt.Sprintf(" Its run could not be resumed: %v\nNext: %s", err, result.Next)
	case run != "":
		result.Resumed, result.Next = run, "vapi runs logs -f "+run
		result.Message += " The run goes on in the background.\nFollow it: " + result.Next
	}
	result.Approval, err = store.Read(a.wallet.DB(), func(tx *store.Tx) (wallet.Approval, error) { return wallet.ApprovalOf(tx, approval), nil })
	if err != nil {
		return err
	}
	return a.say(result, result.Message)
}

func (a *app) listApprovals() error {
	list, err := a.wallet.Approvals()
	if err != nil {
		return err
	}
	return a.print(map[string]any{"approvals": list}, func(w io.Writer) {
		if len(list) == 0 {
			fmt.Fprintln(w, "Nothing waits for approval.")
		}
		for _, approval := range list {
			id := approval.ID
			if approval.Granted {
				id += " (approved)"
			}
			a.summarizeOutlay(w, id, approval.Wallet, approval.Outlay)
		}
	})
}

func (a *app) completeApproval(_ *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		list, _ := a.wallet.Approvals() // a shell has nowhere to show an error
		for _, approval := range list {
			ids = append(ids, cobra.CompletionWithDesc(approval.ID, approval.AmountUSD.String()+" from "+approval.Wallet))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// approved runs an operation that spends. If that has to wait for a person and
// one is at the terminal, it asks them and runs the operation again.
func approved[T any](a *app, spend func() (T, error)) (T, error) {
	for {
		result, err := spend()
		if !fault.Is(err, receipts.CodeApprovalRequired) || !a.canAskApproval() {
			return result, err
		}
		id, _ := fault.From(err).Details["approval"].(string)
		if _, granted, askErr := a.askApproval(id); !granted {
			return result, cmp.Or(askErr, err)
		}
	}
}

func (a *app) canAskApproval() bool { return a.inTerminal && admin.AgentMarker() == "" }

// askApproval shows the terms, and grants them if the person agrees. With no
// terminal, it is the vault's password that says so.
func (a *app) askApproval(id string) (approval receipts.Approval, granted bool, err error) {
	var shown wallet.Approval
	err = a.wallet.DB().View(func(tx *store.Tx) (err error) {
		approval, err = a.wallet.Ledger().Approval(tx, id)
		shown = wallet.ApprovalOf(tx, approval)
		return err
	})
	if err != nil {
		return approval, false, err
	}
	var terms strings.Builder
	a.describeApproval(&terms, shown)
	if !a.canAskApproval() {
		fmt.Fprint(a.err, terms.String())
	} else if yes, err := a.confirm(terms.String() + "Approve this once?"); !yes {
		return approval, false, err
	}
	approval, err = a.admin.Approve(approval.ID)
	return approval, err == nil, err
}

// networkLabel puts a network's name before its CAIP-2 id, if it is on.
func (a *app) networkLabel(id string) string {
	if networks, err := a.wallet.Networks(); err == nil && id != "" {
		if known, ok := networks.Find(id); ok {
			return known.Title + " (" + id + ")"
		}
	}
	return id
}

func (a *app) describeApproval(w io.Writer, approval wallet.Approval) {
	labelled(w, a.err, [][2]string{
		{"Amount", approval.AmountUSD.String()},
		{"From", approval.Wallet},
		{"To", approval.Payee()},
		{"Network", a.networkLabel(approval.Network)},
		{"Method", approval.Method},
		{"URL", safetext.Clip(approval.ResourceURL, shownURL)},
		{"Token", approval.Token},
		{"Run", approval.Run},
		{"Why ask", approval.Reason},
	})
}
