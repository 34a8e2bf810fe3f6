package admin

import (
	"cmp"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/vault/secrets"
)

// KeystorePasswordVariable, or the same with _FILE, gives a keystore's password.
const KeystorePasswordVariable = "VAPI_KEYSTORE_PASSWORD"

// An Import names the account that a key is to become.
type Import struct {
	// Name may be empty in a home with no wallet, for [FirstAccount].
	Name, Label string
}

// ImportKey adds the key that read returns, which is called once a person is
// sure to be asking. In a home with no wallet, it makes one around the key.
func (a *Admin) ImportKey(in Import, read func() (secrets.PrivateKey, error)) (accounts.Account, error) {
	account, err := a.importedAs(in)
	if err != nil {
		return account, err
	}
	const act = "import a key"
	var v *secrets.Vault
	if a.w.Vault().Exists() {
		v, err = a.openVault(act)
	} else {
		err = cmp.Or(a.Authorize(act), a.checkFresh())
	}
	if err != nil {
		return account, err
	}
	key, err := read()
	if err != nil {
		return account, err
	}
	account.Address, account.Imported = key.Address(), true

	// The key goes in first, so that no account is ever without one.
	known, err := store.Read(a.w.DB(), func(tx *store.Tx) (bool, error) { return checkImport(tx, account) })
	if err != nil {
		return account, err
	}
	if v == nil {
		err = a.createVault(secrets.Keys{Phrase: secrets.NewPhrase(), Imported: []secrets.PrivateKey{key}}, "", nil)
	} else {
		_, err = v.Import(key)
	}
	if err != nil {
		return account, err
	}
	crash.Point("import.key-stored")
	return store.Write(a.w.DB(), func(tx *store.Tx) (accounts.Account, error) {
		a.Record(tx, account.Event("account.import", ""))
		if known {
			return accounts.Find(tx, account.Name)
		}
		return account, accounts.Add(tx, account)
	})
}

// ImportPhrase makes a wallet of one account from the phrase that read returns.
// A vault holds one phrase, so one that exists takes only the phrase's first key.
func (a *Admin) ImportPhrase(in Import, read func() (secrets.Phrase, error)) (accounts.Account, error) {
	if a.w.Vault().Exists() {
		return a.ImportKey(in, func() (secrets.PrivateKey, error) {
			phrase, err := read()
			if err != nil {
				return secrets.PrivateKey{}, err
			}
			return phrase.FirstKey()
		})
	}
	account, err := a.importedAs(in)
	if err == nil {
		err = cmp.Or(a.Authorize("import a phrase"), a.checkFresh())
	}
	if err != nil {
		return account, err
	}
	phrase, err := read()
	if err != nil {
		return account, err
	}
	return a.create(phrase, account, eventRestore)
}

func (a *Admin) importedAs(in Import) (account accounts.Account, err error) {
	if in.Name == "" && a.w.Vault().Exists() {
		return account, fault.Usage(fault.InvalidInput, "This home has a wallet, so the new account needs a name: add --account <name>.")
	}
	account = accounts.Account{CreatedAt: clock.Now(), Policy: accounts.DefaultPolicy()}
	if account.Name, err = accounts.ParseName(cmp.Or(in.Name, FirstAccount)); err == nil {
		account.Label, err = accounts.ParseLabel(in.Label)
	}
	return account, err
}

// checkImport reports whether the account is there already, as after a restore
// that did not bring back its key. Any other clash is an error.
func checkImport(tx *store.Tx, account accounts.Account) (known bool, _ error) {
	old, taken := accounts.At(tx, account.Address)
	_, named := accounts.Lookup(tx, account.Name)
	switch {
	case taken && old.Removed():
		return false, fault.New(accounts.CodeExists, "That is the key of the removed account %s.", old.Name).WithNext("vapi accounts restore %s", old.Name)
	case taken && (!old.Imported || old.Name != account.Name):
		return false, fault.New(accounts.CodeExists, "That is the key of the account %s. Nothing was changed.", old.Name)
	case named && !taken:
		return false, fault.New(accounts.CodeExists, "There is already an account named %s. Nothing was changed.", account.Name).WithNext("vapi accounts")
	}
	return taken, nil
}

// OpenKeystore returns the key in a keystore file.
func (a *Admin) OpenKeystore(path string) (secrets.PrivateKey, error) {
	text, err := secrets.ReadFile(path)
	if err != nil {
		return secrets.PrivateKey{}, err
	}
	keystore, err := secrets.ParseKeystore(text)
	if err != nil {
		return secrets.PrivateKey{}, err
	}
	password, err := a.passwordFrom(a.asking("Keystore password: "), KeystorePasswordVariable)
	if err != nil {
		return secrets.PrivateKey{}, err
	}
	return keystore.Decrypt(password)
}
