package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

func (a *app) routerKeyCommand() *cobra.Command {
	var name string
	var set, unset, rotate bool
	c := &cobra.Command{
		Use:   "key",
		Short: "Show the account's Router key, or store one for routerUrl",
		Long: `Show the key that spends a linked account's Compute, to a person at a terminal.

--set stores an API key for the server at routerUrl instead, read from a prompt
or a pipe. It is sent only to that origin, and is never shown again.`,
		Args: noSecretArgs(0),
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case (set && unset) || ((set || unset) && (rotate || name != "")):
				return usage(c, "--set and --clear each go alone: the key for routerUrl is every account's.")
			case set || unset:
				return a.changeServerKey(set)
			case rotate:
				return a.rotateRouterKey(c, name)
			case a.json:
				return usage(c, "A Router key is never printed as JSON.")
			}
			return a.showRouterKey(c, name)
		},
	}
	a.accountFlag(c, &name)
	c.Flags().BoolVar(&set, "set", false, "store a key for the server at routerUrl")
	c.Flags().BoolVar(&unset, "clear", false, "delete that key")
	c.Flags().BoolVar(&rotate, "rotate", false, "fetch the key again, once it has been revoked")
	return c
}

func (a *app) showRouterKey(c *cobra.Command, name string) error {
	account, err := a.wallet.Account(name)
	if err != nil {
		return err
	}
	if err := a.router().EnsureKey(c.Context(), router.Source{Account: account.Address.String()}); err != nil {
		return err
	}
	key, baseURL, err := a.admin.RevealRouterKey(c.Context(), account, a.ask)
	if err != nil {
		return err
	}
	a.note("For an OpenAI client whose base URL is %s/v1:", baseURL)
	return a.print(nil, func(w io.Writer) { fmt.Fprintln(w, key) })
}

func (a *app) rotateRouterKey(c *cobra.Command, name string) error {
	account, err := a.wallet.Account(name)
	if err != nil {
		return err
	}
	if err := a.router().RotateKey(c.Context(), router.Source{Account: account.Address.String()}); err != nil {
		return err
	}
	return a.say(struct {
		wallet.Identity
		Rotated bool `json:"rotated"`
	}{wallet.IdentityOf(account), true}, account.Name+" has a new Router key.")
}

func (a *app) changeServerKey(set bool) error {
	cfg, err := a.wallet.Settings()
	if err != nil {
		return err
	}
	if cfg.RouterURL == "" {
		return fault.New(CodeNoServer, "A stored key is for the server at routerUrl, which is not set.").WithNext("vapi config set routerUrl <url>")
	}
	name, origin, err := router.OwnKey(cfg.RouterURL)
	if err != nil {
		return err
	}
	message := "No key is stored for " + origin + "."
	if set {
		message = "Stored the key. It is sent only to " + origin + "."
		err = a.admin.StoreServerKey(name, origin, func() (string, error) {
			if a.inTerminal {
				return a.pasted("API key for "+origin+" (hidden):", func(string) bool { return true })
			}
			return secrets.ReadText(a.in)
		})
	} else {
		err = a.admin.ClearServerKey(name, origin)
	}
	if err != nil {
		return err
	}
	return a.say(map[string]any{"origin": origin, "stored": set}, message)
}

// CodeNoServer is a key for routerUrl while that is not set.
const CodeNoServer fault.Code = "no_router_url"
