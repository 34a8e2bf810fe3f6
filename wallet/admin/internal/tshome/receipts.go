package tshome

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/receipts"
)

const (
	maxLineSize = 16 << 20
	// longestValidity stands in for the validBefore of a transfer that kept none.
	longestValidity = 24 * time.Hour
)

// A row is one line of receipts.jsonl.
type row struct {
	ID, Wallet, ResourceURL, Method, Source, Kind, PaymentID string

	Timestamp time.Time
	Outcome   receipts.Outcome
	Status    int
	LatencyMs float64
	Error     receipts.Failure
	Listing   struct{ Name string }
	Quote     struct {
		Network      string
		Asset, PayTo chain.Address
		AmountAtomic chain.Amount
	}
	Authorization authorization
	Settlement    struct {
		Outcome, Transaction string
		Evidence             json.RawMessage
	}
	Transfer struct {
		Network, Status, TxHash, ReservedOn string

		To           chain.Address
		AmountAtomic chain.Amount
		Nonce        chain.Hash
		Request      struct{ Authorization authorization }
	}
}

type authorization struct {
	From        chain.Address
	Nonce       chain.Hash
	ValidBefore json.Number
}

// Receipts calls each with every receipt that the chain can be asked about,
// oldest first. It returns how many other lines there were: calls that signed
// nothing, Solana payments, and damaged lines.
func (h *Home) Receipts(each func(receipts.Imported) error) (left int, err error) {
	const name = "receipts.jsonl"
	file, err := os.Open(filepath.Join(h.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, h.unreadable(name, err)
	}
	defer file.Close()
	lines, networks := bufio.NewScanner(bom.NewReader(file)), chain.Known()
	lines.Buffer(nil, maxLineSize)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if in, ok := h.receipt(lines.Bytes(), networks); !ok {
			left++
		} else if err := each(in); err != nil {
			return left, err
		}
	}
	if err := lines.Err(); err != nil {
		return left, h.unreadable(name, err)
	}
	return left, nil
}

func (h *Home) receipt(line []byte, networks chain.Networks) (_ receipts.Imported, ok bool) {
	var r row
	if json.Unmarshal(line, &r) != nil {
		return receipts.Imported{}, false
	}
	named, _ := h.address(r.Wallet)
	signed := cmp.Or(r.Authorization, r.Transfer.Request.Authorization)
	e := receipts.Entry{
		Time: r.Timestamp.UTC(), Nonce: cmp.Or(signed.Nonce, r.Transfer.Nonce), PaymentID: r.PaymentID,
		Terms: receipts.Terms{
			Kind: receipts.Payment, Payer: cmp.Or(signed.From, named), PayTo: cmp.Or(r.Quote.PayTo, r.Transfer.To),
			Amount: cmp.Or(r.Quote.AmountAtomic, r.Transfer.AmountAtomic), Network: cmp.Or(r.Quote.Network, r.Transfer.Network),
			Asset: r.Quote.Asset, Method: r.Method, URL: r.ResourceURL,
		},
		Listing: receipts.Listing{Source: r.Source, Name: r.Listing.Name},
		Reply: receipts.Reply{Status: r.Status, Evidence: r.Settlement.Evidence, Error: r.Error,
			Took: time.Duration(r.LatencyMs * float64(time.Millisecond))},
		State: receipts.Open,
	}
	switch {
	case r.Kind == string(receipts.Transfer):
		e.Kind = receipts.Transfer
	case r.Source == string(receipts.RouterPurchase):
		e.Kind, e.Listing.Source = receipts.RouterPurchase, ""
	}
	if network, known := networks.Find(e.Network); known {
		e.Network, e.Asset = network.CAIP2(), cmp.Or(e.Asset, network.USDC)
	}
	var err error
	if e.ValidBefore, err = signed.ValidBefore.Int64(); err != nil {
		e.ValidBefore = e.Time.Add(longestValidity).Unix()
	}
	_ = e.Transaction.UnmarshalText([]byte(cmp.Or(r.Settlement.Transaction, r.Transfer.TxHash))) // only a hint

	// As in the ledger, only the chain can say that an authorization went unused.
	served := e.Kind != receipts.Transfer && e.Reply.Served()
	if served || r.Outcome == receipts.OutcomePaid || r.Settlement.Outcome == "succeeded" || r.Transfer.Status == "sent" {
		e.State, e.Delivered = receipts.Paid, served || e.Kind == receipts.Transfer
	}
	ours := slices.ContainsFunc(h.Accounts, func(a Account) bool { return a.Address == e.Payer })
	ok = ours && r.ID != "" && !e.Time.IsZero() && e.Nonce != (chain.Hash{}) && !e.Asset.IsZero()
	return receipts.Imported{Entry: e, OldID: r.ID, Capped: e.Kind != receipts.Transfer || r.Transfer.ReservedOn != ""}, ok
}
