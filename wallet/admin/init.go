package admin

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin/internal/tshome"
)

// FirstAccount is the name of the account that a new wallet starts with.
const FirstAccount = "main"

// CodeMigrate is a home that holds the TypeScript client's wallet and none of ours.
const CodeMigrate fault.Code = "migration_required"

// A Creation is what [Admin.Init] did.
type Creation struct {
	// Created is false if the home already had a wallet, which was left alone.
	Created bool
	// Account is the default account.
	Account accounts.Account
	// Phrase is set only for a new vault, and only if a person can see it.
	Phrase *secrets.Phrase
}

// Init makes the vault and the first account, or whichever is missing, and
// switches on the networks with these names.
func (a *Admin) Init(networks ...string) (Creation, error) {
	status, err := a.w.Vault().Status()
	if err == nil && !status.Exists {
		err = a.checkFresh()
	}
	if err != nil {
		return Creation{}, err
	}
	// First, since nothing may fail between making a phrase and showing it.
	if err := a.EnableNetworks(networks); err != nil {
		return Creation{}, err
	}
	if status.Exists {
		existing, err := store.Read(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) { return accounts.Find(tx, "") })
		if !fault.Is(err, accounts.CodeNone) {
			return Creation{Account: existing}, err
		}
		first, err := a.w.AddAccount(wallet.NewAccount{Name: FirstAccount})
		return Creation{Created: true, Account: first}, err
	}

	phrase, c := secrets.NewPhrase(), Creation{Created: true}
	c.Account, err = a.create(phrase, accounts.Account{Name: FirstAccount, CreatedAt: clock.Now(), Policy: accounts.DefaultPolicy()}, "vault.create")
	if err == nil && a.term.In && a.term.Out && AgentMarker() == "" {
		c.Phrase = &phrase
		_ = audit.Note(a.w.DB(), a.stamp(c.Account.Event("export.phrase", "shown at creation"))) // the person must see it either way
	}
	return c, err
}

// EnableNetworks switches on those of the named networks that are off.
func (a *Admin) EnableNetworks(names []string) error {
	for _, name := range names {
		on, err := a.w.Networks()
		if _, already := on.Find(name); err == nil && !already {
			err = a.Set("networks."+name+".enabled", "true")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkFresh refuses a home with no vault in which a new one would hide a wallet.
func (a *Admin) checkFresh() error {
	if tshome.Present(a.w.Home()) {
		return fault.New(CodeMigrate, "%s holds the TypeScript client's wallet, so no second one was made. Bring it over; its files stay as they are.",
			a.w.Home()).WithNext("vapi migrate")
	}
	all, err := everyAccount(a.w.DB())
	if err == nil && len(all) > 0 {
		return fault.New(vault.NoVault, "%s has accounts but no keys.json. Put that file back, or restore the phrase or a backup.", a.w.Home()).
			WithNext("vapi restore")
	}
	return err
}

func everyAccount(db *store.DB) ([]accounts.Account, error) {
	return store.Read(db, func(tx *store.Tx) ([]accounts.Account, error) { return accounts.Ever(tx), nil })
}

// create makes the vault, and then first as the phrase's account 0. A kill
// between the two leaves a vault to which Init adds that same address.
func (a *Admin) create(phrase secrets.Phrase, first accounts.Account, event string) (accounts.Account, error) {
	addresses, err := phrase.Derive(0)
	if err != nil {
		return first, err
	}
	if err := a.createVault(secrets.Keys{Phrase: phrase}, "", nil); err != nil {
		return first, err
	}
	first.Address = addresses[0]
	return first, a.w.DB().Update(func(tx *store.Tx) error {
		a.Record(tx, first.Event(event, ""))
		return accounts.Add(tx, first)
	})
}

// createVault writes keys.json once prepare has succeeded. The vault goes under
// the environment's password, else the one given, else in the keyring, else
// under a password that the person types.
func (a *Admin) createVault(keys secrets.Keys, password string, prepare func() error) error {
	fromEnv, err := vault.EnvPassword()
	switch {
	case err != nil:
	case fromEnv != "":
		password = fromEnv
	case password != "", secrets.KeyringAnswers():
	case a.term.In:
		password, err = a.newPassword()
	default:
		err = fault.New(CodePasswordRequired,
			"No OS keyring answers, so the vault needs a password. Use a terminal, or set %s or %s.", vault.PasswordVariable, vault.PasswordFileVariable)
	}
	if err == nil {
		a.opened, err = secrets.Create(a.w.Home(), keys.Phrase, secrets.Options{Password: password, Imported: keys.Imported, Prepare: prepare})
	}
	return err
}
