package accounts

import (
	"slices"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// Rename stores a under a new name, and remembers the old one.
func Rename(tx *store.Tx, a Account, name string) (Account, error) {
	former := append(slices.Clone(a.FormerNames), a.Name)
	a.Name, a.FormerNames = name, slices.DeleteFunc(former, func(old string) bool { return old == name })
	return a, Save(tx, a)
}

// FormerHolder returns an account other than a that once went by name.
func FormerHolder(tx *store.Tx, a Account, name string) (Account, bool) {
	for _, other := range Ever(tx) {
		if other.Address != a.Address && (other.Name == name || slices.Contains(other.FormerNames, name)) {
			return other, true
		}
	}
	return Account{}, false
}

// Trash returns the removed accounts, the latest first.
func Trash(tx *store.Tx) []Account {
	trash := slices.DeleteFunc(Ever(tx), func(a Account) bool { return !a.Removed() })
	slices.SortStableFunc(trash, func(a, b Account) int { return b.RemovedAt.Compare(a.RemovedAt) })
	return trash
}

// FindRemoved returns the account in the trash with this address, or the
// latest with this name.
func FindRemoved(tx *store.Tx, name string) (Account, error) {
	for _, a := range Trash(tx) {
		if a.Name == fold(name) || fold(a.Address.String()) == fold(name) {
			return a, nil
		}
	}
	return Account{}, fault.New(CodeUnknown, "No removed account has that name or address.").WithNext("vapi accounts restore")
}
