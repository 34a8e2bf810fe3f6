package receipts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
)

// A Book says whose entries are being added up.
type Book struct {
	// Names has the accounts whose entries count.
	Names map[chain.Address]string
	// Own has every account of the wallet, those in the trash too. One that the
	// reader may not know of has no name.
	Own map[chain.Address]string
}

// Sums keep apart what was spent, what may yet be, and what only changed pockets.
type Sums struct {
	// SpendUSD was paid to others, in as many Payments.
	SpendUSD chain.USD `json:"spendUsd"`
	Payments int       `json:"payments"`
	// OpenUSD is signed over to others, and not yet known to be paid or expired.
	OpenUSD chain.USD `json:"openUsd"`
	// MovedUSD went to another of the wallet's own accounts.
	MovedUSD chain.USD `json:"movedUsd"`
}

// Sums returns what one entry adds to a total.
func (b Book) Sums(s *Summary) Sums {
	amount := chain.USD(s.Amount)
	switch moved := b.IsMove(s); {
	case s.State == Paid && moved:
		return Sums{MovedUSD: amount}
	case s.State == Paid:
		return Sums{SpendUSD: amount, Payments: 1}
	case s.State == Open && !moved:
		return Sums{OpenUSD: amount}
	}
	return Sums{}
}

// IsMove reports whether s is a transfer between the wallet's own accounts.
func (b Book) IsMove(s *Summary) bool {
	if s.Kind != Transfer {
		return false
	}
	_, own := b.Own[s.PayTo]
	return own
}

func (s *Sums) add(more Sums) {
	s.SpendUSD += more.SpendUSD
	s.Payments += more.Payments
	s.OpenUSD += more.OpenUSD
	s.MovedUSD += more.MovedUSD
}

// A Dimension is something that totals can be split by.
type Dimension string

// The dimensions.
const (
	ByAccount Dimension = "account"
	ByService Dimension = "service"
	BySwarm   Dimension = "swarm"
	ByRun     Dimension = "run"
)

// ParseBy reads dimensions with commas between them.
func ParseBy(list string) (by []Dimension, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		d := Dimension(strings.TrimSuffix(word, "s"))
		if d == "wallet" {
			d = ByAccount
		}
		if !slices.Contains([]Dimension{ByAccount, ByService, BySwarm, ByRun}, d) {
			return nil, fault.Usage(fault.InvalidInput, "Totals can be split by account, service, swarm or run, or by several with commas between.")
		}
		if !slices.Contains(by, d) {
			by = append(by, d)
		}
	}
	return by, nil
}

// A GroupKey says which entries a total is of. A field is empty if the totals
// are not split by it, or the entries have none.
type GroupKey struct {
	Account string `json:"account,omitempty"`
	// Address tells a removed account from a later one of the same name.
	Address chain.Address `json:"address,omitzero"`
	Service string        `json:"service,omitempty"`
	Swarm   string        `json:"swarm,omitempty"`
	Run     string        `json:"run,omitempty"`
}

// Of returns the key's value in one dimension.
func (k GroupKey) Of(d Dimension) string { return *k.field(d) }

func (k *GroupKey) field(d Dimension) *string {
	switch d {
	case ByAccount:
		return &k.Account
	case ByService:
		return &k.Service
	case BySwarm:
		return &k.Swarm
	default:
		return &k.Run
	}
}

// A Group is one line of the totals.
type Group struct {
	GroupKey
	Sums
}

type groups map[GroupKey]*Sums

func (g groups) add(by []Dimension, account string, s *Summary, sums Sums) {
	all := GroupKey{Account: account, Service: s.Service, Swarm: s.Swarm, Run: s.Run}
	var key GroupKey
	for _, d := range by {
		*key.field(d) = *all.field(d)
	}
	if key.Account != "" {
		key.Address = s.Payer
	}
	total := g[key]
	if total == nil {
		total = new(Sums)
		key.Service, key.Swarm, key.Run = strings.Clone(key.Service), strings.Clone(key.Swarm), strings.Clone(key.Run)
		g[key] = total
	}
	total.add(sums)
}

// sorted returns the groups, the one that spent most first.
func (g groups) sorted() []Group {
	var list []Group
	for key, sums := range g {
		list = append(list, Group{key, *sums})
	}
	slices.SortFunc(list, func(a, b Group) int {
		if a.SpendUSD != b.SpendUSD {
			return cmp.Compare(b.SpendUSD, a.SpendUSD)
		}
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Service, b.Service),
			cmp.Compare(a.Swarm, b.Swarm), cmp.Compare(a.Run, b.Run), slices.Compare(a.Address[:], b.Address[:]))
	})
	return list
}
