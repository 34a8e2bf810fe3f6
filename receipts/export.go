package receipts

import (
	"strconv"

	"github.com/vapi/vapi/chain"
)

// A Row is a receipt with what the accounts need of it. The sum of a column of
// rows is the total that [Stats] give.
type Row struct {
	Receipt
	Account string `json:"account"`
	Service string `json:"service"`
	// ToAccount is set for a move to another of the wallet's accounts that the
	// reader may know of.
	ToAccount string    `json:"toAccount,omitempty"`
	SpendUSD  chain.USD `json:"spendUsd"`
	OpenUSD   chain.USD `json:"openUsd"`
	MovedUSD  chain.USD `json:"movedUsd"`
}

// Row shows an entry as a line of the book.
func (b Book) Row(e Entry, networks chain.Networks) Row {
	s, account := e.Summary(), b.Names[e.Payer]
	sums := b.Sums(&s)
	row := Row{e.Receipt(account, networks), account, s.Service, "", sums.SpendUSD, sums.OpenUSD, sums.MovedUSD}
	if b.IsMove(&s) {
		row.ToAccount = b.Own[e.PayTo]
	}
	return row
}

// A Cell is one field of a table, under its column's name. Its text may be a
// seller's.
type Cell struct{ Column, Text string }

// Cells gives the row for a table. Those up to errorMessage are the columns of
// the TypeScript client, in its order.
func (r Row) Cells() []Cell {
	var transaction, status, maxPrice string
	if r.Settlement.Transaction != (chain.Hash{}) {
		transaction = r.Settlement.Transaction.Hex()
	}
	if r.Status != 0 {
		status = strconv.Itoa(r.Status)
	}
	if r.Policy.MaxPriceUSD != nil {
		maxPrice = dollars(*r.Policy.MaxPriceUSD)
	}
	return []Cell{
		{"id", r.ID}, {"timestamp", r.Timestamp}, {"outcome", string(r.Outcome)},
		{"resourceUrl", r.ResourceURL}, {"method", r.Method}, {"source", r.Source},
		{"listingName", r.Listing.Name}, {"providerHost", r.Listing.ProviderHost},
		{"network", r.Quote.Network}, {"asset", r.Quote.Asset.String()},
		{"amountAtomic", r.Quote.AmountAtomic.Atomic()}, {"amountUsd", dollars(r.Quote.AmountUSD)},
		{"payTo", r.Quote.PayTo.String()}, {"payer", r.Payer.String()}, {"transaction", transaction}, {"status", status},
		{"latencyMs", timing(r.LatencyMs)}, {"discoverMs", timing(r.Phases.DiscoverMs)}, {"quoteMs", timing(r.Phases.QuoteMs)},
		{"signMs", timing(r.Phases.SignMs)}, {"requestMs", timing(r.Phases.RequestMs)}, {"settleMs", ""},
		{"retry", strconv.Itoa(r.Retry)}, {"maxPriceUsd", maxPrice}, {"capsApplied", strconv.FormatBool(r.Policy.CapsApplied)},
		{"clientName", "vapi-network"}, {"clientVersion", ""},
		{"errorCode", string(r.Error.Code)}, {"errorMessage", r.Error.Message},

		{"account", r.Account}, {"service", r.Service}, {"swarm", r.Swarm}, {"run", r.Run}, {"token", r.Token},
		{"kind", string(r.Kind)}, {"state", string(r.State)}, {"confirmed", strconv.FormatBool(r.Confirmed)}, {"toAccount", r.ToAccount},
		{"spendUsd", dollars(r.SpendUSD)}, {"openUsd", dollars(r.OpenUSD)}, {"movedUsd", dollars(r.MovedUSD)},
		{"requestId", r.RequestID}, {"nonce", r.Authorization.Nonce.Hex()},
	}
}

// Cells gives the group for a table that is split by these dimensions.
func (g Group) Cells(by []Dimension) (cells []Cell) {
	for _, d := range by {
		if cells = append(cells, Cell{string(d), g.Of(d)}); d == ByAccount {
			cells = append(cells, Cell{"address", g.Address.String()})
		}
	}
	return append(cells, Cell{"payments", strconv.Itoa(g.Payments)},
		Cell{"spendUsd", dollars(g.SpendUSD)}, Cell{"openUsd", dollars(g.OpenUSD)}, Cell{"movedUsd", dollars(g.MovedUSD)})
}

func dollars(usd chain.USD) string { return usd.Amount().USD() }

func timing(ms float64) string {
	if ms == 0 {
		return ""
	}
	return strconv.FormatFloat(ms, 'f', -1, 64)
}
