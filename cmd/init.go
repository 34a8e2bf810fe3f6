package cmd

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin"
)

const custodyWarning = "Only the recovery phrase brings this wallet back. Nobody else has it, and anyone who gets it can spend the money."

func (a *app) initCommand() *cobra.Command {
	var networks []string
	c := &cobra.Command{
		Use:   "init",
		Short: "Create the wallet and its first account",
		Long: `Create a recovery phrase, an encrypted vault and the account "main".

The vault's key goes in the OS keyring. With no keyring, or if
VAPI_VAULT_PASSWORD is set, a password protects it instead.`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			for i, name := range networks {
				network, ok := chain.Known().Find(strings.TrimSpace(name))
				if !ok {
					return usage(c, "--networks takes these: %s.", strings.Join(chain.Known().Names(), ", "))
				}
				networks[i] = network.Name
			}
			created, err := a.admin.Init()
			if err != nil {
				return err
			}
			for _, name := range networks {
				if err := a.admin.Set("networks."+name+".enabled", "true"); err != nil {
					return err
				}
			}
			return a.printCreation(created)
		},
	}
	c.Flags().StringSliceVar(&networks, "networks", nil, "also switch on the networks with these `names`")
	noLinkFlag(c)
	return c
}

// noLinkFlag accepts the flag with which the TypeScript client's scripts ask
// for what is always so here: only `vapi login` and `vapi setup` link.
func noLinkFlag(c *cobra.Command) {
	c.Flags().Bool("no-link", false, "")
	_ = c.Flags().MarkHidden("no-link") // fails only for a flag that does not exist
}

func (a *app) printCreation(created admin.Creation) error {
	id, keys := wallet.IdentityOf(created.Account), filepath.Join(a.wallet.Home(), "keys.json")
	if !created.Created {
		message := "This home already has a wallet. Nothing was changed."
		return a.say(struct {
			wallet.Identity
			Default string `json:"default"`
			Vault   string `json:"vault"`
			Message string `json:"message"`
		}{id, id.Wallet, keys, message}, message)
	}

	policy := created.Account.Policy
	message := fmt.Sprintf("Created the wallet. It may spend %s a call and %s a day.", policy.PerCall, policy.PerDay)
	steps := []string{"vapi backup", "vapi fund", "vapi pay <url>"}
	if status, err := a.wallet.Vault().Status(); err == nil && !status.Unlocked {
		steps = []string{"vapi backup", "vapi fund", "vapi vault unlock", "vapi pay <url>"}
	}
	return a.print(struct {
		wallet.Identity
		Config         string   `json:"config"`
		Vault          string   `json:"vault"`
		Custody        string   `json:"custody"`
		Warning        string   `json:"warning"`
		RecoveryPhrase string   `json:"recoveryPhrase"`
		Message        string   `json:"message"`
		NextSteps      []string `json:"nextSteps"`
	}{id, config.Path(a.wallet.Home()), keys, "self", custodyWarning, "hidden", message, steps}, func(w io.Writer) {
		heading(w, id)
		fmt.Fprintf(w, "%s\n\n%s\n", message, wrap(custodyWarning, a.out))
		if created.Phrase != nil {
			fmt.Fprint(w, "Write it down:\n\n")
			for i, word := range created.Phrase.Words() {
				fmt.Fprintf(w, "  %2d. %s\n", i+1, word)
			}
			steps = steps[1:]
		}
		fmt.Fprintf(w, "\nNext:\n  %s\n", strings.Join(steps, "\n  "))
	})
}
