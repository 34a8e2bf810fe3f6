package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// A file is a list that the user keeps. Only the settings can name one.
type file struct {
	*Catalog
	path string
	read func() (shelf, error)
}

func newFile(c *Catalog, path string) *file {
	f := &file{Catalog: c, path: path}
	f.read = sync.OnceValues(f.load)
	return f
}

func (f *file) name() string { return SourceFile + " " + filepath.Base(f.path) }

func (f *file) search(_ context.Context, q query, from position) (batch, error) {
	s, err := f.read()
	return f.searchShelf(s, q, from), err
}

func (f *file) lookup(_ context.Context, id string) (*Listing, error) {
	s, err := f.read()
	return find(s.listings, id), cmp.Or(err, s.unusable[id])
}

func (f *file) load() (s shelf, _ error) {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return s, errors.New("it is not a regular file") // opening a pipe could wait for ever
	}
	opened, err := os.Open(f.path)
	if err != nil {
		return s, err
	}
	defer opened.Close()
	data, err := netguard.ReadAll(opened, MaxDocument, "it")
	if err != nil {
		return s, err
	}
	if data = bom.Strip(data); !utf8.Valid(data) {
		return s, errors.New("it is not saved as UTF-8")
	}
	v, err := decode(data)
	if err != nil {
		return s, err
	}
	doc := asObject(v)
	if version := cmp.Or(doc.text("version"), "1"); version != "1" && version != "1.0" {
		return s, fmt.Errorf("it has version %s, and this vapi reads version 1", safetext.Excerpt(version, maxLabel))
	}
	if doc["paths"] != nil {
		s = f.readOpenAPI(doc, nil)
		for i := range s.listings {
			s.listings[i].ID, s.listings[i].Source = SourceFile+":"+s.listings[i].ID, SourceFile
		}
		return s, nil
	}
	for _, list := range []any{v, doc["services"], doc["items"]} {
		if entries, ok := list.([]any); ok {
			return f.readEntries(entries), nil
		}
	}
	return s, errors.New(`it has no "services" list`)
}

func (f *file) readEntries(entries []any) (s shelf) {
	for i, v := range entries {
		if l, err := f.readEntry(asObject(v)); err != nil {
			s.reject(i, asObject(v).text("id"), err)
		} else {
			s.listings = append(s.listings, l)
		}
	}
	s.listings = join(s.listings)
	return s
}

// readEntry takes a Bazaar's row, the registry's record of a service, or an
// endpoint that stands for a whole service.
func (f *file) readEntry(o object) (Listing, error) {
	if o["resource"] != nil {
		return f.readResource(o, SourceFile)
	}
	if o == nil {
		return Listing{}, errors.New("it is not an object")
	}
	if o["endpoints"] == nil {
		endpoint := maps.Clone(o)
		delete(endpoint, "name")
		o["endpoints"], o["id"] = []any{map[string]any(endpoint)}, cmp.Or(o.text("id"), o.text("url"))
	}
	for _, v := range o.list("endpoints") {
		if err := spellOut(asObject(v), o); err != nil {
			return Listing{}, err
		}
	}
	l, err := f.readService(o)
	l.ID, l.Source = SourceFile+":"+l.ID, SourceFile
	return l, err
}

// spellOut turns the short "payTo" and "network", of an endpoint or of its
// service, into the registry's form.
func spellOut(endpoint, service object) error {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(endpoint)), slices.Collect(maps.Keys(service))) {
		// Passing over a misspelt payee would let the seller name any.
		if folded := strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(key)); key != "payTo" && (folded == "payto" || folded == "payee") {
			return fmt.Errorf(`it has the key %q, which must be spelt "payTo"`, key)
		}
	}
	short := object(service.only("payTo", "network"))
	maps.Copy(short, endpoint.only("payTo", "network"))
	switch {
	case endpoint == nil || endpoint["payment"] != nil:
	case short["payTo"] != nil:
		endpoint["payment"] = map[string]any(short)
	case service["payment"] != nil:
		endpoint["payment"] = service["payment"]
	case short["network"] != nil:
		endpoint["networks"] = []any{short["network"]}
	}
	return nil
}
