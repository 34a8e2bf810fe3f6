package wallet

import (
	"cmp"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
)

// An Offspring is an account that an agent asked for.
type Offspring struct {
	accounts.Account
	// Created is false if the name was in use. That account is left as it is.
	Created bool
	// Next is the command by which a person can give it the caps that were
	// asked for, if it has less.
	Next string
}

// AddOffspring makes an account from the caller's own. It gets the caps asked
// for, as far as it can inherit them.
func (w *Wallet) AddOffspring(name string, perCall, perDay *chain.Amount) (Offspring, error) {
	name, err := accounts.ParseName(name)
	if err != nil {
		return Offspring{}, err
	}
	maker, err := w.Account("")
	if err != nil {
		return Offspring{}, err
	}
	asked, wanted := CapsChange{PerCall: perCall, PerDay: perDay}, maker.Inherit()
	if perDay == nil && perCall != nil && *perCall > wanted.PerDay {
		asked.PerDay = perCall
	}
	if err := asked.Apply(&wanted); err != nil {
		return Offspring{}, err
	}

	var o Offspring
	if !w.named(name) {
		_, err = w.AddAccount(NewAccount{Name: name, Maker: &maker})
		if o.Created = err == nil; !o.Created && !w.named(name) { // or another call has just made it
			return o, err
		}
	}
	o.Account, err = w.Tighten(name, func(p *accounts.Policy) error {
		if o.Created {
			p.PerCall, p.PerDay = min(p.PerCall, wanted.PerCall), min(p.PerDay, wanted.PerDay)
		}
		return nil
	})
	if *cmp.Or(perCall, &o.PerCall) > o.PerCall || *cmp.Or(perDay, &o.PerDay) > o.PerDay {
		o.Next = asked.Command(name)
	}
	return o, err
}

func (w *Wallet) named(name string) bool {
	found, _ := store.Read(w.db, func(tx *store.Tx) (bool, error) { // the write that follows reports a failure
		_, found := accounts.Lookup(tx, name)
		return found, nil
	})
	return found
}
