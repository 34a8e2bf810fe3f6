package cmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/detach"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
)

func (a *app) linkCommands() []*cobra.Command {
	return []*cobra.Command{a.setupCommand(), a.loginCommand(), a.logoutCommand(), a.whoamiCommand(), a.ownerCommand(), {
		Use: collectLinks, Hidden: true, Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error { return a.wallet.Links().Collect(c.Context()) },
	}}
}

const collectLinks = "collect-links"

// startLinkCollector has a code collected even if this process is gone by the
// time the owner approves it. The collector opens the vault as this one did.
func startLinkCollector() {
	if exe, err := os.Executable(); err == nil {
		_ = detach.Start(exec.Command(exe, collectLinks)) // or the next command that needs the link collects it
	}
}

func (a *app) loginCommand() *cobra.Command {
	var name string
	var opts wallet.LinkOptions
	var noBrowser bool
	c := &cobra.Command{
		Use:   "login",
		Short: "Link an account to its owner at the hosted service",
		Long: `Show a code for the owner to approve in a browser, and wait until they have.
A link gives the account the Router and transfers that cost no gas. Paying for
APIs needs none. Logging in again replaces the link.`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			account, err := a.wallet.Account(name)
			if err != nil {
				return err
			}
			grant, err := a.admin.BeginLink(c.Context(), account, opts)
			if err != nil {
				return err
			}
			if err := a.awaitLink(c.Context(), account, grant, noBrowser); err != nil {
				return err
			}
			status, err := a.offerConfirmation(account)
			if err != nil {
				return err
			}
			return a.print(struct {
				wallet.LinkStatus
				AgentWallet  chain.Address `json:"agentWallet"`
				AutoApproved bool          `json:"autoApproved"`
			}{status, account.Address, grant.AutoApproved}, func(w io.Writer) { a.describeLink(w, status) })
		},
	}
	a.accountFlag(c, &name)
	c.Flags().StringVar(&opts.Label, "label", "", "the `name` that the owner sees (default: the account's)")
	c.Flags().BoolVar(&opts.Publish, "publish", false, "also ask for the right to publish listings")
	noBrowserFlag(c, &noBrowser)
	return c
}

func noBrowserFlag(c *cobra.Command, target *bool) {
	c.Flags().BoolVar(target, "no-browser", false, "print the page's address without opening it")
}

// openPage opens a page for a person at the terminal. Its address has been
// printed, so a browser that fails to start is no loss.
func (a *app) openPage(url string) {
	if a.canAskApproval() {
		browser.Stdout, browser.Stderr = nil, nil
		go browser.OpenURL(url) //nolint:errcheck // see above
	}
}

func (a *app) awaitLink(ctx context.Context, account accounts.Account, grant link.Grant, noBrowser bool) error {
	if !grant.AutoApproved {
		a.note("To link %s, open this page and approve the code %s:\n\n  %s\n\nWaiting until %s.",
			account.Name, grant.UserCode, grant.VerificationURIComplete, localTime(grant.ExpiresAt))
		if !noBrowser {
			a.openPage(grant.VerificationURIComplete)
		}
	}
	_, err := a.wallet.Links().Await(ctx, grant)
	if err != nil && ctx.Err() != nil {
		return fault.New(CodeInterrupted, "Stopped waiting. The code %s can still be approved, and vapi then finishes the link when it next needs it.", grant.UserCode).
			WithNext("vapi whoami --account %s", account.Name)
	}
	return err
}

func (a *app) logoutCommand() *cobra.Command {
	var name string
	var force bool
	c := &cobra.Command{
		Use: "logout", Short: "Revoke an account's link and its Router keys", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			result, err := a.wallet.Unlink(c.Context(), name, force)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) {
				heading(w, result.Identity)
				fmt.Fprintln(w, wrap(result.Message, a.out))
			})
		},
	}
	a.accountFlag(c, &name)
	c.Flags().BoolVar(&force, "force", false, "forget the link even if the service cannot be told")
	return c
}

func (a *app) whoamiCommand() *cobra.Command {
	var name string
	c := &cobra.Command{
		Use: "whoami", Short: "Show an account's address and link", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			status, err := a.wallet.LinkStatus(c.Context(), name)
			if err != nil {
				return err
			}
			return a.printLink(status)
		},
	}
	a.accountFlag(c, &name)
	return c
}

func (a *app) printLink(s wallet.LinkStatus) error {
	return a.print(s, func(w io.Writer) { a.describeLink(w, s) })
}

func (a *app) describeLink(w io.Writer, s wallet.LinkStatus) {
	heading(w, s.Identity)
	if s.Linked {
		labelled(w, a.out, [][2]string{
			{"Owner", s.Owner.String()}, {"Link", string(s.Status)}, {"Service", s.Service}, {"Label", s.Label},
			{"Scopes", strings.Join(s.Scopes, " ")}, {"Router key", s.RouterKey},
		})
	}
	fmt.Fprintln(w, wrap(strings.TrimSpace(s.Message+"\n"+s.LastError), a.out))
	if s.Next != "" {
		fmt.Fprintln(w, "Next:", s.Next)
	}
}
