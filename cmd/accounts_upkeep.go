package cmd

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/wallet"
)

func (a *app) accountUpkeepCommands() []*cobra.Command {
	return []*cobra.Command{
		a.allowCommand(),
		a.pausingCommand("pause", "Stop an account from paying", true),
		a.pausingCommand("resume", "Let a paused account pay again", false),
		a.labelAccountCommand(), a.renameAccountCommand(), a.removeAccountCommand(), a.restoreAccountCommand(),
	}
}

// onAccount makes c a command whose first argument is an account. Run gets
// that account and the other arguments.
func (a *app) onAccount(c *cobra.Command, run func(accounts.Account, []string) error) *cobra.Command {
	c.ValidArgsFunction = a.completeFirstAccount
	c.RunE = func(_ *cobra.Command, args []string) error {
		account, err := a.wallet.Account(optional(args, 0))
		if err != nil {
			return err
		}
		return run(account, args[min(len(args), 1):])
	}
	return c
}

// printAccountChange prints what was done to an account. Fields go in the JSON
// form, beside the account and the message.
func (a *app) printAccountChange(account accounts.Account, message string, fields map[string]any) error {
	fields["wallet"], fields["address"], fields["message"] = account.Name, account.Address, message
	return a.print(fields, func(w io.Writer) {
		heading(w, wallet.IdentityOf(account))
		fmt.Fprintln(w, wrap(message, a.out))
	})
}

func (a *app) labelAccountCommand() *cobra.Command {
	c := &cobra.Command{Use: "label <name> [text]", Short: "Set the note beside an account's name", Args: argRange(1, 2)}
	erase := c.Flags().Bool("clear", false, "remove the label")
	return a.onAccount(c, func(account accounts.Account, text []string) error {
		if *erase == (len(text) > 0) {
			return usage(c, "Give a label or --clear.")
		}
		account, err := a.admin.Label(account, optional(text, 0))
		if err != nil {
			return err
		}
		message := "Label: " + account.Label
		if account.Label == "" {
			message = "It has no label."
		}
		return a.printAccountChange(account, message, map[string]any{"label": account.Label})
	})
}

func (a *app) renameAccountCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "rename <old> <new>", Short: "Give an account another name", Args: exactArgs(2),
		Long: `Give an account another name. Its address, limits, receipts and today's spending
stay. Agents are confined to accounts by name, so this takes a person.`,
	}
	force := c.Flags().Bool("force", false, "take a name that another account once had")
	return a.onAccount(c, func(old accounts.Account, args []string) error {
		account, err := a.admin.Rename(old, args[0], *force)
		if err != nil {
			return err
		}
		message := fmt.Sprintf("Renamed %s to %s. Use the new name wherever --account or VAPI_WALLET gives the old one.", old.Name, account.Name)
		return a.printAccountChange(account, message, map[string]any{"previous": old.Name, "vault": a.vaultFile()})
	})
}

func (a *app) removeAccountCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "remove <name>", Aliases: []string{"rm"}, Short: "Move an empty account to the trash", Args: exactArgs(1),
		Long: `Move an account to the trash. Its key and receipts are kept. Even with --force,
this refuses the default account, one with an open payment, and one that holds
USDC or whose balance cannot be read on any enabled network.`,
	}
	force := c.Flags().Bool("force", false, "do not ask for the name to be typed")
	return a.onAccount(c, func(account accounts.Account, _ []string) error {
		account, err := a.admin.Remove(c.Context(), account, func() error {
			if *force {
				return nil
			}
			return a.confirmRemoval(account)
		})
		if err != nil {
			return err
		}
		return a.printAccountChange(account, fmt.Sprintf("Moved to the trash. `vapi accounts restore %s` brings it back.", account.Name),
			map[string]any{"account": account.Name, "removedAt": clock.ISO(account.RemovedAt), "trash": filepath.Join(a.wallet.Home(), store.FileName)})
	})
}

func (a *app) confirmRemoval(account accounts.Account) error {
	if !a.inTerminal {
		return fault.New(CodeNotConfirmed, "There is no terminal to confirm in. Nothing was removed.").WithNext("vapi accounts remove %s --force", account.Name)
	}
	typed, err := a.ask(fmt.Sprintf("Type %s to remove it: ", account.Name))
	if err == nil && !strings.EqualFold(typed, account.Name) {
		err = fault.New(CodeNotConfirmed, "That is not the account's name. Nothing was removed.")
	}
	return err
}

func (a *app) restoreAccountCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore [name]", Short: "Bring back a removed account, or list the trash", Args: argRange(0, 1),
		ValidArgsFunction: a.completeRemoved,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listTrash()
			}
			account, err := a.admin.RestoreAccount(args[0])
			if err != nil {
				return err
			}
			message := fmt.Sprintf("Restored, with its caps of %s a call and %s a day.", account.PerCall, account.PerDay)
			return a.printAccountChange(account, message, map[string]any{"vault": a.vaultFile(), "spendCaps": spendCapsOf(account.Policy)})
		},
	}
}

type removedAccount struct {
	wallet.Identity
	RemovedAt string `json:"removedAt"`
}

func (a *app) trash() ([]removedAccount, error) {
	return store.Read(a.wallet.DB(), func(tx *store.Tx) ([]removedAccount, error) {
		list := []removedAccount{}
		for _, account := range accounts.Trash(tx) {
			list = append(list, removedAccount{wallet.IdentityOf(account), clock.ISO(account.RemovedAt)})
		}
		return list, nil
	})
}

func (a *app) listTrash() error {
	list, err := a.trash()
	if err != nil {
		return err
	}
	if len(list) == 0 {
		return a.say(list, "The trash is empty.")
	}
	return a.print(list, func(w io.Writer) {
		rows := [][]string{{"REMOVED ACCOUNT", "ADDRESS"}}
		for _, account := range list {
			rows = append(rows, []string{account.Wallet, account.Address.String()})
		}
		table(w, rows...)
	})
}

func (a *app) completeRemoved(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		list, _ := a.trash() // a shell has nowhere to show an error
		for _, account := range list {
			names = append(names, account.Wallet)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) vaultFile() string { return filepath.Join(a.wallet.Home(), "keys.json") }
