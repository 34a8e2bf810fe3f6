package admin

import (
	"time"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
)

// NewPasswordVariable, or the same with _FILE, gives the vault's next password.
const NewPasswordVariable = "VAPI_NEW_VAULT_PASSWORD"

// Unlock is [vault.Vault.StartSession], with its outcome in the audit trail. It
// needs no person: whoever can open the vault can already pay.
func (a *Admin) Unlock(exe string, args []string, duration time.Duration) (time.Time, error) {
	until, err := a.w.Vault().StartSession(exe, args, "", duration)
	if err == nil {
		_ = a.note("vault.unlock", "until "+clock.ISO(until)) // a damaged database signs nothing anyway
	}
	return until, a.refused(audit.Event{}, "start a session", err)
}

// Protect puts a keyring vault under a password, and leaves it locked.
func (a *Admin) Protect() error {
	return a.rekey("put the vault under a password", "vault.protect", func(v *secrets.Vault) error {
		if v.Protected() {
			return v.Protect("") // its refusal
		}
		password, err := a.passwordFrom(a.newPassword, NewPasswordVariable, vault.PasswordVariable)
		if err != nil {
			return err
		}
		return v.Protect(password)
	})
}

// Unprotect moves a protected vault's key to the OS keyring.
func (a *Admin) Unprotect() error {
	return a.rekey("take the password off the vault", "vault.unprotect", (*secrets.Vault).Unprotect)
}

// ChangePassword gives a protected vault a new password, and leaves it locked.
func (a *Admin) ChangePassword() error {
	return a.rekey("change the vault's password", "vault.password", func(v *secrets.Vault) error {
		if !v.Protected() {
			return v.ChangePassword("") // its refusal
		}
		password, err := a.passwordFrom(a.newPassword, NewPasswordVariable)
		if err != nil {
			return err
		}
		return v.ChangePassword(password)
	})
}

func (a *Admin) rekey(act, event string, change func(*secrets.Vault) error) error {
	v, err := a.openVault(act)
	if err != nil {
		return err
	}
	if err := change(v); err != nil {
		return err
	}
	_, _ = a.w.Vault().Lock() // only sooner: a holder signs nothing once the vault has a new key
	if err := a.note(event, ""); err != nil {
		return fault.New(fault.From(err).Code, "The vault was changed, but the audit trail does not show it: %w", err).WithNext("vapi doctor")
	}
	return nil
}

// openVault opens the vault by the person's own credential, once it is sure of a person.
func (a *Admin) openVault(act string) (*secrets.Vault, error) {
	if err := a.Authorize(act); err != nil {
		return nil, err
	}
	return a.keys()
}

// keys returns the vault to a person who has been authorized.
func (a *Admin) keys() (_ *secrets.Vault, err error) {
	if a.opened == nil {
		a.opened, err = secrets.Open(a.w.Home(), "")
	}
	return a.opened, err
}

// passwordFrom returns the password in the first of these variables, or of
// their files, that has one. Failing that it asks at the terminal.
func (a *Admin) passwordFrom(ask func() (string, error), variables ...string) (string, error) {
	for _, variable := range variables {
		if password, err := vault.PasswordIn(variable); err != nil || password != "" {
			return password, err
		}
	}
	if !a.term.In {
		return "", fault.New(CodePasswordRequired, "This needs a password. Use a terminal, or set %s or %[1]s_FILE. Nothing was changed.", variables[0])
	}
	return ask()
}

func (a *Admin) asking(prompt string) func() (string, error) {
	return func() (string, error) { return a.term.Password(prompt) }
}

func (a *Admin) newPassword() (string, error) { return a.choosePassword("vault") }

// choosePassword asks twice, since a mistyped one locks the person out.
func (a *Admin) choosePassword(of string) (string, error) {
	password, err := a.term.Password("New " + of + " password: ")
	if err != nil {
		return "", err
	}
	if vault.NormalizePassword(password) == "" {
		return "", fault.New(vault.InvalidPassword, "The password is empty. Nothing was changed.")
	}
	again, err := a.term.Password("The same again: ")
	if err == nil && again != password {
		err = fault.New(vault.InvalidPassword, "The two passwords differ. Nothing was changed.")
	}
	return password, err
}
