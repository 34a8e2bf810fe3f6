package cmd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

func (a *app) accountsCommand() *cobra.Command {
	c := a.listAccountsCommand()
	c.Use, c.Short, c.Aliases = "accounts", "List, add and limit accounts", []string{"wallet"}
	c.Args, c.SuggestionsMinimumDistance = noSubcommand, 2
	c.AddCommand(a.listAccountsCommand(), a.addAccountCommand(), a.useAccountCommand(), a.capsCommand())
	c.AddCommand(a.accountUpkeepCommands()...)
	c.AddCommand(a.accountKeyCommands()...)
	c.AddCommand(a.accountTransferCommands()...)
	return c
}

func (a *app) listAccountsCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use: "list", Short: "List the accounts", Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			list, err := a.wallet.Accounts(c.Context())
			if err != nil {
				return err
			}
			describe := func(w io.Writer) {
				a.describeAccounts(w, list)
				a.describeLinks(w, list)
			}
			if all {
				return a.printWithSiblings(c.Context(), list, describe)
			}
			return a.print(list, describe)
		},
	}
	c.Flags().BoolVar(&all, "all", false, "also list the owner's agents on other devices")
	return c
}

func (a *app) describeAccounts(w io.Writer, list []wallet.AccountStatus) {
	if len(list) == 0 {
		fmt.Fprintln(w, "There is no account yet; `vapi init` makes one.")
		return
	}
	rows := [][]string{{"ACCOUNT", "ADDRESS", "USDC", "LEFT TODAY"}}
	for _, account := range list {
		name := markDefault(account)
		if account.Label != "" {
			name += " (" + account.Label + ")"
		}
		rows = append(rows, []string{name, account.Address.String(), holdings(account), roomToday(account)})
	}
	if fitTable(w, a.out, rows) {
		return
	}
	for i, row := range rows[1:] {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, wrap(row[0], a.out))
		fmt.Fprintf(w, "  %s\n  USDC: %s  Left today: %s\n", row[1], row[2], row[3])
	}
}

func markDefault(account wallet.AccountStatus) string {
	if account.Default {
		return account.Name + "*"
	}
	return account.Name
}

// holdings is the balance on all networks, with "?" for what was not read.
func holdings(account wallet.AccountStatus) string {
	if account.TotalUSDC == "" && account.USDC != "" {
		return account.USDC + "+?"
	}
	return cmp.Or(account.TotalUSDC, "?")
}

func roomToday(account wallet.AccountStatus) string {
	if account.Paused {
		return "paused"
	}
	return account.RoomTodayUSD
}

func (a *app) addAccountCommand() *cobra.Command {
	var n wallet.NewAccount
	c := &cobra.Command{
		Use: "add <name>", Aliases: []string{"create"}, Short: "Derive another account from the phrase", Args: exactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			n.Name = args[0]
			if admin.AgentMarker() != "" {
				maker, err := a.wallet.Account("")
				if err != nil {
					return err
				}
				n.Maker = &maker
			}
			account, err := a.wallet.AddAccount(n)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"account": account.Name, "address": account.Address, "caps": wallet.CapsOf(account.Policy), "linked": false},
				func(w io.Writer) {
					heading(w, wallet.IdentityOf(account))
					fmt.Fprintf(w, "Added. It may spend %s a call and %s a day.\n", account.PerCall, account.PerDay)
				})
		},
	}
	c.Flags().StringVar(&n.Label, "label", "", "a `note` to show beside the name")
	noLinkFlag(c)
	return c
}

func (a *app) useAccountCommand() *cobra.Command {
	return &cobra.Command{
		Use: "use <name>", Short: "Make an account the default", Args: exactArgs(1), ValidArgsFunction: a.completeFirstAccount,
		RunE: func(_ *cobra.Command, args []string) error {
			account, err := a.admin.Use(args[0])
			if err != nil {
				return err
			}
			id, message := wallet.IdentityOf(account), account.Name+" is now the default account."
			return a.print(struct {
				wallet.Identity
				Default string `json:"default"`
				Message string `json:"message"`
			}{id, account.Name, message}, func(w io.Writer) {
				heading(w, id)
				fmt.Fprintln(w, message)
			})
		},
	}
}
