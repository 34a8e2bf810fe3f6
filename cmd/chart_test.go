package cmd

import (
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/receipts"
)

func TestTheChartShowsEveryDayOrMonthToScale(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)
	days := []receipts.Day{
		{Day: "2026-10-15", Sums: receipts.Sums{SpendUSD: 12_000_000}},
		{Day: "2026-12-30", Sums: receipts.Sums{SpendUSD: 2_000_000}},
		{Day: "2027-01-01", Sums: receipts.Sums{SpendUSD: 1_000}},
		{Day: "2027-01-02", Sums: receipts.Sums{SpendUSD: 500_000, OpenUSD: 500_000}},
	}
	for want, c := range map[string]chart{`
Spend by day (UTC)   █ paid  ░ open
  Wed 30 Dec  $2.000  ████████████████
  Thu 31 Dec       -
  Fri  1 Jan  $0.001  ▏
  Sat  2 Jan  $0.500  ████░░░░
`: chartBars(days[1:], receipts.Period{Since: now.AddDate(0, 0, -3)}, now), `
Spend by month (UTC)
  Oct 2026  $12.00  ██████████████████
  Nov 2026       -
  Dec 2026   $2.00  ███
`: chartBars(days[:2], receipts.Period{Until: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}, now)} {
		var got strings.Builder
		if drawChart(&got, c, 41); got.String() != want {
			t.Errorf("got%swant%s", &got, want)
		}
	}
}
