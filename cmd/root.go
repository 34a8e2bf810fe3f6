package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/version"
)

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := a.homeCommand()
	root.Use, root.Short = "vapi", "A wallet for AI agents that pays x402 APIs under limits that hold"
	root.Args, root.SilenceErrors, root.SilenceUsage = noSubcommand, true, true
	root.SuggestionsMinimumDistance = 2
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetGlobalNormalizationFunc(otherSpellings)
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value, for errors too")

	for _, group := range []struct {
		title    string
		commands [][]*cobra.Command
	}{
		{"Pay for APIs:", [][]*cobra.Command{{a.payCommand()}, a.discoveryCommands(), a.receiptCommands()}},
		{"Accounts and money:", [][]*cobra.Command{{a.accountsCommand()}, a.fundsCommands(), a.transferCommands()}},
		{"Agents:", [][]*cobra.Command{a.mcpCommands(), a.gatewayCommands(), a.apiCommands(), a.swarmCommands(), a.runCommands()}},
		{"Models and the hosted service:", [][]*cobra.Command{a.routerCommands(), a.linkCommands()}},
		{"Keys and settings:", [][]*cobra.Command{{a.initCommand(), a.vaultCommand()}, a.keyCommands(), {a.configCommand()}, a.healthCommands()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, commands := range group.commands {
			for _, command := range commands {
				command.GroupID = group.title
				root.AddCommand(command)
			}
		}
	}
	root.AddCommand(&cobra.Command{Use: "version", Short: "Print vapi's version", Args: noArgs, RunE: a.printVersion})
	a.addVersionFlag(root)
	a.addJSONHelp(root)
	return root
}

func (a *app) printVersion(*cobra.Command, []string) error {
	return a.print(map[string]string{"command": "version", "version": version.String()}, func(w io.Writer) {
		fmt.Fprintln(w, "vapi", version.String())
	})
}

// addVersionFlag is in place of cobra's own, which knows nothing of --json.
func (a *app) addVersionFlag(root *cobra.Command) {
	asked, run := root.Flags().BoolP("version", "v", false, "print vapi's version"), root.RunE
	root.RunE = func(c *cobra.Command, args []string) error {
		if *asked {
			return a.printVersion(c, args)
		}
		return run(c, args)
	}
}

func (a *app) addJSONHelp(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(c *cobra.Command, args []string) {
		if !a.json {
			help(c, args)
			return
		}
		var text strings.Builder
		c.SetOut(&text)
		help(c, args)
		_ = a.printJSON(map[string]string{"command": "help", "help": text.String()}) // cobra takes no error here
	})
}

// parent returns a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: noSubcommand, SuggestionsMinimumDistance: 2,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	c.AddCommand(children...)
	return c
}
