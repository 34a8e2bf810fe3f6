package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/vault/secrets"
)

// The ways in which a restore is refused.
const (
	CodeOtherWallet fault.Code = "other_wallet"
	CodeScanFailed  fault.Code = "scan_failed"
)

const (
	// MaxRestored is the most accounts that a phrase is restored with.
	MaxRestored = 1000
	// scanGap is how many empty addresses in a row end a scan.
	scanGap   = 5
	scanBatch = 20
	// catchUpPatience is how long a restore waits to learn today's spending.
	catchUpPatience = 20 * time.Second
)

const eventRestore = "vault.restore"

const capsPerHome = "Caps count per home: while another copy of this wallet is in use, each can spend a full day's cap from the same accounts."

// A Recovery is a wallet that was restored or migrated.
//
// Each such job writes keys.json last. Until then the home has no wallet, and
// after a kill the same command finishes the job.
type Recovery struct {
	Accounts []accounts.Account
	// Notes are what the person should know of the result.
	Notes []string
}

// RestorePhrase makes a wallet from the phrase that read returns, with count
// accounts or, for zero, those that a scan of the chain finds. A home that has
// lost only its keys.json keeps its accounts, limits and receipts.
func (a *Admin) RestorePhrase(ctx context.Context, count int, read func() (secrets.Phrase, error)) (Recovery, error) {
	if err := a.beginRecovery("restore a wallet"); err != nil {
		return Recovery{}, err
	}
	phrase, err := read()
	if err != nil {
		return Recovery{}, err
	}
	keys := secrets.Keys{Phrase: phrase}
	kept, err := a.accountsOf(keys)
	scanning := count == 0 && len(kept) == 0
	if err == nil && scanning {
		count, err = a.scan(ctx, phrase)
	}
	if err != nil {
		return Recovery{}, err
	}
	restored, err := numbered(phrase, 0, count)
	if err != nil {
		return Recovery{}, err
	}
	notes := []string{"The phrase brings back no imported keys, names, limits or receipts: every account has the default caps.", capsPerHome}
	if len(kept) > 0 {
		notes[0] = "This home's accounts, limits and receipts were kept."
	} else if !scanning {
		notes = append(notes, "The chain was not asked, so what was spent earlier today does not count against the caps here.")
	}
	err = a.createVault(keys, "", func() error {
		if scanning {
			notes = append(notes, a.catchUp(ctx, restored)...)
		}
		return a.w.DB().Update(func(tx *store.Tx) error {
			a.Record(tx, audit.Event{Name: eventRestore, Detail: "from a phrase"})
			return addMissing(tx, restored)
		})
	})
	if err != nil {
		return Recovery{}, err
	}
	return a.recovered(keys, notes...)
}

// catchUp counts all that left the accounts today against their caps, so that a
// restore gives no second day's room. A person gets their keys back with or
// without a network, so a failure is only among the notes that it returns.
func (a *Admin) catchUp(ctx context.Context, of []accounts.Account) (notes []string) {
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	now, spent := clock.Now(), spending{}
	clients, err := a.dialNetworks()
	if err == nil {
		err = spent.read(ctx, clients, addressesOf(of), now)
	}
	// What one network showed counts, though the next may not have answered.
	err = cmp.Or(a.w.DB().Update(func(tx *store.Tx) error {
		for address, amount := range spent {
			receipts.ImportSpending(tx, address, now, amount)
		}
		return nil
	}), err)
	switch {
	case err != nil:
		return []string{"Today's spending could not be read from the chain, so some of it may not count against the caps here. `vapi doctor` checks the networks."}
	case len(spent) > 0:
		return []string{"Everything that left these accounts since 00:00 UTC counts against today's caps."}
	}
	return nil
}

func (a *Admin) beginRecovery(act string) error {
	if AgentMarker() == "" && a.w.Vault().Exists() {
		return fault.New(vault.AlreadyExists, "%s already holds a vault, which was left as it is. Set VAPI_HOME to a new folder; "+
			"or, if this vault no longer opens, move its keys.json aside.", a.w.Home()).WithNext("vapi accounts")
	}
	return a.Authorize(act)
}

// accountsOf returns the accounts that the home already has, having checked
// that they are not another wallet's.
func (a *Admin) accountsOf(keys secrets.Keys) ([]accounts.Account, error) {
	all, err := everyAccount(a.w.DB())
	if err != nil {
		return nil, err
	}
	ours, err := derivesAll(keys.Phrase, all)
	if err == nil && !ours {
		err = fault.New(CodeOtherWallet, "The accounts in %s come from another phrase. Nothing was changed. Use their phrase, or set VAPI_HOME to a new folder.", a.w.Home())
	}
	return all, err
}

// derivesAll reports whether the phrase gives every account that was not imported.
func derivesAll(phrase secrets.Phrase, all []accounts.Account) (bool, error) {
	var indexes []uint32
	var stored []chain.Address
	for _, account := range all {
		if !account.Imported {
			indexes, stored = append(indexes, account.Index), append(stored, account.Address)
		}
	}
	derived, err := phrase.Derive(indexes...)
	return slices.Equal(derived, stored), err
}

func holds(keys secrets.Keys, address chain.Address) bool {
	return slices.ContainsFunc(keys.Imported, func(key secrets.PrivateKey) bool { return key.Address() == address })
}

// scan returns how many accounts there are up to the last that holds USDC on an
// enabled network. A network that does not answer is never taken for empty.
func (a *Admin) scan(ctx context.Context, phrase secrets.Phrase) (int, error) {
	networks, err := a.w.Networks()
	if err != nil {
		return 0, err
	}
	count := 0
	for from := 0; from < min(count+scanGap, MaxRestored); from += scanBatch {
		batch, err := numbered(phrase, from, scanBatch)
		if err != nil {
			return 0, err
		}
		for i, balances := range a.w.Balances(ctx, networks, batch...) {
			for _, b := range balances {
				if b.USDCAtomic == nil {
					return 0, fault.New(CodeScanFailed, "Cannot look for this phrase's accounts on %s: %w. Nothing was changed. Try again, or say how many there are.",
						b.Name, errors.New(b.Error)).WithNext("vapi restore --accounts <n>")
				}
				if *b.USDCAtomic > 0 && from+i < count+scanGap {
					count = from + i + 1
				}
			}
		}
	}
	return max(count, 1), nil
}

// numbered returns count of the phrase's accounts, named account-1 and so on.
func numbered(phrase secrets.Phrase, from, count int) ([]accounts.Account, error) {
	indexes := make([]uint32, count)
	for i := range indexes {
		indexes[i] = uint32(from + i)
	}
	addresses, err := phrase.Derive(indexes...)
	list, now := make([]accounts.Account, len(addresses)), clock.Now()
	for i, address := range addresses {
		list[i] = accounts.Account{Address: address, Name: fmt.Sprintf("account-%d", from+i+1), Index: indexes[i],
			CreatedAt: now, Policy: accounts.DefaultPolicy()}
	}
	return list, err
}

func addMissing(tx *store.Tx, list []accounts.Account) error {
	for _, account := range list {
		if _, known := accounts.At(tx, account.Address); !known {
			if err := accounts.Add(tx, account); err != nil {
				return err
			}
		}
	}
	return nil
}

// recovered describes the wallet as it now is, and names each account that is
// still without its key.
func (a *Admin) recovered(keys secrets.Keys, notes ...string) (Recovery, error) {
	all, err := everyAccount(a.w.DB())
	all = slices.DeleteFunc(all, accounts.Account.Removed)
	for _, account := range all {
		if account.Imported && !holds(keys, account.Address) {
			notes = append(notes, fmt.Sprintf("The key of %s was imported and is not back: `vapi accounts import %[1]s` takes it again.", account.Name))
		}
	}
	return Recovery{all, notes}, err
}
