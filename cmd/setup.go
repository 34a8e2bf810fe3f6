package cmd

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/link"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

type setupResult struct {
	wallet.LinkStatus
	Vault   string `json:"vault"`
	Account string `json:"account"`
	// Steps are what this run had to do.
	Steps       []string `json:"steps"`
	CloudBackup string   `json:"cloudBackup"`
}

func (a *app) setupCommand() *cobra.Command {
	var noBrowser bool
	var restore int
	c := &cobra.Command{
		Use:   "setup",
		Short: "Create the wallet and link it, or whichever is missing",
		Args:  noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if c.Flags().Changed("accounts") && (restore < 1 || restore > admin.MaxRestored) {
				return usage(c, "--accounts takes a number from 1 to %d.", admin.MaxRestored)
			}
			return a.setUp(c.Context(), restore, noBrowser)
		},
	}
	c.Flags().IntVar(&restore, "accounts", 0, "with no vault yet, restore `n` accounts from a phrase")
	noBrowserFlag(c, &noBrowser)
	// The TypeScript client's scripts ask for what is always so here.
	c.Flags().Bool("no-cloud-backup", false, "")
	_ = c.Flags().MarkHidden("no-cloud-backup") // fails only for a flag that does not exist
	return c
}

func (a *app) setUp(ctx context.Context, restore int, noBrowser bool) error {
	result := setupResult{Vault: "existing", Steps: []string{}, CloudBackup: "skipped"}
	if !a.wallet.Vault().Exists() {
		result.Vault, result.Steps = "created", append(result.Steps, "vault")
		if restore > 0 {
			if _, err := a.admin.RestorePhrase(ctx, restore, a.readPhrase); err != nil {
				return err
			}
			result.Vault = "restored"
		}
	}
	created, err := a.admin.Init()
	if err != nil {
		return err
	}
	if created.Created {
		result.Steps = append(result.Steps, "account")
		if !a.json { // now, so that the phrase is shown even if linking fails
			if err := a.printCreation(created); err != nil {
				return err
			}
			a.note("")
		}
	}

	account := created.Account
	linkedNow, err := a.ensureLink(ctx, account, noBrowser)
	if err != nil {
		return err
	}
	if linkedNow {
		result.Steps = append(result.Steps, "link")
	}
	if _, err = a.offerConfirmation(account); err != nil {
		return err
	}
	if result.LinkStatus, err = a.wallet.LinkStatus(ctx, account.Name); err != nil {
		return err
	}
	result.Account = account.Name
	return a.print(result, func(w io.Writer) { a.describeLink(w, result.LinkStatus) })
}

// ensureLink links an account, unless it has a link that is not known to be gone.
func (a *app) ensureLink(ctx context.Context, account accounts.Account, noBrowser bool) (linkedNow bool, err error) {
	if _, err := a.wallet.Links().Self(ctx, account.Address); !link.Absent(err) {
		_, err = a.wallet.Links().Link(ctx, account.Address)
		return false, err
	}
	grant, err := a.admin.BeginLink(ctx, account, wallet.LinkOptions{})
	if err != nil {
		return false, err
	}
	return true, a.awaitLink(ctx, account, grant, noBrowser)
}
