package cmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

func (a *app) receiptCommands() []*cobra.Command {
	return []*cobra.Command{a.receiptsCommand(), a.statsCommand(), a.reportCommand()}
}

// A ledgerQuery is what the flags of a command that reads the ledger ask for.
type ledgerQuery struct {
	wallet.StatsRequest
	period receipts.Period
	by     []receipts.Dimension
}

// ledgerFlags adds the flags that pick accounts and a period, which is usual
// if none of them gives one. The query is complete once the command runs.
func (a *app) ledgerFlags(c *cobra.Command, usual string) *ledgerQuery {
	q := new(ledgerQuery)
	a.accountFlag(c, &q.Account)
	c.Flags().BoolVar(&q.AllAccounts, "all-wallets", false, "take every account")
	c.Flags().StringVar(&q.Dates.Range, "range", "", "the last `span`: 24h, 7d, 30d or all (default "+usual+")")
	c.Flags().StringVar(&q.Dates.Month, "month", "", "one UTC `month`: 2027-01, jan, this or last")
	c.Flags().StringVar(&q.Dates.Since, "since", "", "from this UTC `date` or time")
	c.Flags().StringVar(&q.Dates.Until, "until", "", "through this UTC `date`, or up to this time")
	c.PreRunE = func(c *cobra.Command, _ []string) (err error) {
		if q.AllAccounts && q.Account != "" {
			return usage(c, "Give --account or --all-wallets, not both.")
		}
		if q.Dates == (receipts.Dates{}) {
			q.Dates.Range = usual
		}
		if q.period, err = q.Dates.Period(clock.Now()); err != nil {
			return err
		}
		q.by, err = receipts.ParseBy(q.By)
		// A swarm or a run spends from many accounts, so one's part would mislead.
		if q.Account == "" && slices.ContainsFunc(q.by, func(d receipts.Dimension) bool { return d != receipts.ByService }) {
			q.AllAccounts = true
		}
		return err
	}
	return q
}

func (q *ledgerQuery) addByFlag(c *cobra.Command) {
	c.Flags().StringVar(&q.By, "by", "", "total by these `columns`: account, service, swarm, run")
	_ = c.RegisterFlagCompletionFunc("by", // fails only for a flag that does not exist
		cobra.FixedCompletions([]string{"account", "service", "swarm", "run"}, cobra.ShellCompDirectiveNoFileComp))
}

// ledgerHeading says whose receipts follow, and of what period.
func (a *app) ledgerHeading(w io.Writer, q *ledgerQuery) {
	if q.AllAccounts {
		fmt.Fprintln(w, "Wallet: all accounts")
	} else if account, err := a.wallet.Account(q.Account); err == nil {
		heading(w, wallet.IdentityOf(account))
	}
	fmt.Fprintf(w, "Period: %s\n\n", q.period)
}

func (a *app) receiptsCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "receipts", Short: "List, export and verify what was signed for", Args: noSubcommand, SuggestionsMinimumDistance: 2,
		Example: "  vapi receipts --limit 20\n  vapi receipts --month last --by account",
	}
	q := a.ledgerFlags(c, "all")
	q.addByFlag(c)
	limit := c.Flags().Int("limit", 1000, "show the latest `n`")
	c.RunE = func(c *cobra.Command, _ []string) error {
		switch limited := c.Flags().Changed("limit"); {
		case *limit < 0:
			return usage(c, "--limit cannot be negative.")
		case len(q.by) > 0 && limited:
			return usage(c, "--by totals the whole period, so it takes no --limit.")
		case len(q.by) > 0:
			return a.printTotals(q)
		default:
			return a.listReceipts(q, *limit, limited)
		}
	}
	c.AddCommand(a.exportCommand(), a.verifyCommand())
	return c
}

func (a *app) listReceipts(q *ledgerQuery, limit int, limited bool) error {
	list, err := a.wallet.Receipts(wallet.Selection{Account: q.Account, AllAccounts: q.AllAccounts, Since: q.period.Since, Until: q.period.Until}, limit)
	if err != nil {
		return err
	}
	var result any = list
	if q.AllAccounts {
		result = list.Receipts
	}
	err = a.print(result, func(w io.Writer) {
		a.ledgerHeading(w, q)
		a.describeReceipts(w, list.Receipts)
	})
	if list.More && !limited {
		a.note("These are the latest %d. --limit shows more, and `vapi receipts export` all.", limit)
	}
	return err
}

func (a *app) exportCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "export --format csv|json", Short: "Write receipts, or their totals, as CSV or JSON", Args: noArgs,
		Example: "  vapi receipts export --format csv --month last --all-wallets > month.csv\n" +
			"  vapi receipts export --format csv --month last --by account,service",
	}
	q := a.ledgerFlags(c, "all")
	q.addByFlag(c)
	format := c.Flags().String("format", "", "write this `format`: csv or json")
	c.RunE = func(c *cobra.Command, _ []string) error {
		switch {
		case a.json && *format != "" && !strings.EqualFold(*format, "json"):
			return usage(c, "--json goes only with --format json.")
		case a.json:
			*format = "json"
		case *format == "":
			return usage(c, "Give --format csv or --format json.")
		}
		var out io.Writer = a.out
		if a.outTerminal {
			out = escapingWriter{a.out}
		}
		err := a.wallet.Export(c.Context(), out, wallet.ExportRequest{StatsRequest: q.StatsRequest, Format: *format})
		if errors.Is(err, syscall.EPIPE) {
			return nil // the reader, such as head, has had enough
		}
		return err
	}
	return c
}

// An escapingWriter applies [escapeUnprintable] to each write.
type escapingWriter struct{ w io.Writer }

func (e escapingWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(e.w, escapeUnprintable(string(p)))
	return len(p), err
}

func (a *app) describeReceipts(w io.Writer, list []receipts.Receipt) {
	if len(list) == 0 {
		fmt.Fprintln(w, "There are no receipts.")
	}
	for _, r := range list {
		describeReceipt(w, r)
	}
}

func describeReceipt(w io.Writer, r receipts.Receipt) {
	state := string(r.State)
	if r.State == receipts.Paid && !r.Delivered && r.Kind != receipts.Transfer {
		state = "paid, not delivered"
	}
	fmt.Fprintf(w, "%s  %s  %s  from %s\n", toTheSecond(r.Timestamp), r.Quote.AmountUSD, state, r.Wallet)
	if r.Kind == receipts.Transfer {
		fmt.Fprintln(w, "  to", r.Quote.PayTo)
	} else {
		fmt.Fprintln(w, " ", r.Method, safetext.Brief(r.ResourceURL, 200))
	}
	fmt.Fprintln(w, "  receipt", r.ID)
}

// toTheSecond shows a result's timestamp to a person.
func toTheSecond(iso string) string {
	when, _, _ := strings.Cut(strings.Replace(iso, "T", " ", 1), ".")
	return when + " UTC"
}
