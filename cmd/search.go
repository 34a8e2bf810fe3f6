package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/wallet"
)

func (a *app) discoveryCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.inspectCommand(), a.checkCommand()}
}

func (a *app) searchCommand() *cobra.Command {
	in := wallet.SearchInput{Reach: wallet.ReachLoopback}
	c := &cobra.Command{
		Use:   "search [words or url]",
		Short: "Find APIs that take payment",
		Long: `Search the registry, and the Bazaars and files in your settings. Given a URL,
search that origin's own documents too.`,
		Example: `  vapi search tide tables
  vapi search https://api.example.com`,
		RunE: func(c *cobra.Command, args []string) error {
			if in.Limit == 0 {
				return usage(c, "The limit must be from 1 to %d.", catalog.MaxLimit)
			}
			in.Text = strings.Join(args, " ")
			result, err := a.wallet.Search(c.Context(), in)
			if err != nil {
				return err
			}
			err = a.print(result, func(w io.Writer) { a.writeItems(w, result) })
			if !a.json {
				a.noteSearch(in, result)
			}
			return err
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&in.Kinds, "kind", nil, "only this `kind`: "+strings.Join(catalog.Kinds, ", "))
	f.StringVar(&in.Network, "network", "", "only on the network with this `name`")
	f.IntVar(&in.Limit, "limit", catalog.DefaultLimit, "show at most `n` results")
	f.StringVar(&in.Cursor, "cursor", "", "go on from an earlier page's `cursor`")
	f.BoolVar(&in.IncludeUnverified, "include-unverified", false, "add what the registry has not reviewed")
	f.BoolVar(&in.IncludeOutage, "include-outage", false, "add APIs that are down")
	return c
}

func (a *app) writeItems(w io.Writer, result wallet.SearchResult) {
	if len(result.Items) == 0 {
		fmt.Fprintln(w, cmp.Or(strings.Join(result.Hints, " "), "Nothing matched."))
	}
	for i, item := range result.Items {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s\n  %s\n", item.Ref, strings.Join(itemFacts(item), " · "))
		about := strings.TrimSuffix(item.Card.Title+": "+item.Card.Summary, ": ")
		if item.Card.Title == item.Card.Summary {
			about = item.Card.Title
		}
		fmt.Fprintln(w, " ", safetext.Clip(about, cmp.Or(width(a.out), 400)-3))
	}
}

// itemFacts ends with the one that the seller wrote, which so cannot pose as another.
func itemFacts(item catalog.Item) []string {
	facts := []string{"unverified", "from " + strings.Join(item.Sources, ", ")}
	if item.Verification == catalog.Verified {
		facts[0] = catalog.Verified
	}
	switch run := item.Execution; {
	case run == nil:
		facts = append(facts, item.Kind+", not callable")
	case !run.Payable:
		facts = append(facts, "not payable by vapi")
	case run.Method != "":
		facts = append(facts, run.Method)
	}
	if h := item.Health; h != nil && (h.State == "degraded" || h.State == "outage") {
		facts = append(facts, h.State)
	}
	if item.Price != "" {
		facts = append(facts, item.Price)
	}
	return facts
}

// noteSearch says what the results lack, and how to go on.
func (a *app) noteSearch(in wallet.SearchInput, result wallet.SearchResult) {
	for _, s := range result.Sources {
		switch {
		case s.Error != "":
			a.note("Not searched: %s: %s.", s.Source, s.Error)
		case s.Dropped > 1:
			a.note("%s: %d rows could not be read; %s.", s.Source, s.Dropped, s.Note)
		case s.Note != "":
			a.note("%s: %s.", s.Source, s.Note)
		}
	}
	if len(result.UnavailableKinds) > 0 && len(result.UnavailableKinds) < len(catalog.Kinds) {
		a.note("The registry's answer lacks: %s.", strings.Join(result.UnavailableKinds, ", "))
	}
	if result.NextCursor == nil {
		return
	}
	words := []string{"vapi search --cursor", *result.NextCursor}
	for _, flag := range []struct {
		given bool
		text  string
	}{
		{len(in.Kinds) > 0, "--kind " + safetext.Quote(strings.Join(in.Kinds, ","))},
		{in.Network != "", "--network " + safetext.Quote(in.Network)},
		{in.Limit != catalog.DefaultLimit, fmt.Sprint("--limit ", in.Limit)},
		{in.IncludeUnverified, "--include-unverified"},
		{in.IncludeOutage, "--include-outage"},
		{strings.HasPrefix(in.Text, "-"), "--"},
		{in.Text != "", safetext.Quote(in.Text)},
	} {
		if flag.given {
			words = append(words, flag.text)
		}
	}
	fmt.Fprintln(a.err, "More:", strings.Join(words, " ")) // one line, to be pasted
}
