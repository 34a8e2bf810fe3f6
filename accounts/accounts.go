// Package accounts keeps each account's name and policy. Accounts are keyed by
// address, so renaming or importing one again resets no spending.
package accounts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// The ways in which finding or adding an account fails.
const (
	CodeUnknown fault.Code = "unknown_account"
	CodeNone    fault.Code = "no_account"
	CodeExists  fault.Code = "account_exists"
)

// An Account is one address of the vault.
type Account struct {
	Address chain.Address `json:"address"`
	Name    string        `json:"name"`
	Label   string        `json:"label,omitempty"`
	// FormerNames may still stand in the configuration of an agent.
	FormerNames []string `json:"formerNames,omitempty"`
	// Index places a derived account under the phrase. An imported one has none.
	Index    uint32 `json:"index"`
	Imported bool   `json:"imported,omitempty"`
	// Maker is the account whose agent made this one, if a person did not.
	Maker     chain.Address `json:"maker,omitzero"`
	CreatedAt time.Time     `json:"createdAt"`
	// RemovedAt is set while the account is in the trash.
	RemovedAt time.Time `json:"removedAt,omitzero"`
	// Swarm is the account's place in a swarm, if it has one.
	Swarm Place `json:"swarm,omitzero"`
	Policy
}

// A Place says where in a swarm an account stands, which decides where its
// money may go outside the caps.
type Place struct {
	Name string `json:"name"`
	// Treasury is the swarm's treasury. A treasury names itself.
	Treasury chain.Address `json:"treasury"`
	// Funder is the account that a treasury returns its money to.
	Funder chain.Address `json:"funder,omitzero"`
}

// IsTreasury reports whether the account holds a swarm's capital.
func (a Account) IsTreasury() bool { return !a.Address.IsZero() && a.Swarm.Treasury == a.Address }

// Removed reports whether the account is in the trash.
func (a Account) Removed() bool { return !a.RemovedAt.IsZero() }

// Event returns an audit event about the account.
func (a Account) Event(name, detail string) audit.Event {
	return audit.Event{Name: name, Account: a.Name, Address: a.Address.String(), Detail: detail}
}

// A roster is what holds for the accounts as a whole.
type roster struct {
	Default chain.Address `json:"default,omitzero"`
	// NextIndex only grows, so a removed account's key is never handed out again.
	NextIndex uint32 `json:"nextIndex"`
}

const rosterKey = "roster"

var (
	byAddress = store.Table[Account]("accounts")
	byName    = store.Index("account-names") // live accounts only
	rosters   = store.Table[roster]("account-roster")
)

// Key is how an address stands in a database key.
func Key(address chain.Address) string { return string(address[:]) }

// At returns the account with this address, even one in the trash.
func At(tx *store.Tx, address chain.Address) (Account, bool) {
	return byAddress.Get(tx, Key(address))
}

// NameOf returns the name of the account with this address or, if there is
// none, the address.
func NameOf(tx *store.Tx, address chain.Address) string {
	if a, ok := At(tx, address); ok {
		return a.Name
	}
	return address.String()
}

// Lookup returns the live account with this name or address.
func Lookup(tx *store.Tx, name string) (Account, bool) {
	if key, ok := byName.Get(tx, fold(name)); ok {
		return byAddress.Get(tx, key)
	}
	if address, err := chain.ParseAddress(name); err == nil {
		a, ok := At(tx, address)
		return a, ok && !a.Removed()
	}
	return Account{}, false
}

// Find returns the account with this name, or the default one for no name.
func Find(tx *store.Tx, name string) (Account, error) {
	if fold(name) == "" {
		if a, ok := At(tx, Default(tx)); ok {
			return a, nil
		}
	} else if a, ok := Lookup(tx, name); ok {
		return a, nil
	}
	return Account{}, NotFound(name, All(tx))
}

// NotFound is the error for a name that none of the known accounts has.
func NotFound(name string, known []Account) error {
	if len(known) == 0 {
		return fault.New(CodeNone, "This wallet has no account yet.").WithNext("vapi init")
	}
	const most = 20
	var names []string
	for _, a := range known[:min(len(known), most)] {
		names = append(names, a.Name)
	}
	if len(known) > most {
		names = append(names, "…")
	}
	// What cannot be a name may be a secret pasted into the wrong place.
	missing := "that name"
	if name, err := ParseName(name); err == nil {
		missing = "the name " + name
	}
	return fault.New(CodeUnknown, "No account has %s. The accounts are: %s.", missing, strings.Join(names, ", ")).
		WithNext("vapi accounts")
}

// All returns the live accounts, oldest first.
func All(tx *store.Tx) []Account { return slices.DeleteFunc(Ever(tx), Account.Removed) }

// Ever returns every account, those in the trash too, oldest first.
func Ever(tx *store.Tx) []Account {
	var all []Account
	for _, a := range byAddress.Scan(tx, store.Range{}) {
		all = append(all, a)
	}
	slices.SortFunc(all, func(a, b Account) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Index, b.Index))
	})
	return all
}

// Add stores a new account. The first one becomes the default.
func Add(tx *store.Tx, a Account) error {
	if old, ok := At(tx, a.Address); ok {
		if old.Removed() {
			return fault.New(CodeExists, "%s is the removed account %s.", a.Address, old.Name).
				WithNext("vapi accounts restore %s", old.Name)
		}
		return fault.New(CodeExists, "%s is already the account %s.", a.Address, old.Name)
	}
	r, _ := rosters.Get(tx, rosterKey)
	if r.Default.IsZero() {
		r.Default = a.Address
	}
	if !a.Imported {
		r.NextIndex = max(r.NextIndex, a.Index+1)
	}
	rosters.Put(tx, rosterKey, r)
	return Save(tx, a)
}

// Save stores a changed account: renamed, removed or with a new policy.
func Save(tx *store.Tx, a Account) error {
	key := Key(a.Address)
	if old, ok := byAddress.Get(tx, key); ok && !old.Removed() {
		byName.Delete(tx, old.Name)
	}
	if !a.Removed() {
		if _, taken := byName.Get(tx, a.Name); taken {
			return fault.New(CodeExists, "There is already an account named %s.", a.Name).WithNext("vapi accounts")
		}
		byName.Put(tx, a.Name, key)
	}
	byAddress.Put(tx, key, a)
	return nil
}

// Default returns the address of the account that is used when none is named.
func Default(tx *store.Tx) chain.Address {
	r, _ := rosters.Get(tx, rosterKey)
	return r.Default
}

// SetDefault makes a the default account.
func SetDefault(tx *store.Tx, a Account) {
	r, _ := rosters.Get(tx, rosterKey)
	r.Default = a.Address
	rosters.Put(tx, rosterKey, r)
}

// NextIndex returns the lowest derivation index that was never used.
func NextIndex(tx *store.Tx) uint32 {
	r, _ := rosters.Get(tx, rosterKey)
	return r.NextIndex
}

// RetireIndexes marks every index below next as used.
func RetireIndexes(tx *store.Tx, next uint32) {
	r, _ := rosters.Get(tx, rosterKey)
	r.NextIndex = max(r.NextIndex, next)
	rosters.Put(tx, rosterKey, r)
}

// Descends reports whether a is root, or was made from it at any remove.
func Descends(tx *store.Tx, a Account, root chain.Address) bool {
	for ok := true; ok; a, ok = At(tx, a.Maker) {
		if a.Address == root {
			return true
		}
	}
	return false
}
