package cmd

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

func (a *app) keyCommands() []*cobra.Command {
	return []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.importCommand(), a.exportKeyCommand(), a.migrateCommand()}
}

func (a *app) accountKeyCommands() []*cobra.Command {
	return []*cobra.Command{a.importAccountCommand()}
}

func (a *app) backupCommand() *cobra.Command {
	var name, file string
	var force bool
	c := &cobra.Command{
		Use:   "backup",
		Short: "Show the recovery phrase, or save the whole wallet in a file",
		Long: `Show the recovery phrase, to a person at a terminal.

The phrase does not bring back imported keys, names, limits, swarms or receipts.
--file saves all of that too, encrypted under a password that you type or that
is in VAPI_BACKUP_PASSWORD or VAPI_BACKUP_PASSWORD_FILE. With no terminal and
neither variable, it is the vault's password.`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case file == "" && force:
				return usage(c, "--force goes with --file.")
			case file == "":
				return a.showPhrase(name)
			case name != "" || file == "-":
				return usage(c, "--file takes the path of a file, and saves every account.")
			}
			return a.writeBackup(file, force)
		},
	}
	a.accountFlag(c, &name)
	c.Flags().StringVar(&file, "file", "", "write an encrypted backup to this `path`")
	c.Flags().BoolVar(&force, "force", false, "replace this wallet's earlier backup at that path")
	return c
}

func (a *app) showPhrase(name string) error {
	account, err := a.wallet.Account(name)
	if err != nil {
		return err
	}
	phrase, err := a.admin.RevealPhrase(account, a.ask)
	if err != nil {
		return err
	}
	id := wallet.IdentityOf(account)
	return a.print(struct {
		wallet.Identity
		RecoveryPhrase string `json:"recoveryPhrase"`
	}{id, phrase.Reveal()}, func(w io.Writer) {
		heading(w, id)
		listWords(w, phrase)
		fmt.Fprintln(w, wrap("The phrase does not bring back imported keys, names, limits or receipts; `vapi backup --file <path>` saves them all.", a.out))
	})
}

func listWords(w io.Writer, phrase secrets.Phrase) {
	for i, word := range phrase.Words() {
		fmt.Fprintf(w, "  %2d. %s\n", i+1, word)
	}
}

func (a *app) writeBackup(path string, replace bool) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	size, err := a.admin.Backup(path, replace)
	if err != nil {
		return err
	}
	return a.say(map[string]any{"command": "backup", "file": path, "bytes": size, "verified": true},
		"Saved the whole wallet in "+path+" and read it back. Keep the file on another machine, and its password apart from it.")
}

func (a *app) exportKeyCommand() *cobra.Command {
	var name, network string
	c := &cobra.Command{
		Use: "export-key", Short: "Show an account's private key", Args: noArgs,
		Long: "Show an account's private key, to a person at a terminal.",
		RunE: func(c *cobra.Command, _ []string) error {
			cfg, err := a.wallet.Settings()
			if err != nil {
				return err
			}
			networks, err := chain.All(cfg)
			if err != nil {
				return err
			}
			on, ok := networks.Find(network)
			if !ok {
				return usage(c, "--network takes an EVM network, such as base.")
			}
			account, err := a.wallet.Account(name)
			if err != nil {
				return err
			}
			key, err := a.admin.RevealKey(account, a.ask)
			if err != nil {
				return err
			}
			id := wallet.IdentityOf(account)
			return a.print(struct {
				wallet.Identity
				Network    string `json:"network"`
				PrivateKey string `json:"privateKey"`
			}{id, on.CAIP2(), key.Reveal()}, func(w io.Writer) {
				heading(w, id)
				fmt.Fprintln(w, key.Reveal())
			})
		},
	}
	a.accountFlag(c, &name)
	c.Flags().StringVar(&network, "network", "base", "the `network` to name in the result")
	return c
}
