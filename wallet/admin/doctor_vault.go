package admin

import (
	"context"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
)

const restoreKeys = "Put back a copy of keys.json. With none, move any keys.json aside and run `vapi restore` with the recovery phrase."

// checkVault covers keys.json, the keyring, the session and the accounts' keys.
func (a *Admin) checkVault(context.Context) []Finding {
	// A vault of its own has no prompt, and opens as an agent's would.
	v := vault.New(a.w.Home())
	all, _ := store.Read(a.w.DB(), func(tx *store.Tx) ([]accounts.Account, error) { return accounts.All(tx), nil }) // the database has its own check
	status, err := v.Status()
	switch {
	case err != nil:
		return []Finding{failed("", err, vaultFix(err))}
	case !status.Exists && len(all) > 0:
		return []Finding{failed("", fault.New(vault.NoVault, "This home has accounts but no keys.json."), restoreKeys)}
	case !status.Exists:
		return []Finding{failed("", fault.New(vault.NoVault, "There is no wallet in %s yet.", a.w.Home()), "vapi init")}
	}

	found := []Finding{passed("", "keys.json is well formed, and its key is under a password.")}
	if !status.Protected {
		found = []Finding{passed("", "keys.json is well formed, and its key is in the OS keyring."), a.checkKeyring(status)}
	}
	found = append(found, sessionFinding(status))
	if status.Unlocked {
		found = append(found, checkKeys(v, all))
	}
	return found
}

func (a *Admin) checkKeyring(status vault.Status) Finding {
	_, err := secrets.Open(a.w.Home(), "")
	if err == nil {
		return passed("keyring", "It answers, and opens the vault.")
	}
	f := failed("keyring", err, vaultFix(err))
	if fault.Is(err, vault.KeyringUnreachable) && !status.SessionExpiresAt.IsZero() {
		f.Result = Warn // the session signs meanwhile
	}
	return f
}

func sessionFinding(status vault.Status) Finding {
	switch {
	case !status.SessionExpiresAt.IsZero():
		return passed("session", "It lasts until %s.", status.SessionExpiresAt.Local().Format("Jan 2 15:04 MST"))
	case !status.Protected:
		return passed("session", "There is none, and a process that reaches the keyring needs none.")
	case status.Unlocked:
		return passed("session", "There is none, and the password is in the environment.")
	}
	return Finding{Check: "session", Result: Warn, Code: vault.Locked, Detail: "The vault is locked, so no agent can pay.", Fix: "vapi vault unlock"}
}

// checkKeys opens the vault, and sees that its phrase gives the derived accounts.
func checkKeys(v *vault.Vault, all []accounts.Account) Finding {
	if err := v.Ready(); err != nil {
		f := failed("keys", err, vaultFix(err))
		if fault.Is(err, vault.WrongPassword) {
			f.Fix = vaultFix(err) // unlocking would try the same password
		}
		return f
	}
	for _, account := range all {
		if account.Imported {
			continue
		}
		derived, err := v.Derive(account.Index)
		if err == nil && derived[0] != account.Address {
			err = fault.New(vault.UnknownKey, "keys.json is another wallet's: it has no key for %s.", account.Name)
		}
		if err != nil {
			return failed("keys", err, restoreKeys)
		}
	}
	return passed("keys", "The vault opens, and its phrase gives these accounts.")
}

func vaultFix(err error) string {
	switch fault.From(err).Code {
	case vault.WrongPassword, vault.InvalidPassword:
		return "Correct or unset " + vault.PasswordVariable + " and " + vault.PasswordFileVariable + "."
	case vault.KeyringUnreachable:
		return "Unlock the OS keyring, or run `vapi vault unlock` in a desktop terminal that reaches it."
	case vault.KeyringEntryMissing:
		return "Use the OS user and machine that made this wallet. Failing that, move keys.json aside and run `vapi restore` with the recovery phrase."
	case vault.Unreadable:
		return "Make keys.json yours and readable."
	case vault.NewerVersion:
		return "Install the latest vapi."
	}
	return restoreKeys
}
