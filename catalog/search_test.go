package catalog

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/netguard"
	standin "github.com/vapi/vapi/internal/sandbox/registry"
)

// TestMain seeds the property test. -rapid.seed still picks another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "402")
	os.Exit(m.Run())
}

const payee = "0x2222222222222222222222222222222222222222"

// A stage is a registry and a Bazaar on one loopback origin.
type stage struct {
	*httptest.Server
	mux      *http.ServeMux
	registry *standin.Registry
	bazaar   *standin.Bazaar
	cfg      config.Config
	patience time.Duration
}

func newStage(t interface{ Cleanup(func()) }) *stage {
	s := &stage{mux: http.NewServeMux(), patience: time.Minute}
	s.Server, s.registry, s.bazaar = httptest.NewServer(s.mux), standin.New(s.mux), standin.NewBazaar(s.mux)
	t.Cleanup(s.Close)
	s.cfg = config.Config{
		MarketplaceDiscoveryURL: s.URL + "/api/call/discovery", DiscoveryURL: s.URL + "/api/call/services", BazaarURLs: []string{s.URL},
	}
	return s
}

func (s *stage) open() *Catalog {
	return New(&s.cfg, Options{Own: netguard.Own(), Guarded: s.Client(), Networks: chain.Known(), Patience: s.patience})
}

func (s *stage) serve(path, body string) {
	s.mux.Handle(path, standin.Answer(http.StatusOK, body))
}

func (s *stage) keep(t *testing.T, content string) {
	path := filepath.Join(t.TempDir(), "apis.json")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	s.cfg.CatalogFiles = []string{path}
}

func check(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func apiURL(n int) string { return fmt.Sprintf("https://api.example/%d/x", n) }

func bazaarRow(n int) standin.Object {
	return standin.Object{"resource": apiURL(n), "accepts": []standin.Object{{
		"scheme": "exact", "network": "base", "maxAmountRequired": "2000", "asset": chain.Known()[0].USDC, "payTo": payee,
	}}}
}

func TestPagesHoldEachAPIOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := newStage(t)
		s.bazaar.NoSearch.Store(rapid.Bool().Draw(t, "noSearch"))
		want := map[string]bool{}
		numbers := rapid.SliceOfNDistinct(rapid.IntRange(0, 40), 0, 25, rapid.ID)
		for _, n := range numbers.Draw(t, "registry") {
			want[apiURL(n)] = true
			s.registry.Add(standin.Listing{Ref: fmt.Sprint("api-", n), Name: apiURL(n), Endpoints: []standin.Endpoint{{URL: apiURL(n)}}})
		}
		for _, n := range numbers.Draw(t, "bazaar") {
			want[apiURL(n)] = true
			s.bazaar.Add(bazaarRow(n))
		}
		q := Query{Text: rapid.SampledFrom([]string{"", "example"}).Draw(t, "text")}
		for more := true; more; {
			q.Limit = rapid.IntRange(4, 12).Draw(t, "limit")
			page, err := s.open().Search(t.Context(), q)
			check(t, err)
			for _, item := range page.Items {
				url := item.Execution.URL
				if url == "" {
					url = item.Card.Title
				}
				if !want[url] || len(page.Items) > q.Limit {
					t.Fatalf("%s came twice, or the page is too long: %+v", url, page)
				}
				delete(want, url)
			}
			if more = page.NextCursor != nil; more {
				q.Cursor = *page.NextCursor
			}
		}
		if len(want) > 0 {
			t.Fatalf("never shown: %v", want)
		}
	})
}

func TestLargeBazaar(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for n := range 3000 {
		s.bazaar.Add(bazaarRow(n))
	}
	requests := func(text, wantFirst string) int {
		before := s.bazaar.Requests()
		page, err := s.open().Search(t.Context(), Query{Text: text})
		if check(t, err); len(page.Items) == 0 || page.Items[0].Ref != "bazaar:"+wantFirst || page.Items[0].Price != "$0.002" {
			t.Fatalf("%q gave %+v", text, page)
		}
		return s.bazaar.Requests() - before
	}
	if n := requests("/2987/", apiURL(2987)) + requests("", apiURL(0)); n != 2 {
		t.Errorf("a search and a browse took %d requests", n)
	}

	s.bazaar.NoSearch.Store(true)
	requests("/2987/", apiURL(2987))
	l, err := s.open().Lookup(t.Context(), "bazaar:"+apiURL(2999))
	if check(t, err); l.Endpoints[0].Payments[0] != (Payment{Scheme: "exact", Network: "eip155:8453", Asset: chain.Known()[0].USDC.String(), PayTo: payee}) {
		t.Errorf("got %+v", l)
	}

	// With no time to read on, a page says how far it got and where to go on.
	c := s.open()
	c.Patience = 1
	b, err := c.bazaars[0].search(t.Context(), query{Query: Query{Text: "x", Limit: 1}, words: []string{"/2987/"}}, position{})
	if check(t, err); b.next == nil || *b.next != (position{Scan: true, Skip: 100}) || !strings.Contains(b.note, "100 of its 3000") {
		t.Errorf("got %+v", b)
	}
}

func TestSilentAndEndlessSources(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.keep(t, `[{"url":"https://mine.example/"}]`)
	s.bazaar.Break(func(w http.ResponseWriter, r *http.Request) {
		for spaces := []byte(strings.Repeat(" ", 1<<16)); r.Context().Err() == nil; {
			_, _ = w.Write(spaces)
		}
	})
	page, err := s.open().Search(t.Context(), Query{})
	if check(t, err); !strings.Contains(page.Sources[2].Error, "over the limit") {
		t.Errorf("got %+v", page.Sources)
	}

	s.patience = 20 * time.Millisecond
	s.registry.Break(standin.Hang)
	s.bazaar.Break(standin.Hang)
	page, err = s.open().Search(t.Context(), Query{})
	if check(t, err); len(page.Items) != 1 || page.NextCursor != nil || page.Sources[1].Error != "it did not answer within 20ms" {
		t.Errorf("got %+v", page)
	}
}

func TestSourceThatFailsMidwayKeepsItsPlace(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for n := range 4 {
		s.bazaar.Add(bazaarRow(n))
		s.registry.Add(standin.Listing{Ref: fmt.Sprint("api-", n), Name: "API"})
	}
	q, shown := Query{Limit: 3}, 0
	for _, outage := range []http.HandlerFunc{nil, standin.Answer(http.StatusTooManyRequests, ""), nil} {
		s.bazaar.Break(outage)
		page, err := s.open().Search(t.Context(), q)
		if check(t, err); page.NextCursor != nil {
			q.Cursor = *page.NextCursor
		}
		shown += len(page.Items)
	}
	if shown != 7 {
		t.Errorf("three pages showed %d", shown)
	}
}

func TestSourcesLearnNoSecretsAndChooseNoOrigin(t *testing.T) {
	t.Parallel()
	s, elsewhere := newStage(t), newStage(t)
	s.cfg.BazaarURLs = []string{strings.Replace(s.URL, "//", "//me:hunter2@", 1) + "/?key=hunter2"}
	s.bazaar.Break(http.RedirectHandler(elsewhere.URL+"/discovery/resources", http.StatusFound).ServeHTTP)
	s.registry.Break(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RawQuery, "hunter2") {
			t.Errorf("the registry was asked %s", r.URL.RawQuery)
		}
		standin.Answer(http.StatusOK, `{"items":[],"services":[]}`)(w, r)
	})
	page, err := s.open().Search(t.Context(), Query{Text: s.URL + "/x?key=hunter2"})
	if check(t, err); strings.Contains(fmt.Sprint(page), "hunter2") || !strings.Contains(page.Sources[1].Error, "another origin") {
		t.Errorf("got %+v", page)
	}
	if l, err := s.open().Lookup(t.Context(), s.URL+"/x?key=hunter2"); l != nil || err != nil || elsewhere.bazaar.Requests() > 0 {
		t.Errorf("got %v, %v, and %d requests elsewhere", l, err, elsewhere.bazaar.Requests())
	}
}
