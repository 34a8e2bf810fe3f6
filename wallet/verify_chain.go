package wallet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

const (
	// verifyBatch is how many entries share a question to the chain, or a commit.
	verifyBatch = 90
	// maxRefusedPages in a row are taken to mean that older ones would be too.
	maxRefusedPages = 3
	// maxDated bounds the unexplained transfers whose time is looked up.
	maxDated = 100
)

// A mark stands for one transfer: its parties and amount, and its nonce or
// transaction. A nonce that was spent on other terms has another mark.
type mark [16]byte

func markOf(from, to chain.Address, amount chain.Amount, by chain.Hash) mark {
	sum := sha256.Sum256(slices.Concat(from[:], to[:], by[:], []byte(amount.Atomic())))
	return mark(sum[:])
}

// outflowMark goes by transaction only for a transfer that shows no nonce.
func outflowMark(o chain.Outflow) mark {
	return markOf(o.From, o.To, o.Amount, cmp.Or(o.Nonce, o.Transaction))
}

// entryMarks are those of the transfer that e can stand for. A transaction that
// only a seller has named explains nothing.
func entryMarks(e receipts.Entry) []mark {
	if e.State == receipts.Expired {
		return nil
	}
	marks := []mark{markOf(e.Payer, e.PayTo, e.Amount, e.Nonce)}
	if e.Confirmed {
		marks = append(marks, markOf(e.Payer, e.PayTo, e.Amount, e.Transaction))
	}
	return marks
}

// A claim is what verifying has to remember of an entry.
type claim struct {
	id                       string
	open, confirmed, matched bool
}

// claims are one network's entries in the period.
type claims struct {
	list   []*claim
	byMark map[mark]*claim
}

func newClaims() *claims { return &claims{byMark: map[mark]*claim{}} }

func (cs *claims) add(e receipts.Entry) {
	c := &claim{id: e.ID, open: e.State == receipts.Open, confirmed: e.Confirmed}
	cs.list = append(cs.list, c)
	for _, m := range entryMarks(e) {
		cs.byMark[m] = c
	}
}

// readTransfers matches all that left the accounts with the entries. It goes
// from the newest block back, since an endpoint may keep no old logs.
func (v *verifier) readTransfers(ctx context.Context, network chain.Network, cs *claims) error {
	rpc, payers := v.rpc(network), slices.Collect(maps.Keys(v.statement.Names))
	all, err := rpc.Blocks(ctx, v.period.Since, v.period.Until)
	if err != nil {
		v.unchecked(Unchecked{Network: network.Name}, err)
		return ctx.Err()
	}
	var strays []chain.Outflow
	for rest, refused := all, 0; !rest.Empty(); {
		var page chain.Span
		rest, page = rest.CutLast()
		outflows, err := rpc.Outflows(ctx, payers, page)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			if refused++; refused == 1 {
				v.unchecked(Unchecked{Network: network.Name, Blocks: []uint64{0, page.End - 1}}, err)
			} else if refused == maxRefusedPages {
				page.First, rest = rest.First, chain.Span{}
			}
			v.result.Unchecked[len(v.result.Unchecked)-1].Blocks[0] = page.First
			continue
		}
		refused = 0
		for some := range slices.Chunk(outflows, verifyBatch) {
			unmatched, err := v.match(some, cs)
			if err != nil {
				return err
			}
			strays = append(strays, unmatched...)
		}
		if v.progress != nil {
			v.progress(network.Name, all.End-page.First, all.End-all.First)
		}
	}
	if strays, err = v.dropExplained(strays, network, cs); err == nil {
		v.listUnexplained(ctx, rpc, strays)
	}
	return err
}

// match confirms the entries that the outflows are of, which spares asking the
// chain about each, and returns the other outflows.
func (v *verifier) match(outflows []chain.Outflow, cs *claims) (unmatched []chain.Outflow, err error) {
	var found []*claim
	var entries []receipts.Entry
	var shown []chain.Status
	for _, o := range outflows {
		v.result.Transfers++
		c := cs.byMark[outflowMark(o)]
		if c == nil || c.matched {
			unmatched = append(unmatched, o)
			continue
		}
		if c.matched = true; !c.confirmed {
			found, entries = append(found, c), append(entries, receipts.Entry{ID: c.id})
			shown = append(shown, chain.Status{State: chain.Used, Transaction: o.Transaction})
		}
	}
	if len(found) == 0 {
		return unmatched, nil
	}
	entries, err = v.ledger.Settle(entries, shown)
	for i, e := range entries {
		was := receipts.Paid
		if found[i].confirmed = true; found[i].open {
			was = receipts.Open
		}
		v.file(was, e)
	}
	return unmatched, err
}

// dropExplained searches the whole ledger for the strays. A payment may have been
// signed before the period and settled in it, or made while the logs were read.
func (v *verifier) dropExplained(strays []chain.Outflow, network chain.Network, cs *claims) ([]chain.Outflow, error) {
	if len(strays) == 0 {
		return nil, nil
	}
	sought := map[mark]int{}
	for i, o := range strays {
		sought[outflowMark(o)] = i
	}
	for e, err := range v.ledger.Entries(receipts.Query{Payer: v.statement.query.Payer, NewestFirst: true}) {
		if err != nil {
			return nil, err
		}
		marks := entryMarks(e)
		if e.Network != network.CAIP2() || len(marks) == 0 || cs.byMark[marks[0]] != nil {
			continue
		}
		for _, m := range marks {
			if i, ok := sought[m]; ok {
				strays[i] = chain.Outflow{}
				delete(sought, m)
				break
			}
		}
		if len(sought) == 0 {
			break
		}
	}
	return slices.DeleteFunc(strays, func(o chain.Outflow) bool { return o == chain.Outflow{} }), nil
}

func (v *verifier) listUnexplained(ctx context.Context, rpc *chain.Client, strays []chain.Outflow) {
	slices.SortStableFunc(strays, func(a, b chain.Outflow) int { return cmp.Compare(a.Block, b.Block) })
	dating := true
	for i, o := range strays {
		u := Unexplained{
			Wallet: v.statement.Names[o.From], From: o.From, To: o.To, AmountUSD: chain.USD(o.Amount), Network: rpc.Network().CAIP2(),
			Block: o.Block, Transaction: o.Transaction, Nonce: o.Nonce, ExplorerURL: rpc.Network().TxURL(o.Transaction),
		}
		if dating && i < maxDated {
			t, err := rpc.TimeOf(ctx, o.Block)
			if dating = err == nil; dating {
				u.Timestamp = clock.ISO(t)
			}
		}
		v.result.Unexplained = append(v.result.Unexplained, u)
	}
}

// askAboutRest asks the token about each entry that no transfer has confirmed.
func (v *verifier) askAboutRest(ctx context.Context, network string, cs *claims) error {
	rest := slices.DeleteFunc(cs.list, func(c *claim) bool { return c.confirmed })
	unanswered := len(rest)
	var failure error
	for some := range slices.Chunk(rest, verifyBatch) {
		entries, err := store.Read(v.db, func(tx *store.Tx) (entries []receipts.Entry, err error) {
			entries = make([]receipts.Entry, len(some))
			for i := 0; i < len(some) && err == nil; i++ {
				entries[i], err = receipts.Get(tx, some[i].id)
			}
			return entries, err
		})
		if err != nil {
			return err
		}
		for i, f := range v.reconcile(ctx, entries) {
			if failure = cmp.Or(failure, f.err); f.err == nil {
				unanswered--
				v.file(entries[i].State, f.Entry)
			}
		}
		if failure != nil {
			v.unchecked(Unchecked{Network: network, Receipts: unanswered}, failure)
			break
		}
	}
	return ctx.Err()
}
