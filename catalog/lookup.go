package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// Lookup returns the listing with this id, from the most trusted source that
// has it. No search need have come first.
//
// An id may be a URL. That can be called whether or not anyone lists it, so the
// listing is then nil, with no error, if none was found.
func (c *Catalog) Lookup(ctx context.Context, id string) (*Listing, error) {
	id = strings.TrimSpace(id)
	kind, name := splitID(id)
	if name == "" || (!exact(id) && !IsURL(id)) {
		return nil, fault.Usage(fault.InvalidInput, "An id is one line of at most %d characters, as a search gives it.", maxID)
	}
	sources := c.sources()
	if IsURL(name) {
		o, err := c.origin(name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, o)
	}
	sources = slices.DeleteFunc(sources, func(s source) bool { return kind != "" && kindOf(s) != kind })
	if len(sources) == 0 {
		setting := map[string]string{SourceFile: "catalogFiles <file>", SourceBazaar: "bazaarUrls <url>"}[kind]
		return nil, fault.New(NotFound, "That is a %s: id, and the settings name no such catalog. Nothing was paid.", kind).
			WithNext("vapi config set %s", setting)
	}

	// Files go first and alone, so that no one is told of an id that is the user's own.
	split := len(slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return kindOf(s) != SourceFile }))
	l, fileErr := c.first(ctx, sources[:split], name)
	switch own := l != nil || fault.Is(fileErr, Unusable); {
	case own && kind == "" && !IsURL(id):
		// If a bare id could mean a file's entry, it would pass to a stranger the day that the file broke.
		return nil, fault.Usage(fault.InvalidInput, "A catalog file has that id. Write %s:%s for it, or %s:%[2]s for the registry's. Nothing was paid.",
			SourceFile, safetext.Excerpt(id, maxTitle), SourceRegistry).WithNext("vapi inspect %s", safetext.Quote(SourceFile+":"+id))
	case own:
		return l, fileErr
	}
	if kind == "" && !IsURL(id) && strings.ContainsAny(id, "/?") { // it may hold a key, and is no slug
		return nil, fault.Usage(netguard.InvalidURL, "That is neither a listing's id nor a URL, which starts with https://. Nothing was paid.")
	}
	l, err := c.first(ctx, sources[split:], name)
	if l == nil && kind == SourceBazaar && IsURL(name) {
		l, err = c.hunt(ctx, name)
	}
	if kind == SourceFile {
		err = fileErr
	}
	switch {
	case l != nil || IsURL(id):
		return l, nil
	case fault.Is(err, Unusable):
		return nil, err
	case err != nil:
		return nil, fault.New(Unavailable, "The listing %s could not be looked up. %s. Nothing was paid.", safetext.Excerpt(id, maxTitle), safetext.Excerpt(err.Error(), maxSummary)).
			WithNext("vapi config list")
	}
	advice := ""
	if kind == "" && strings.Contains(id, ".") {
		advice = " A URL starts with https://."
	}
	return nil, fault.New(NotFound, "No catalog lists %s.%s Nothing was paid.", safetext.Excerpt(id, maxTitle), advice).
		WithNext("vapi search %s", safetext.Quote(safetext.Excerpt(name, maxLabel)))
}

// splitID separates the source that an id names, if it names one.
func splitID(id string) (kind, name string) {
	kind, name, found := strings.Cut(id, ":")
	if !found || !slices.Contains([]string{SourceFile, SourceRegistry, SourceBazaar}, kind) {
		return "", id
	}
	return kind, name
}

// first asks the sources at once, and takes their answers in order.
func (c *Catalog) first(ctx context.Context, sources []source, id string) (_ *Listing, failed error) {
	type answer struct {
		listing *Listing
		err     error
	}
	ctx, cancel := patiently(ctx, c.Patience)
	defer cancel()
	answers := make([]chan answer, len(sources))
	for i, s := range sources {
		answers[i] = make(chan answer, 1)
		go func() {
			l, err := s.lookup(ctx, id)
			answers[i] <- answer{l, err}
		}()
	}
	for i, s := range sources {
		a := <-answers[i]
		if a.listing != nil {
			return a.listing, nil
		}
		if fault.Is(a.err, Unusable) {
			return nil, a.err
		}
		if a.err != nil && failed == nil {
			failed = fmt.Errorf("%s: %w", s.name(), a.err)
		}
	}
	return nil, failed
}

// hunt reads whole Bazaars, which takes longer than a search may.
func (c *Catalog) hunt(ctx context.Context, target string) (_ *Listing, failed error) {
	ctx, cancel := patiently(ctx, 3*c.Patience)
	defer cancel()
	for _, z := range c.bazaars {
		l, err := z.hunt(ctx, target)
		if l != nil {
			return l, nil
		}
		if err != nil && failed == nil {
			failed = fmt.Errorf("%s: %w", z.name(), err)
		}
	}
	return nil, failed
}
