package cmd

import (
	"fmt"
	"io"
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
			networks, err := networkNames(c, networks)
			if err != nil {
				return err
			}
			created, err := a.admin.Init(networks...)
			if err != nil {
				return err
			}
			return a.printCreation(created)
		},
	}
	networksFlag(c, &networks)
	noLinkFlag(c)
	return c
}

func networksFlag(c *cobra.Command, target *[]string) {
	c.Flags().StringSliceVar(target, "networks", nil, "also switch on the networks with these `names`")
}

func networkNames(c *cobra.Command, typed []string) (names []string, _ error) {
	for _, name := range typed {
		network, ok := chain.Known().Find(strings.TrimSpace(name))
		if !ok {
			return nil, usage(c, "--networks takes these: %s.", strings.Join(chain.Known().Names(), ", "))
		}
		names = append(names, network.Name)
	}
	return names, nil
}

// noLinkFlag accepts the flag with which the TypeScript client's scripts ask
// for what is always so here: only `vapi login` and `vapi setup` link.
func noLinkFlag(c *cobra.Command) {
	c.Flags().Bool("no-link", false, "")
	_ = c.Flags().MarkHidden("no-link") // fails only for a flag that does not exist
}

func (a *app) printCreation(created admin.Creation) error {
	id, keys := wallet.IdentityOf(created.Account), a.vaultFile()
	if !created.Created {
		message := "This home already has a wallet, which was left as it is."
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
	deposits, err := a.wallet.Deposits(id.Address)
	if err != nil {
		a.note("The settings cannot be used: %v", err) // no reason to hold back the phrase
	}
	return a.print(struct {
		wallet.Identity
		Accounts       []wallet.NetAccount `json:"accounts"`
		Config         string              `json:"config"`
		Vault          string              `json:"vault"`
		Custody        string              `json:"custody"`
		Warning        string              `json:"warning"`
		RecoveryPhrase string              `json:"recoveryPhrase"`
		Message        string              `json:"message"`
		NextSteps      []string            `json:"nextSteps"`
	}{id, deposits, config.Path(a.wallet.Home()), keys, "self", custodyWarning, "hidden", message, steps}, func(w io.Writer) {
		heading(w, id)
		fmt.Fprintf(w, "%s\n\n%s\n", message, wrap(custodyWarning, a.out))
		if created.Phrase != nil {
			fmt.Fprint(w, "Write it down:\n\n")
			listWords(w, *created.Phrase)
			steps = steps[1:]
		}
		fmt.Fprintf(w, "\nNext:\n  %s\n", strings.Join(steps, "\n  "))
	})
}
