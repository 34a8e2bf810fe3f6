package openapi

import (
	"net/url"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// Origin returns the only origin that the API's calls and key go to.
func (a *API) Origin() string {
	u, err := url.Parse(a.URL)
	if err != nil {
		return ""
	}
	return netguard.Origin(u)
}

// locate settles where the API's calls go.
func (a *API) locate(d document) error {
	var at *url.URL
	if IsURL(a.Source) {
		at, _ = url.Parse(a.Source) // it has been fetched
	}
	if a.BaseURL != "" {
		base, err := parseBase(a.BaseURL)
		if err != nil {
			return fault.Usage(fault.From(err).Code, "--base-url: %w.", err)
		}
		a.URL, a.Own = trimmed(base), true
		return nil
	}
	base, err := server(d.root["servers"], at)
	if err != nil {
		return fault.Usage(BadDocument, "The document names no server that can be used (%w). Give one with --base-url.", err)
	}
	a.URL, a.Own = trimmed(base), at != nil && netguard.SameOrigin(at, base)
	return nil
}

// server picks from a list of servers the one on at's origin, else the first.
// At may be nil.
func server(servers any, at *url.URL) (first *url.URL, err error) {
	list := as[[]any](servers)
	if len(list) == 0 {
		list = []any{object{"url": "/"}}
	}
	for i, v := range list[:min(len(list), 32)] {
		address := fill(safetext.Excerpt(text(as[object](v)["url"]), maxPath), func(name string) string {
			return safetext.Excerpt(text(as[object](as[object](as[object](v)["variables"])[name])["default"]), 200)
		})
		if relative, err := url.Parse(address); err == nil && at != nil {
			address = at.ResolveReference(relative).String()
		}
		base, unfit := parseBase(address)
		if unfit == nil && at != nil && netguard.SameOrigin(at, base) {
			return base, nil
		}
		if i == 0 {
			first, err = base, unfit
		}
	}
	return first, err
}

func parseBase(address string) (*url.URL, error) {
	u, err := netguard.ParseURL(address)
	if err == nil && strings.ContainsAny(address, "?#") {
		return nil, fault.Usage(netguard.InvalidURL, "a base URL has no query; give a key with --key")
	}
	return u, err
}

func trimmed(u *url.URL) string { return strings.TrimRight(u.String(), "/") }

// fill replaces each {name} in a template.
func fill(template string, value func(name string) string) string {
	parts := strings.Split(template, "{")
	for i := 1; i < len(parts); i++ {
		name, rest, _ := strings.Cut(parts[i], "}")
		parts[i] = value(name) + rest
	}
	return strings.Join(parts, "")
}
