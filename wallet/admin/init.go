package admin

import (
	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// FirstAccount is the name of the account that a new wallet starts with.
const FirstAccount = "main"

// A Creation is what [Admin.Init] did.
type Creation struct {
	// Created is false if the home already had a wallet, which was left alone.
	Created bool
	// Account is the default account.
	Account accounts.Account
	// Phrase is set only for a new vault, and only if a person can see it.
	Phrase *secrets.Phrase
}

// Init makes the vault and the first account, or whichever is missing.
func (a *Admin) Init() (Creation, error) {
	existing, err := store.Read(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) { return accounts.Find(tx, "") })
	switch {
	case err == nil && !a.w.Vault().Exists():
		// A new phrase would not sign for these accounts, and would hide the loss.
		return Creation{}, fault.New(vault.NoVault, "%s has accounts but no keys.json. Put that file back, or restore the phrase.", a.w.Home()).
			WithNext("vapi restore")
	case !fault.Is(err, accounts.CodeNone):
		return Creation{Account: existing}, err
	case a.w.Vault().Exists():
		first, err := a.w.AddAccount(wallet.NewAccount{Name: FirstAccount})
		return Creation{Created: true, Account: first}, err
	}

	phrase := secrets.NewPhrase()
	addresses, err := phrase.Derive(0)
	if err != nil {
		return Creation{}, err
	}
	options, err := a.protection()
	if err != nil {
		return Creation{}, err
	}
	if a.opened, err = secrets.Create(a.w.Home(), phrase, options); err != nil {
		return Creation{}, err
	}
	c := Creation{Created: true, Account: accounts.Account{
		Address: addresses[0], Name: FirstAccount, CreatedAt: clock.Now(), Policy: accounts.DefaultPolicy(),
	}}
	if a.term.In && a.term.Out && AgentMarker() == "" {
		c.Phrase = &phrase
	}
	return c, a.w.DB().Update(func(tx *store.Tx) error {
		a.Record(tx, c.Account.Event("vault.create", ""))
		return accounts.Add(tx, c.Account)
	})
}

// protection picks how a new vault is kept: under the environment's password,
// else in the keyring, else under a password that the person types.
func (a *Admin) protection() (secrets.Options, error) {
	password, err := vault.EnvPassword()
	if err != nil || password != "" || secrets.KeyringAnswers() {
		return secrets.Options{Password: password}, err
	}
	if !a.term.In {
		return secrets.Options{}, fault.New(CodePasswordRequired,
			"No OS keyring answers, so the vault needs a password. Use a terminal, or set %s or %s.", vault.PasswordVariable, vault.PasswordFileVariable)
	}
	password, err = a.newPassword()
	return secrets.Options{Password: password}, err
}

// newPassword asks twice, since a mistyped one locks the person out.
func (a *Admin) newPassword() (string, error) {
	password, err := a.term.Password("New vault password: ")
	if err != nil {
		return "", err
	}
	if password == "" {
		return "", fault.New(vault.InvalidPassword, "The password is empty. Nothing was changed.")
	}
	again, err := a.term.Password("The same again: ")
	if err == nil && again != password {
		err = fault.New(vault.InvalidPassword, "The two passwords differ. Nothing was changed.")
	}
	return password, err
}
