package accounts

import (
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// EveryName returns the name of each of [Ever]. It decodes only the accounts in
// the trash, since the index has the names of the rest.
func EveryName(tx *store.Tx) map[chain.Address]string {
	names := map[chain.Address]string{}
	for name, key := range byName.Scan(tx, store.Range{}) {
		names[chain.Address([]byte(key))] = name
	}
	for key := range store.Index(byAddress).Scan(tx, store.Range{}) {
		if address := chain.Address([]byte(key)); names[address] == "" {
			names[address] = NameOf(tx, address)
		}
	}
	return names
}
