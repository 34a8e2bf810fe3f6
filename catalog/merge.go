package catalog

import (
	"cmp"
	"slices"

	"github.com/vapi/vapi/internal/safetext"
)

// compose deals the sources' rows into a page, one from each in turn, so that
// each keeps its own ranking and a large source cannot bury a small one.
func compose(q query, sources []source, batches []*batch, at *cursor) Page {
	fold(batches, at)
	page := Page{Protocol: Protocol, Items: []Item{}, UnavailableKinds: []string{}, Sources: []Report{}}
	taken := make([]int, len(batches))
	for dealt := true; dealt; {
		dealt = false
		for i, b := range batches {
			if b == nil || taken[i] == len(b.rows) || len(page.Items) == q.Limit {
				continue
			}
			r := b.rows[taken[i]]
			page.Items, dealt = append(page.Items, r.Item), true
			taken[i]++
			for j := 0; j < len(r.urls) && q.merged; j++ {
				at.shown = append(at.shown, markOf(r.urls[j], i))
			}
		}
	}

	more := false
	for i, b := range batches {
		if b == nil {
			continue
		}
		report := Report{
			Source: sources[i].name(), LatencyMs: b.took.Milliseconds(), Count: taken[i],
			Dropped: b.count, Note: safetext.Excerpt(cmp.Or(b.note, b.first), maxSummary),
		}
		switch {
		case b.err != nil: // it keeps its place, and is asked again for the next page
			report.Error = safetext.Excerpt(b.err.Error(), maxSummary)
			if kindOf(sources[i]) == SourceRegistry {
				b.unavailableKinds = slices.DeleteFunc(slices.Clone(Kinds), func(kind string) bool { return !q.wants(kind) })
			}
		case taken[i] < len(b.rows):
			at.Places[i] = &b.rows[taken[i]].at
		default:
			at.Places[i] = b.next
		}
		// A source that has never answered is no reason for another page.
		more = more || (at.Places[i] != nil && (b.err == nil || *at.Places[i] != position{}))
		page.Sources, page.UnavailableKinds = append(page.Sources, report), append(page.UnavailableKinds, b.unavailableKinds...)
		page.RankingVersion = cmp.Or(page.RankingVersion, b.ranking)
	}
	if more {
		page.NextCursor = new(at.String())
	}
	return page
}

// fold takes out each row that a more trusted source also has, or that another
// source has shown on an earlier page.
func fold(batches []*batch, at *cursor) {
	owners := map[string]*row{}
	for i, b := range batches {
		if b == nil {
			continue
		}
		refs := map[string]bool{}
		b.rows = slices.DeleteFunc(b.rows, func(r row) bool {
			repeated := refs[r.Ref]
			refs[r.Ref] = true
			fresh := func(url string) bool { return owners[url] == nil && !at.shownElsewhere(url, i) }
			if len(r.urls) == 0 || slices.ContainsFunc(r.urls, fresh) {
				return repeated
			}
			if owner := owners[r.urls[0]]; owner != nil && !slices.Contains(owner.Sources, r.Sources[0]) {
				owner.Sources = append(owner.Sources, r.Sources[0])
			}
			return true
		})
		for j := range b.rows {
			for _, url := range b.rows[j].urls {
				owners[url] = cmp.Or(owners[url], &b.rows[j])
			}
		}
	}
}
