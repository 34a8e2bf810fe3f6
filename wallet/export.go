package wallet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"iter"
	"strings"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
)

// An ExportRequest asks for receipts or, with By, for their totals. With no
// dates it covers all time.
type ExportRequest struct {
	StatsRequest
	// Format is "json" or "csv".
	Format string
}

// Export writes the receipts oldest first, however many, in little memory and
// without holding up a payment. Each write to out is of whole rows.
func (w *Wallet) Export(ctx context.Context, out io.Writer, r ExportRequest) error {
	format := strings.ToLower(strings.TrimSpace(r.Format))
	if format != "csv" && format != "json" {
		return invalid("The format must be csv or json.")
	}
	if r.Dates == (receipts.Dates{}) {
		r.Dates.Range = "all"
	}
	by, err := receipts.ParseBy(r.By)
	if err != nil {
		return err
	}
	if len(by) == 0 {
		rows, err := w.rows(ctx, r.StatsRequest)
		if err != nil {
			return err
		}
		return writeRows(out, format, rows, receipts.Row.Cells)
	}
	stats, err := w.Stats(r.StatsRequest)
	if err != nil {
		return err
	}
	groups := func(yield func(receipts.Group, error) bool) {
		for _, g := range stats.Groups {
			if !yield(g, nil) {
				return
			}
		}
	}
	return writeRows(out, format, groups, func(g receipts.Group) []receipts.Cell { return g.Cells(by) })
}

func (w *Wallet) rows(ctx context.Context, r StatsRequest) (iter.Seq2[receipts.Row, error], error) {
	period, err := r.Dates.Period(clock.Now())
	if err != nil {
		return nil, err
	}
	st, err := w.Statement(Selection{Account: r.Account, AllAccounts: r.AllAccounts, Since: period.Since, Until: period.Until})
	if err != nil {
		return nil, err
	}
	book, err := w.book(st)
	return func(yield func(receipts.Row, error) bool) {
		for e, err := range st.Entries() {
			if !yield(book.Row(e, st.networks), cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}, err
}

// writeRows leaves a JSON array open if it fails, so that a part cannot pass
// for the whole.
func writeRows[T any](out io.Writer, format string, rows iter.Seq2[T, error], cells func(T) []receipts.Cell) error {
	const flushAt = 64 << 10
	var page bytes.Buffer
	table, array := csv.NewWriter(&page), plainjson.NewEncoder(&page)
	writeLine := func(row T, field func(receipts.Cell) string) error {
		var line []string
		for _, cell := range cells(row) {
			line = append(line, safetext.Cell(field(cell)))
		}
		return table.WriteAll([][]string{line})
	}

	if format == "json" {
		page.WriteByte('[')
	} else if err := writeLine(*new(T), func(c receipts.Cell) string { return c.Column }); err != nil {
		return err
	}
	separator := ""
	for row, err := range rows {
		switch {
		case err != nil:
		case format == "json":
			page.WriteString(separator)
			err, separator = array.Encode(row), ",\n"
			page.Truncate(page.Len() - 1) // the comma goes before the newline
		default:
			err = writeLine(row, func(c receipts.Cell) string { return c.Text })
		}
		if err == nil && page.Len() >= flushAt {
			_, err = page.WriteTo(out)
		}
		if err != nil {
			return err
		}
	}
	if format == "json" {
		page.WriteString("]\n")
	}
	_, err := page.WriteTo(out)
	return err
}
