package cmd

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/wallet/admin"
)

func (a *app) restoreCommand() *cobra.Command {
	var count int
	var file string
	c := &cobra.Command{
		Use:   "restore",
		Short: "Bring a wallet back from its phrase or a backup file",
		Long: `Bring a wallet back, in a home that has no vault.

The phrase is typed or pasted at a prompt, or piped in. Its accounts are found
by their USDC, up to five empty addresses in a row.

A backup file's password is typed, or is in VAPI_BACKUP_PASSWORD or
VAPI_BACKUP_PASSWORD_FILE; with no terminal, VAPI_VAULT_PASSWORD does too.`,
		Args: noSecretArgs(0),
		RunE: func(c *cobra.Command, _ []string) (err error) {
			var restored admin.Recovery
			switch counted := c.Flags().Changed("accounts"); {
			case counted && file != "":
				return usage(c, "A backup file has its own accounts, so --accounts does not go with --file.")
			case counted && (count < 1 || count > admin.MaxRestored):
				return usage(c, "--accounts takes a number from 1 to %d.", admin.MaxRestored)
			case file != "":
				restored, err = a.admin.RestoreFile(c.Context(), file)
			default:
				restored, err = a.admin.RestorePhrase(c.Context(), count, a.readPhrase)
			}
			if err != nil {
				return err
			}
			return a.printRecovery(restored, "Restored the wallet.", map[string]any{"command": "restore", "vault": "restored"})
		},
	}
	c.Flags().IntVar(&count, "accounts", 0, "restore the first `n` accounts, with no network call")
	c.Flags().StringVar(&file, "file", "", "restore the backup at this `path`")
	return c
}

func (a *app) migrateCommand() *cobra.Command {
	var from string
	c := &cobra.Command{
		Use:   "migrate",
		Short: "Bring over the TypeScript client's wallet",
		Long: `Copy the TypeScript client's keys, accounts, limits, spending, receipts and
settings into this wallet. The client's files stay as they are.`,
		Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			m, err := a.admin.Migrate(cmp.Or(from, a.wallet.Home()))
			if err != nil {
				return err
			}
			message := "This home already has those accounts. Nothing was changed."
			if m.Done {
				message = fmt.Sprintf("Brought the wallet over. Receipts added: %d. Lines that stay behind, with no signed EVM payment: %d.", m.Receipts, m.Left)
			}
			return a.printRecovery(m.Recovery, message,
				map[string]any{"command": "migrate", "migrated": m.Done, "receipts": m.Receipts, "receiptsLeft": m.Left})
		},
	}
	c.Flags().StringVar(&from, "from", "", "the client's home, if it is another `folder`")
	return c
}

func (a *app) printRecovery(r admin.Recovery, message string, result map[string]any) error {
	names, rows := []string{}, [][]string{{"ACCOUNT", "ADDRESS"}}
	for _, account := range r.Accounts {
		names, rows = append(names, account.Name), append(rows, []string{account.Name, account.Address.String()})
	}
	result["accounts"], result["message"], result["notes"] = names, message, append([]string{}, r.Notes...)
	return a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "%s\n\n", wrap(message, a.out))
		table(w, rows...)
		for _, note := range r.Notes {
			fmt.Fprintf(w, "\n%s\n", wrap(note, a.out))
		}
	})
}
