package wallet

import (
	"cmp"
	"context"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/link"
)

// offspringPatience bounds the link of a new account, which works without one.
const offspringPatience = 8 * time.Second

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

// An OffspringLink is how a new account stands with the hosted service.
type OffspringLink struct {
	Linked       bool `json:"linked"`
	AutoApproved bool `json:"autoApproved"`
	// Link is the code for the owner to approve.
	Link *OwnerCode `json:"link,omitempty"`
	// LinkError is why no link was begun.
	LinkError string `json:"linkError,omitempty"`
}

// An OwnerCode is what an owner needs to approve a link.
type OwnerCode struct {
	UserCode                string `json:"userCode"`
	VerificationURI         string `json:"verificationUri"`
	VerificationURIComplete string `json:"verificationUriComplete"`
	ExpiresInSeconds        int    `json:"expiresInSeconds"`
}

// LinkOffspring begins the link of an account that was just made, if begin is
// set, and reports how it stands. It never waits for a person.
func (w *Wallet) LinkOffspring(ctx context.Context, a accounts.Account, begin bool, routerAllowance *chain.Amount) (o OffspringLink) {
	if begin {
		ctx, cancel := context.WithTimeout(ctx, offspringPatience)
		defer cancel()
		grant, err := w.BeginLink(ctx, a, LinkOptions{RouterAllowance: routerAllowance})
		if err != nil {
			return OffspringLink{LinkError: err.Error()}
		}
		if o.AutoApproved = grant.AutoApproved; o.AutoApproved {
			_ = w.Links().Look(ctx, a.Address) // or it is collected in the background
		}
	}
	var g link.Grant
	_ = w.db.View(func(tx *store.Tx) error { // the account is made either way
		o.Linked = link.Stands(tx, a.Address)
		if g, _ = link.GrantOf(tx, a.Address); g.Pending() && !g.AutoApproved {
			o.Link = &OwnerCode{g.UserCode, g.VerificationURI, g.VerificationURIComplete, int(g.ExpiresAt.Sub(clock.Now()).Seconds())}
		}
		return nil
	})
	if g.Open() {
		w.watchGrant(g)
	}
	return o
}

func (w *Wallet) named(name string) bool {
	found, _ := store.Read(w.db, func(tx *store.Tx) (bool, error) { // the write that follows reports a failure
		_, found := accounts.Lookup(tx, name)
		return found, nil
	})
	return found
}
