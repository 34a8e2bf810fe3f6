package cmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

const importWarning = "The recovery phrase does not bring this account back. Keep its key, or run `vapi backup --file <path>`."

func (a *app) importAccountCommand() *cobra.Command {
	var in admin.Import
	var keystore, keyFile string
	c := &cobra.Command{
		Use:   "import <name>",
		Short: "Add an account from a private key or a keystore",
		Long: `Add an account from a private key, which is typed at a prompt, piped in or read
from a file. --keystore takes an Ethereum V3 keystore or one of the TypeScript
client's. Its password is typed, or is in VAPI_KEYSTORE_PASSWORD or
VAPI_KEYSTORE_PASSWORD_FILE.`,
		Args: cobra.MatchAll(noSecretArgs(1), exactArgs(1)),
		RunE: func(c *cobra.Command, args []string) error {
			if keystore != "" && keyFile != "" {
				return usage(c, "Give --keystore or --key-file, not both.")
			}
			in.Name = args[0]
			account, err := a.admin.ImportKey(in, func() (secrets.PrivateKey, error) {
				if keystore != "" {
					return a.admin.OpenKeystore(keystore)
				}
				return a.readKey(keyFile)
			})
			if err != nil {
				return err
			}
			return a.printImport(account, map[string]any{"account": account.Name, "address": account.Address, "imported": true, "warning": importWarning})
		},
	}
	c.Flags().StringVar(&keystore, "keystore", "", "read the keystore at this `path`")
	c.Flags().StringVar(&keyFile, "key-file", "", "read 64 hex digits from the file at this `path`")
	c.Flags().StringVar(&in.Label, "label", "", "a `note` to show beside the name")
	return c
}

func (a *app) importCommand() *cobra.Command {
	var in admin.Import
	var phrase, key, replace bool
	var networks []string
	c := &cobra.Command{
		Use:   "import",
		Short: "Add an account from a phrase or a private key",
		Long: `Add an account from a phrase or a private key, typed at a prompt or piped in.

In a home with no wallet, the phrase becomes the wallet's. Otherwise only its
first key is imported, under the name that --account gives.`,
		Args: noSecretArgs(0),
		RunE: func(c *cobra.Command, _ []string) error {
			networks, err := networkNames(c, networks)
			var account accounts.Account
			switch {
			case err != nil:
			case phrase == key:
				err = usage(c, "Give one of --phrase and --key.")
			case replace:
				err = usage(c, "No key is ever replaced. Free the name with `vapi accounts rename`, then import.")
			case phrase:
				account, err = a.admin.ImportPhrase(in, a.readPhrase)
			default:
				account, err = a.admin.ImportKey(in, func() (secrets.PrivateKey, error) { return a.readKey("") })
			}
			if err == nil {
				err = a.admin.EnableNetworks(networks)
			}
			if err != nil {
				return err
			}
			return a.printImport(account, struct {
				wallet.Identity
				Vault   string `json:"vault"`
				Message string `json:"message"`
			}{wallet.IdentityOf(account), a.vaultFile(), describeImport(account)})
		},
	}
	c.Flags().BoolVar(&phrase, "phrase", false, "import a recovery phrase")
	c.Flags().BoolVar(&key, "key", false, "import a private key")
	c.Flags().StringVar(&in.Name, "account", "", "the new account's `name`")
	networksFlag(c, &networks)
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && bad.GetFlag().Value.Type() == "bool" {
			return secretInArguments(c) // --key=0x…, which the parser's own error repeats
		}
		return flagError(c, err)
	})
	for _, name := range []string{"replace", "force"} { // the TypeScript client's, known so as to be explained
		c.Flags().BoolVar(&replace, name, false, "")
		_ = c.Flags().MarkHidden(name) // fails only for a flag that does not exist
	}
	return c
}

func (a *app) printImport(account accounts.Account, result any) error {
	return a.print(result, func(w io.Writer) {
		heading(w, wallet.IdentityOf(account))
		fmt.Fprintln(w, wrap(describeImport(account), a.out))
	})
}

func describeImport(account accounts.Account) string {
	message := fmt.Sprintf("Imported. It may spend %s a call and %s a day.", account.PerCall, account.PerDay)
	if account.Imported {
		message += " " + importWarning
	}
	return message
}
