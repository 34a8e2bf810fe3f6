package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/crash"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/wallet/admin/internal/tshome"
)

// importBatch is how many receipts share a commit.
const importBatch = 1000

// A Migration is what [Admin.Migrate] brought over.
type Migration struct {
	Recovery
	// Done is false if an earlier run had done it all.
	Done bool
	// Receipts were added by this run. Left are lines that make no ledger entry.
	Receipts, Left int
}

// Migrate makes this home's wallet from the TypeScript client's home in dir,
// which may be the same folder. The client's files are only read.
func (a *Admin) Migrate(dir string) (Migration, error) {
	old, err := tshome.Read(dir)
	if err != nil {
		return Migration{}, err
	}
	if all, err := everyAccount(a.w.DB()); err == nil && a.w.Vault().Exists() && hasAll(all, old.Accounts) {
		return Migration{Recovery: Recovery{Accounts: slices.DeleteFunc(all, accounts.Account.Removed)}}, nil
	}
	if err := a.beginRecovery("migrate a wallet"); err != nil {
		return Migration{}, err
	}
	device, password, err := a.deviceKey(old)
	if err != nil {
		return Migration{}, err
	}
	keys, list, err := unseal(old, device)
	if err != nil {
		return Migration{}, err
	}

	m := Migration{Done: true}
	err = a.createVault(keys, password, func() error {
		if _, err := a.accountsOf(keys); err != nil {
			return err
		}
		if err := a.w.DB().Update(func(tx *store.Tx) error { return adopt(tx, old, list) }); err != nil {
			return err
		}
		crash.Point("migrate.accounts")
		if m.Receipts, m.Left, err = a.importLedger(old); err != nil {
			return err
		}
		crash.Point("migrate.ledger")
		if err := a.importSettings(old); err != nil {
			return err
		}
		return a.note("vault.migrate", "from "+dir)
	})
	if err != nil {
		return Migration{}, err
	}
	m.Recovery, err = a.recovered(keys, append(old.Notes,
		"Stop using the TypeScript client with these accounts: it counts its caps apart, so the two could spend twice a day's cap.")...)
	return m, err
}

func hasAll(ours []accounts.Account, theirs []tshome.Account) bool {
	for _, account := range theirs {
		if !among(ours)(account.Account) {
			return false
		}
	}
	return len(theirs) > 0
}

// deviceKey opens the client's vault as a person would ours: by its password,
// which it returns too, or by the keyring from a terminal.
func (a *Admin) deviceKey(old *tshome.Home) (key secrets.DeviceKey, password string, err error) {
	if old.WrappedKey == "" && old.FiledKey == nil {
		if !a.term.In {
			return key, "", fault.New(wallet.CodePersonRequired,
				"Only a person can migrate a keyring vault, and standard input is not a terminal. Nothing was changed.")
		}
		key, err = secrets.DeviceKeyFromKeyring()
		return key, "", err
	}
	if password, err = a.passwordFrom(a.asking("The TypeScript client's vault password: "), vault.PasswordVariable); err != nil {
		return key, "", err
	}
	if f := old.FiledKey; f != nil {
		key, err = secrets.DeviceKeyFromFile(password, f.Salt, f.Nonce, f.Ciphertext, f.Tag)
	} else {
		key, err = secrets.UnwrapDeviceKey(old.WrappedKey, password)
	}
	return key, password, err
}

// unseal returns the client's keys and accounts, each checked against the other.
// An account in the trash that is another vault's stays behind.
func unseal(old *tshome.Home, device secrets.DeviceKey) (keys secrets.Keys, list []accounts.Account, err error) {
	if keys.Phrase, err = device.Phrase(old.SealedPhrase); err != nil {
		return keys, nil, err
	}
	for _, account := range old.Accounts {
		var sound bool
		if !account.Imported {
			sound, _ = derivesAll(keys.Phrase, []accounts.Account{account.Account})
		} else if key, err := device.PrivateKey(account.SealedKey); err == nil && key.Address() == account.Address {
			keys.Imported, sound = append(keys.Imported, key), true
		}
		switch {
		case sound:
			list = append(list, account.Account)
		case account.Removed():
			old.Notes = append(old.Notes, "This vault has no key for the removed account "+account.Name+", which stays behind.")
		default:
			return keys, nil, fault.New(vault.Altered, "The TypeScript client's vault is damaged: its key for %s does not give that account's address. Nothing was changed.",
				account.Name).WithNext("vapi restore")
		}
	}
	return keys, list, nil
}

func adopt(tx *store.Tx, old *tshome.Home, list []accounts.Account) error {
	if err := addMissing(tx, list); err != nil {
		return err
	}
	accounts.RetireIndexes(tx, old.NextIndex)
	if preferred, ok := accounts.Lookup(tx, old.Default); ok {
		accounts.SetDefault(tx, preferred)
	}
	return nil
}

func (a *Admin) importLedger(old *tshome.Home) (added, left int, err error) {
	var batch []receipts.Imported
	flush := func(tx *store.Tx) error {
		for _, in := range batch {
			if receipts.Import(tx, in) {
				added++
			}
		}
		batch = batch[:0]
		return nil
	}
	left, err = old.Receipts(func(in receipts.Imported) error {
		if batch = append(batch, in); len(batch) < importBatch {
			return nil
		}
		return a.w.DB().Update(flush)
	})
	if err = cmp.Or(err, a.w.DB().Update(flush)); err != nil {
		return 0, 0, err
	}
	return added, left, a.w.DB().Update(func(tx *store.Tx) error {
		// The client counts by name, and two names may have one address.
		totals := map[tshome.Spending]chain.Amount{}
		for _, s := range old.Spending {
			key := tshome.Spending{Account: s.Account, Day: s.Day}
			totals[key] += s.Amount
			receipts.ImportSpending(tx, s.Account, s.Day, totals[key])
		}
		return nil
	})
}

// importSettings leaves alone what config.toml already sets.
func (a *Admin) importSettings(old *tshome.Home) error {
	inFile := config.Watch(a.w.Home())
	inFile.Getenv = func(string) string { return "" }
	cfg, err := inFile.Current()
	if err != nil {
		return err
	}
	for _, s := range old.Settings {
		if ours, _ := cfg.Get(s.Key); ours.Source != "default" {
			continue
		}
		if err := config.Set(a.w.Home(), s.Key, s.Value); fault.Is(err, config.InvalidSetting) {
			old.Notes = append(old.Notes, fmt.Sprintf("The client's value for %s cannot be used: set one with `vapi config set %[1]s <value>`.", s.Key))
		} else if err != nil {
			return err
		}
	}
	return nil
}
