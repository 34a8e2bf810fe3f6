package cmd

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/receipts"
)

// maxChartDays is the longest period that is drawn by day and not by month.
const maxChartDays = 62

// A chart has a bar for each day or month, with or without spending.
type chart struct {
	unit        string
	labels      []string
	spent, open []chain.USD
}

// chartBars runs from the period's start, or else the first spending, to its
// end or today.
func chartBars(days []receipts.Day, period receipts.Period, now time.Time) chart {
	if len(days) == 0 {
		return chart{}
	}
	const day = 24 * time.Hour
	dateOf := func(d receipts.Day) time.Time {
		date, _ := time.Parse(time.DateOnly, d.Day) // the ledger wrote it
		return date
	}
	first, last := period.Since.Truncate(day), now
	if !period.Until.IsZero() && period.Until.Before(now) {
		last = period.Until.Add(-1)
	}
	if latest := dateOf(days[len(days)-1]); latest.After(last) {
		last = latest
	}
	if last.Sub(first) >= maxChartDays*day {
		first = dateOf(days[0])
	}
	c, layout, months, step := chart{unit: "day"}, "Mon _2 Jan", 0, 1
	if last.Sub(first) >= maxChartDays*day {
		c.unit, layout, months, step = "month", "Jan 2006", 1, 0
		first = first.AddDate(0, 0, 1-first.Day())
	}
	for start := first; !start.After(last); {
		end := start.AddDate(0, months, step)
		var spent, open chain.USD
		for ; len(days) > 0 && dateOf(days[0]).Before(end); days = days[1:] {
			spent, open = spent+days[0].SpendUSD, open+days[0].OpenUSD
		}
		c.labels, c.spent, c.open = append(c.labels, start.Format(layout)), append(c.spent, spent), append(c.open, open)
		start = end
	}
	return c
}

func drawChart(w io.Writer, c chart, columns int) {
	var longest chain.USD
	legend := ""
	for i := range c.labels {
		if longest = max(longest, c.spent[i]+c.open[i]); c.open[i] > 0 {
			legend = "   █ paid  ░ open"
		}
	}
	if longest == 0 {
		return
	}
	fmt.Fprintf(w, "\nSpend by %s (UTC)%s\n", c.unit, legend)
	for i, amount := range alignRight("", inDollars(c.spent))[1:] {
		if c.spent[i] == 0 {
			amount = fmt.Sprintf("%*s", len(amount), "-")
		}
		start := fmt.Sprintf("  %s  %s  ", c.labels[i], amount)
		scale := float64(max(columns-len(start)-3, 10)) / float64(longest)
		fmt.Fprintln(w, strings.TrimRight(start+bar(float64(c.spent[i])*scale, float64(c.open[i])*scale), " "))
	}
}

// bar draws two lengths, given in columns. Neither is so short as to vanish.
func bar(solid, shaded float64) string {
	if shaded > 0 { // a part of a column would leave a gap between the two
		return strings.Repeat("█", int(math.Ceil(solid))) + strings.Repeat("░", max(int(shaded), 1))
	}
	eighths := int(math.Ceil(solid * 8))
	return strings.Repeat("█", eighths/8) + string([]rune(" ▏▎▍▌▋▊▉")[eighths%8])
}
