package wallet

import (
	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A StatsRequest asks for the totals of one account, or of all that the caller
// may see.
type StatsRequest struct {
	Account     string
	AllAccounts bool
	// Dates are the last 24 hours if none is set.
	Dates receipts.Dates
	// By splits the totals: account, service, swarm or run, with commas between.
	By string
}

// Stats are the totals of a period.
type Stats struct {
	// Wallet is nil for the totals of all accounts.
	Wallet *string `json:"wallet"`
	receipts.Stats
}

// Stats adds up the ledger. It asks the chain nothing.
func (w *Wallet) Stats(r StatsRequest) (Stats, error) {
	if r.Dates == (receipts.Dates{}) {
		r.Dates.Range = "24h"
	}
	period, err := r.Dates.Period(clock.Now())
	if err != nil {
		return Stats{}, err
	}
	by, err := receipts.ParseBy(r.By)
	if err != nil {
		return Stats{}, err
	}
	st, err := w.Statement(Selection{Account: r.Account, AllAccounts: r.AllAccounts, Since: period.Since, Until: period.Until})
	if err != nil {
		return Stats{}, err
	}
	q := receipts.StatsQuery{Period: period, By: by}
	if q.Book, err = w.book(st); err != nil {
		return Stats{}, err
	}
	var stats Stats
	if st.Account != nil {
		stats.Wallet = &st.Account.Name
	}
	if st.token != "" { // neither summaries nor the audit trail say which token asked
		stats.Stats, err = w.ledger.StatsOf(st.Entries(), q)
		return stats, err
	}
	if q.Unsigned, err = w.unsignedCalls(st, period); err != nil {
		return Stats{}, err
	}
	stats.Stats, err = w.ledger.Stats(q)
	return stats, err
}

// book adds to a statement's accounts those that the caller may not see, since
// a transfer to one of them is not spending either.
func (w *Wallet) book(st *Statement) (receipts.Book, error) {
	return store.Read(w.db, func(tx *store.Tx) (receipts.Book, error) {
		book := receipts.Book{Names: st.Names, Own: map[chain.Address]string{}}
		for _, a := range accounts.Ever(tx) {
			if book.Own[a.Address] = ""; w.Sees(tx, a) {
				book.Own[a.Address] = a.Name
			}
		}
		return book, nil
	})
}

// unsignedCalls counts the refusals and sign-ins, which only the audit trail has.
// Asking a person is no refusal: the call may yet be paid.
func (w *Wallet) unsignedCalls(st *Statement, period receipts.Period) (map[receipts.Outcome]int, error) {
	outcomes := map[string]receipts.Outcome{receipts.EventRefused: receipts.OutcomeDeclined, EventSignedIn: receipts.OutcomeSignedIn}
	counts := map[receipts.Outcome]int{}
	for event, err := range audit.Events(w.db, period.Since) {
		if err != nil {
			return nil, err
		}
		_, selected := st.Names[chain.Address(common.HexToAddress(event.Address))]
		if outcome, ok := outcomes[event.Name]; ok && selected && period.Holds(event.Time) && event.Code != receipts.CodeApprovalRequired {
			counts[outcome]++
		}
	}
	return counts, nil
}
