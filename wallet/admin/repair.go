package admin

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// damagedPrefix starts the name of a damaged database that was kept.
const damagedPrefix = store.FileName + ".damaged-"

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
// and with everything that left them today counted against their caps. Open
// payments that can be read stay open.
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
	r := rebuild{now: now, spent: spending{}, counted: spending{}}
	r.salvage(a.w.DB())
	if err := a.findAccounts(ctx, &r); err != nil {
		return Repair{}, fmt.Errorf("Nothing was changed, as the accounts and today's spending cannot be learnt: %w", err)
	}

	done := Repair{Repaired: true, Kept: filepath.Join(a.w.Home(), damagedPrefix+now.Format("20060102-150405"))}
	done.Message = "Rebuilt state.db. Every account is paused: check its limits, then resume it. Payments signed in the last ten minutes " +
		"may still be taken, and repeating any earlier call or request id pays again. The damaged file is kept as " + done.Kept
	return done, a.w.DB().Rebuild(done.Kept, func(tx *store.Tx) error {
		for _, e := range r.open {
			in := receipts.Imported{Entry: e, OldID: e.ID, Capped: len(e.Charges) > 0}
			// The rows that these point to are gone.
			in.Charges, in.Movement, in.Follows, in.Sender, in.Abandoned = nil, "", "", "", false
			receipts.Import(tx, in)
		}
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
	now       time.Time
	accounts  []accounts.Account
	preferred chain.Address
	// spent is today's by the chain, and counted today's by the damaged file.
	spent, counted spending
	open           []receipts.Entry
}

// salvage takes what the damaged file still gives. Each read fails by itself.
func (r *rebuild) salvage(db *store.DB) {
	_ = db.View(func(tx *store.Tx) error {
		r.accounts = slices.Concat(accounts.All(tx), accounts.Trash(tx)) // the first becomes the default
		return nil
	})
	r.preferred, _ = store.Read(db, func(tx *store.Tx) (chain.Address, error) { return accounts.Default(tx), nil })
	for _, account := range r.accounts {
		r.counted[account.Address], _ = store.Read(db, func(tx *store.Tx) (chain.Amount, error) {
			return receipts.Spent(tx, account.Address, r.now), nil
		})
		open, _ := store.Read(db, func(tx *store.Tx) ([]receipts.Entry, error) { return receipts.OpenEntries(tx, account.Address), nil })
		r.open = append(r.open, open...)
	}
}

// adopt adds an account that the damaged file did not give.
func (r *rebuild) adopt(account accounts.Account) {
	if !among(r.accounts)(account) {
		account.Name = recoveredName(account.Address)
		account.CreatedAt, account.Policy = clock.Now(), accounts.DefaultPolicy()
		r.accounts = append(r.accounts, account)
	}
}

// findAccounts completes r from the vault and the chain.
func (a *Admin) findAccounts(ctx context.Context, r *rebuild) error {
	clients, err := a.dialNetworks()
	if err != nil {
		return err
	}
	keys, err := a.keys()
	if err != nil {
		return err
	}
	var scanned uint32
	// The scan ends after a whole batch in which no address is in use.
	for from, inUse := 0, true; inUse; from += scanBatch {
		batch, err := numbered(keys.Phrase(), from, scanBatch)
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
	for _, key := range keys.ImportedKeys() {
		r.adopt(accounts.Account{Address: key.Address(), Imported: true})
	}
	unseen := slices.DeleteFunc(slices.Clone(r.accounts), func(account accounts.Account) bool { return !account.Imported && account.Index < scanned })
	_, err = r.survey(ctx, clients, unseen)
	return err
}

// survey notes what left each account today, and returns those that hold money.
func (r *rebuild) survey(ctx context.Context, clients []*chain.Client, of []accounts.Account) (map[chain.Address]bool, error) {
	addresses, funded := addressesOf(of), map[chain.Address]bool{}
	for _, client := range clients {
		balances, err := client.Balances(ctx, addresses)
		if err != nil {
			return nil, err
		}
		for i, address := range addresses {
			funded[address] = funded[address] || balances[i] > 0
		}
	}
	return funded, r.spent.read(ctx, clients, addresses, r.now)
}
