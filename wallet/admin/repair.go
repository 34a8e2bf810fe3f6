package admin

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet"
)

// A Repair is what [Admin.Repair] did.
type Repair struct {
	Repaired bool `json:"repaired"`
	// Kept is the copy of the damaged file.
	Kept     string            `json:"kept,omitempty"`
	Accounts []RepairedAccount `json:"accounts,omitempty"`
	Message  string            `json:"message"`
}

// A RepairedAccount is an account of the new database.
type RepairedAccount struct {
	wallet.Identity
	SpentTodayUSD chain.USD `json:"spentTodayUsd"`
}

// Repair replaces a damaged database, once confirm has returned nil. Accounts
// come from its readable rows, the vault and the chain. All come back paused,
// and with everything that left them today counted against their caps.
func (a *Admin) Repair(ctx context.Context, confirm func() error) (Repair, error) {
	if err := a.examineDatabase(); !fault.Is(err, store.CodeDamaged) {
		return Repair{Message: "state.db shows no damage. Nothing was changed."}, err
	}
	if err := a.Authorize("rebuild the database"); err != nil {
		return Repair{}, err
	}
	if err := confirm(); err != nil {
		return Repair{}, err
	}
	now := clock.Now()
	r := rebuild{midnight: now.Truncate(24 * time.Hour), spent: map[chain.Address]chain.Amount{}}
	r.salvage(a.w.DB())
	if err := a.findAccounts(ctx, &r); err != nil {
		return Repair{}, fmt.Errorf("Nothing was changed, as the accounts and today's spending cannot be learnt: %w", err)
	}

	done := Repair{Repaired: true, Kept: filepath.Join(a.w.Home(), store.FileName+".damaged-"+now.Format("20060102-150405"))}
	done.Message = "Rebuilt state.db. Every account is paused: check its limits, then resume it. Payments signed in the last ten minutes " +
		"may still be taken, and repeating any earlier call or request id pays again. The damaged file is kept as " + done.Kept
	return done, a.w.DB().Rebuild(done.Kept, func(tx *store.Tx) error {
		for _, account := range r.accounts {
			account.Paused = true
			if err := accounts.Add(tx, account); err != nil {
				return err
			}
			receipts.ImportSpending(tx, account.Address, now, max(r.spent[account.Address], r.counted[account.Address]))
			if account.Address == r.preferred {
				accounts.SetDefault(tx, account)
			}
			if !account.Removed() {
				done.Accounts = append(done.Accounts, RepairedAccount{wallet.IdentityOf(account), chain.USD(receipts.Spent(tx, account.Address, now))})
			}
		}
		a.Record(tx, audit.Event{Name: "database.repair", Detail: done.Kept})
		return nil
	})
}

// A rebuild gathers what the new database will hold.
type rebuild struct {
	midnight  time.Time
	accounts  []accounts.Account
	preferred chain.Address
	// spent is today's by the chain, and counted today's by the damaged file.
	spent, counted map[chain.Address]chain.Amount
}

// salvage takes what the damaged file still gives. Each read fails by itself.
func (r *rebuild) salvage(db *store.DB) {
	r.counted = map[chain.Address]chain.Amount{}
	_ = db.View(func(tx *store.Tx) error {
		r.accounts = slices.Concat(accounts.All(tx), accounts.Trash(tx)) // the first becomes the default
		return nil
	})
	r.preferred, _ = store.Read(db, func(tx *store.Tx) (chain.Address, error) { return accounts.Default(tx), nil })
	for _, account := range r.accounts {
		r.counted[account.Address], _ = store.Read(db, func(tx *store.Tx) (chain.Amount, error) {
			return receipts.Spent(tx, account.Address, r.midnight), nil
		})
	}
}

// adopt adds an account that the damaged file did not give. Its name is new,
// so that no agent is confined to it by chance.
func (r *rebuild) adopt(account accounts.Account) {
	if !slices.ContainsFunc(r.accounts, func(known accounts.Account) bool { return known.Address == account.Address }) {
		account.Name = "recovered-" + strings.ToLower(account.Address.String()[2:8])
		account.CreatedAt, account.Policy = clock.Now(), accounts.DefaultPolicy()
		r.accounts = append(r.accounts, account)
	}
}

// findAccounts completes r from the vault and the chain.
func (a *Admin) findAccounts(ctx context.Context, r *rebuild) error {
	clients, err := a.dialNetworks()
	if err == nil && a.opened == nil {
		a.opened, err = secrets.Open(a.w.Home(), "")
	}
	if err != nil {
		return err
	}
	var scanned uint32
	// The scan ends after a whole batch in which no address is in use.
	for from, inUse := 0, true; inUse; from += scanBatch {
		batch, err := numbered(a.opened.Phrase(), from, scanBatch)
		if err != nil {
			return err
		}
		funded, err := r.survey(ctx, clients, batch)
		if err != nil {
			return err
		}
		inUse, scanned = false, uint32(from+scanBatch)
		for _, account := range batch {
			if account.Index == 0 || funded[account.Address] || r.spent[account.Address] > 0 {
				r.adopt(account)
				inUse = true
			}
		}
	}
	for _, key := range a.opened.ImportedKeys() {
		r.adopt(accounts.Account{Address: key.Address(), Imported: true})
	}
	unseen := slices.DeleteFunc(slices.Clone(r.accounts), func(account accounts.Account) bool { return !account.Imported && account.Index < scanned })
	_, err = r.survey(ctx, clients, unseen)
	return err
}

// survey notes what left each account today, and returns those that hold money.
func (r *rebuild) survey(ctx context.Context, clients []*chain.Client, of []accounts.Account) (map[chain.Address]bool, error) {
	addresses := make([]chain.Address, len(of))
	for i, account := range of {
		addresses[i] = account.Address
	}
	funded := map[chain.Address]bool{}
	for _, client := range clients {
		balances, err := client.Balances(ctx, addresses)
		if err != nil {
			return nil, err
		}
		today, err := client.Blocks(ctx, r.midnight, time.Time{})
		var outflows []chain.Outflow
		if err == nil && !today.Empty() {
			outflows, err = client.Outflows(ctx, addresses, today)
		}
		if err != nil {
			return nil, err
		}
		for _, out := range outflows {
			r.spent[out.From] += out.Amount
		}
		for i, address := range addresses {
			funded[address] = funded[address] || balances[i] > 0
		}
	}
	return funded, nil
}
