package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

// CodeNotConfirmed is a person's no when asked to confirm an owner or a removal.
const CodeNotConfirmed fault.Code = "not_confirmed"

func (a *app) ownerCommand() *cobra.Command {
	c := a.whoamiCommand()
	c.Use, c.Short = "owner", "Show or confirm the owner that an account is linked to"
	c.Args, c.SuggestionsMinimumDistance = noSubcommand, 2
	c.AddCommand(a.confirmOwnerCommand())
	return c
}

func (a *app) confirmOwnerCommand() *cobra.Command {
	var name string
	c := &cobra.Command{
		Use:   "confirm [address]",
		Short: "Say that the linked owner is you",
		Long: `Whoever approves a link's code becomes its owner, so an owner gets no money
outside the caps until a person confirms it. This shows the owner's address and
asks. With no terminal, give the address that you expect.`,
		Args: argRange(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			account, err := a.wallet.Account(name)
			if err != nil {
				return err
			}
			linked, err := a.wallet.Links().Link(c.Context(), account.Address)
			if err != nil {
				return err
			}
			err = a.admin.ConfirmOwner(account, func() (chain.Address, error) {
				switch {
				case len(args) > 0:
					return chain.ParseAddress(args[0])
				case a.inTerminal:
					return linked.Owner, a.askOwner(account, linked.Owner)
				}
				return chain.Address{}, fault.Usage(CodeUsage, "The owner of %s is %s. With no terminal to ask at, give your own address to confirm it.", account.Name, linked.Owner).
					WithNext("vapi owner confirm <your address> --account %s", account.Name)
			})
			if err != nil {
				return err
			}
			status, err := a.wallet.LinkStatus(c.Context(), account.Name)
			if err != nil {
				return err
			}
			return a.printLink(status)
		},
	}
	a.accountFlag(c, &name)
	return c
}

func (a *app) askOwner(account accounts.Account, owner chain.Address) error {
	yes, err := a.confirm(fmt.Sprintf("The owner of %s is\n\n  %s\n\nA confirmed owner can be sent all of this account's money, whatever its caps.\nIs this address yours?", account.Name, owner))
	if err == nil && !yes {
		return fault.New(CodeNotConfirmed, "The owner was not confirmed. If it is not yours, log out to remove the link.").WithNext("vapi logout --account %s", account.Name)
	}
	return err
}

// offerConfirmation asks a person at the terminal about a new link's owner. The
// link stands whatever they answer.
func (a *app) offerConfirmation(account accounts.Account) (wallet.LinkStatus, error) {
	status, err := a.wallet.StoredLink(account)
	if err != nil || !status.Linked || status.OwnerConfirmed || !a.canAskApproval() {
		return status, err
	}
	if err = a.askOwner(account, status.Owner); err == nil {
		err = a.admin.ConfirmOwner(account, func() (chain.Address, error) { return status.Owner, nil })
	}
	if err != nil {
		a.note("%s", err)
	}
	return a.wallet.StoredLink(account)
}
