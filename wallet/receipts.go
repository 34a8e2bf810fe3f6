package wallet

import (
	"cmp"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A Selection picks receipts: those of one account, or of all that the caller
// may see.
type Selection struct {
	Account     string
	AllAccounts bool
	// Since is inclusive and Until exclusive. Either may be zero.
	Since, Until time.Time
	NewestFirst  bool
}

// A Statement is a selection of the ledger, ready to be read.
type Statement struct {
	// Account is the one selected, or nil for all.
	Account *accounts.Account
	// Names has every account that the caller may see, those in the trash too.
	// With one account selected it has only that one.
	Names map[chain.Address]string

	ledger   *receipts.Ledger
	query    receipts.Query
	networks chain.Networks
	confined bool
	// token, if set, keeps only what that token bought.
	token string
}

// Statement returns the selected part of the ledger.
func (w *Wallet) Statement(s Selection) (*Statement, error) {
	w.flights.catchUp()
	networks, err := w.allNetworks()
	if err != nil {
		return nil, err
	}
	st := &Statement{Names: map[chain.Address]string{}, ledger: w.ledger, networks: networks, confined: w.caller.Confine != "",
		token: w.caller.Origin.Token, query: receipts.Query{Since: s.Since, Until: s.Until, NewestFirst: s.NewestFirst}}
	return store.Read(w.db, func(tx *store.Tx) (*Statement, error) {
		if !s.AllAccounts {
			a, err := w.AccountIn(tx, s.Account)
			st.Account, st.Names[a.Address], st.query.Payer = &a, a.Name, a.Address
			return st, err
		}
		if !st.confined {
			st.Names = accounts.EveryName(tx)
			return st, nil
		}
		for _, a := range accounts.Ever(tx) {
			if w.Sees(tx, a) {
				st.Names[a.Address] = a.Name
			}
		}
		return st, nil
	})
}

// Entries yields the statement's entries, however many, in little memory.
func (s *Statement) Entries() iter.Seq2[receipts.Entry, error] {
	const fewAccounts = 32 // each is read a page at a time
	entries := s.ledger.Entries(s.query)
	if s.confined && len(s.Names) <= fewAccounts {
		entries = s.ledger.EntriesOf(slices.Collect(maps.Keys(s.Names)), s.query)
	} else if s.confined && !s.query.NewestFirst {
		entries = s.ledger.Sifted(s.Names, receipts.Period{Since: s.query.Since, Until: s.query.Until})
	}
	return func(yield func(receipts.Entry, error) bool) {
		for e, err := range entries {
			if (err != nil || s.holds(e)) && !yield(e, err) {
				return
			}
		}
	}
}

func (s *Statement) holds(e receipts.Entry) bool {
	_, visible := s.Names[e.Payer]
	return visible && (s.token == "" || s.token == e.Origin.Token)
}

// Receipt shows one of the statement's entries.
func (s *Statement) Receipt(e receipts.Entry) receipts.Receipt {
	return e.Receipt(s.Names[e.Payer], s.networks)
}

// A ReceiptList is the latest receipts, oldest first.
type ReceiptList struct {
	// Wallet is nil for the receipts of all accounts.
	Wallet   *string            `json:"wallet"`
	Receipts []receipts.Receipt `json:"receipts"`
	// More means that the limit left out older ones.
	More bool `json:"more,omitempty"`
}

// Receipts returns the latest of the selected receipts, at most limit of them.
func (w *Wallet) Receipts(s Selection, limit int) (ReceiptList, error) {
	list := ReceiptList{Receipts: []receipts.Receipt{}}
	s.NewestFirst = true
	st, err := w.Statement(s)
	if err != nil {
		return list, err
	}
	if st.Account != nil {
		list.Wallet = &st.Account.Name
	}
	for e, err := range st.Entries() {
		if err != nil {
			return list, err
		}
		if list.More = len(list.Receipts) >= limit; list.More {
			break
		}
		list.Receipts = append(list.Receipts, st.Receipt(e))
	}
	slices.Reverse(list.Receipts)
	return list, nil
}

// Entry returns the entry that goes by this id, and the account that paid.
func (w *Wallet) Entry(id string) (receipts.Entry, accounts.Account, error) {
	w.flights.catchUp()
	e, err := w.ledger.Find(id, w.caller.scope())
	if err != nil {
		return e, accounts.Account{}, err
	}
	a, err := w.owner(e.Payer, e.Origin.Token)
	if err != nil {
		return receipts.Entry{}, a, err
	}
	return e, a, nil
}

// owner returns the account that bought something, if the caller may have what
// it bought. One token may not have another's.
func (w *Wallet) owner(payer chain.Address, token string) (accounts.Account, error) {
	return store.Read(w.db, func(tx *store.Tx) (accounts.Account, error) {
		a, _ := accounts.At(tx, payer)
		if !w.seesOutlay(tx, payer, receipts.Origin{Token: token}) {
			return a, receipts.NotFound()
		}
		return a, nil
	})
}

// ReadOn returns up to limit bytes of a stored response, from offset. The id
// is the ResponseID of a truncated [Content].
func (w *Wallet) ReadOn(id string, offset, limit int64) (Content, error) {
	stored, err := w.ledger.Responses.Open(id)
	if stored == nil {
		return Content{}, cmp.Or(err, receipts.NotFound())
	}
	defer stored.Close()
	if _, err := w.owner(stored.Payer, stored.Token); err != nil {
		return Content{}, err
	}
	if offset < 0 || offset > stored.Body.Size() {
		return Content{}, invalid("The offset must be from 0 to %d, the size of the body.", stored.Body.Size())
	}
	piece, err := io.ReadAll(io.NewSectionReader(stored.Body, offset, limit+1))
	content := pieceOf(piece, stored.Header, limit)
	content.BodyBytes, content.ResponseID = stored.Body.Size(), id
	if content.Truncated {
		content.NextOffset += offset
	}
	return content, err
}
