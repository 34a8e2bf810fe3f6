package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
)

func (a *app) statsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "stats", Short: "Show spending by day and by service", Args: noArgs,
		Example: "  vapi stats --range 7d\n  vapi stats --month last --by swarm",
	}
	q := a.ledgerFlags(c, "24h")
	q.addByFlag(c)
	c.RunE = func(*cobra.Command, []string) error {
		stats, err := a.wallet.Stats(q.StatsRequest)
		if err != nil {
			return err
		}
		var result any = stats
		if q.AllAccounts {
			result = stats.Stats
		}
		return a.print(result, func(w io.Writer) {
			a.ledgerHeading(w, q)
			if stats.Totals.Calls == 0 && len(stats.Days) == 0 {
				fmt.Fprintln(w, "Nothing was spent in this period. --range all shows every day.")
				return
			}
			columns := min(cmp.Or(width(a.out), 80), 100)
			a.describeTotals(w, stats.Stats)
			drawChart(w, chartBars(stats.Days, q.period, clock.Now()), columns)
			if len(q.by) > 0 {
				fmt.Fprintln(w)
				describeGroups(w, q.by, stats.Stats)
			} else {
				describeServices(w, stats.TopServices.BySpend, columns)
			}
		})
	}
	return c
}

// printTotals is `vapi receipts --by`.
func (a *app) printTotals(q *ledgerQuery) error {
	stats, err := a.wallet.Stats(q.StatsRequest)
	if err != nil {
		return err
	}
	result := struct {
		Wallet *string          `json:"wallet"`
		Range  string           `json:"range"`
		Since  string           `json:"since,omitempty"`
		Until  string           `json:"until,omitempty"`
		Totals receipts.Sums    `json:"totals"`
		Groups []receipts.Group `json:"groups"`
	}{stats.Wallet, stats.Range, stats.Since, stats.Until, stats.Totals.Sums, append([]receipts.Group{}, stats.Groups...)}
	return a.print(result, func(w io.Writer) {
		a.ledgerHeading(w, q)
		describeGroups(w, q.by, stats.Stats)
	})
}

func (a *app) describeTotals(w io.Writer, s receipts.Stats) {
	t := s.Totals
	rows := [][2]string{{"Spent", fmt.Sprintf("%s in %s", t.SpendUSD, counted(t.Payments, "payment"))}}
	if t.SentUSD > 0 {
		rows[0][1] += fmt.Sprintf(", of which %s was sent to others", t.SentUSD)
	}
	if t.OpenUSD > 0 {
		rows = append(rows, [2]string{"Open", t.OpenUSD.String() + " may yet be spent; `vapi pay --resume` asks the chain"})
	}
	if t.MovedUSD > 0 {
		rows = append(rows, [2]string{"Moved", t.MovedUSD.String() + " between your own accounts, which is not spending"})
	}
	var outcomes []string
	for _, o := range []struct {
		outcome receipts.Outcome
		label   string
	}{
		{receipts.OutcomePaid, "paid"}, {receipts.OutcomeUnknown, "unknown"}, {receipts.OutcomeRejected, "rejected"},
		{receipts.OutcomeFailed, "failed"}, {receipts.OutcomeDeclined, "declined"}, {receipts.OutcomeSignedIn, "signed in"},
	} {
		if n := s.Outcomes[o.outcome].Count; n > 0 {
			outcomes = append(outcomes, fmt.Sprint(n, " ", o.label))
		}
	}
	if len(outcomes) > 0 {
		rows = append(rows, [2]string{"Calls", strings.Join(outcomes, ", ")})
	}
	if took := s.Latency.Total; took.P50Ms != nil {
		rows = append(rows, [2]string{"Time", fmt.Sprintf("%.0f ms at the median, %.0f ms at the 95th percentile", *took.P50Ms, *took.P95Ms)})
	}
	labelled(w, a.out, rows)
}

func describeServices(w io.Writer, services []receipts.Service, columns int) {
	if len(services) == 0 {
		return
	}
	var spent []chain.USD
	var calls []string
	for _, s := range services {
		spent, calls = append(spent, s.SpendUSD), append(calls, strconv.Itoa(s.Calls))
	}
	left, middle := alignRight("SPENT", inDollars(spent)), alignRight("CALLS", calls)
	fmt.Fprintf(w, "\nTop services\n  %s  %s  SERVICE\n", left[0], middle[0])
	for i, s := range services {
		label := strings.TrimPrefix(s.ResourceURL, "https://")
		if s.Name != s.ProviderHost {
			// The seller chose the name, so it must leave room for the host.
			label = safetext.Brief(s.Name, 24) + " (" + label + ")"
		}
		fmt.Fprintln(w, safetext.Clip(fmt.Sprintf("  %s  %s  %s", left[i+1], middle[i+1], safetext.Line(label)), columns-1))
	}
}

// describeGroups leaves out the columns of open and moved money when there is none.
func describeGroups(w io.Writer, by []receipts.Dimension, s receipts.Stats) {
	if len(s.Groups) == 0 {
		fmt.Fprintln(w, "Nothing was spent in this period.")
		return
	}
	var columns [][]string
	var spent, open, moved []chain.USD
	var payments []string
	for _, g := range append(s.Groups, receipts.Group{Sums: s.Totals.Sums}) {
		spent, open, moved = append(spent, g.SpendUSD), append(open, g.OpenUSD), append(moved, g.MovedUSD)
		payments = append(payments, strconv.Itoa(g.Payments))
	}
	columns = append(columns, alignRight("SPENT", inDollars(spent)), alignRight("PAYMENTS", payments))
	if s.Totals.OpenUSD > 0 {
		columns = append(columns, alignRight("OPEN", inDollars(open)))
	}
	if s.Totals.MovedUSD > 0 {
		columns = append(columns, alignRight("MOVED", inDollars(moved)))
	}

	// The labels go last, where a long one can push no figure out of line.
	labels := make([][]string, len(s.Groups)+1)
	for _, d := range by {
		labels[0] = append(labels[0], strings.ToUpper(string(d)))
		for i, g := range s.Groups {
			labels[i+1] = append(labels[i+1], cmp.Or(g.Of(d), "(none)"))
		}
	}
	var aligned strings.Builder
	table(&aligned, labels...)
	for i, label := range strings.Split(aligned.String()+"in all", "\n") {
		for _, column := range columns {
			fmt.Fprint(w, column[i], "  ")
		}
		fmt.Fprintln(w, label)
	}
}

// inDollars writes amounts exactly, all with the same number of decimals.
func inDollars(amounts []chain.USD) []string {
	decimals := func(text string) int { return len(text) - strings.IndexByte(text, '.') }
	texts, most := make([]string, len(amounts)), 0
	for i, amount := range amounts {
		texts[i] = amount.String()
		most = max(most, decimals(texts[i]))
	}
	for i, text := range texts {
		texts[i] += strings.Repeat("0", most-decimals(text))
	}
	return texts
}

// alignRight returns a column of figures under its title.
func alignRight(title string, figures []string) []string {
	column, widest := append([]string{title}, figures...), 0
	for _, text := range column {
		widest = max(widest, len(text))
	}
	for i, text := range column {
		column[i] = fmt.Sprintf("%*s", widest, text)
	}
	return column
}

// counted gives "1 payment" or "2 payments".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
