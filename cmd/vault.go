package cmd

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/vault"
)

func (a *app) vaultCommand() *cobra.Command {
	return parent("vault", "Unlock, lock and protect the keys",
		a.unlockCommand(),
		&cobra.Command{Use: "lock", Short: "End the session", Args: noArgs, RunE: a.lockVault},
		&cobra.Command{Use: "status", Short: "Say whether the vault is open", Args: noArgs, RunE: a.vaultStatus},
		a.rekeyCommand("protect", "Put the vault under a password", a.admin.Protect,
			"The vault has a password now, and is locked. `vapi vault unlock` starts a session.", newPasswordHelp),
		a.rekeyCommand("unprotect", "Keep the vault's key in the OS keyring", a.admin.Unprotect,
			"The vault has no password now: its key is in the OS keyring, which any process of yours can read.", ""),
		a.rekeyCommand("password", "Change the vault's password", a.admin.ChangePassword,
			"The vault has its new password, and is locked. Update the old one wherever you keep it; earlier backups still take theirs.", newPasswordHelp),
		&cobra.Command{Use: "hold", Hidden: true, Args: noArgs, RunE: func(*cobra.Command, []string) error { return vault.Hold(a.in, a.out) }},
	)
}

const newPasswordHelp = `

The new password is typed, or is in VAPI_NEW_VAULT_PASSWORD or
VAPI_NEW_VAULT_PASSWORD_FILE.`

// rekeyCommand is a command that changes how the vault is protected.
func (a *app) rekeyCommand(use, short string, change func() error, done, help string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Long: short + ", and end any session." + help, Args: noArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := change(); err != nil {
				return err
			}
			return a.say(map[string]any{"command": "vault " + use, "protected": use != "unprotect"}, done)
		},
	}
}

func (a *app) unlockCommand() *cobra.Command {
	var duration time.Duration
	c := &cobra.Command{
		Use:   "unlock",
		Short: "Start a session, in which any process of yours can pay",
		Long: `Start a small background process that signs for any process of this OS user,
as ssh-agent does. It hands out no key, and writes none to disk.`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if duration <= 0 {
				return usage(c, "--for takes a length of time, such as 30m or 24h.")
			}
			exe, err := os.Executable()
			if err != nil {
				return err
			}
			until, err := a.admin.Unlock(exe, []string{"vault", "hold"}, duration)
			if err != nil {
				return err
			}
			status, err := a.wallet.Vault().Status()
			if err != nil {
				return err
			}
			return a.say(struct {
				Command string `json:"command"`
				vault.Status
				SessionHours float64 `json:"sessionHours"`
			}{"vault unlock", status, duration.Hours()}, "The vault is unlocked until "+localTime(until)+", or until `vapi vault lock`.")
		},
	}
	c.Flags().DurationVar(&duration, "for", vault.DefaultSession, "how long the session lasts")
	return c
}

func (a *app) lockVault(*cobra.Command, []string) error {
	locked, err := a.wallet.Vault().Lock()
	if err != nil {
		return err
	}
	message := "No session was open."
	if locked {
		message = "The session has ended."
	}
	if status, err := a.wallet.Vault().Status(); err == nil && status.Exists && !status.Protected {
		message += " The keyring still opens this vault for any process that can reach it; `vapi vault protect` puts it under a password."
	}
	return a.say(map[string]any{"command": "vault lock", "locked": locked}, message)
}

func (a *app) vaultStatus(*cobra.Command, []string) error {
	status, err := a.wallet.Vault().Status()
	if err != nil {
		return err
	}
	return a.print(struct {
		Command string `json:"command"`
		vault.Status
	}{"vault status", status}, func(w io.Writer) { fmt.Fprintln(w, "Vault:", describeVault(status)) })
}

func describeVault(s vault.Status) string {
	switch {
	case !s.Exists:
		return "none yet; `vapi init` makes one"
	case !s.SessionExpiresAt.IsZero():
		return fmt.Sprintf("%s, unlocked until %s", s.Store, localTime(s.SessionExpiresAt))
	case s.Unlocked:
		return fmt.Sprintf("%s, unlocked", s.Store)
	}
	return fmt.Sprintf("%s, locked; `vapi vault unlock` opens it", s.Store)
}

func localTime(t time.Time) string { return t.Local().Format("Jan 2 15:04 MST") }
