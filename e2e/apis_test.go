package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

// newAPIWorld is a world whose Router, like its chain and registry, is local.
func newAPIWorld(t *testing.T) *world {
	w := newWorld(t)
	must(t, config.Set(w.home.Dir, "routerUrl", w.ModelURL))
	return w
}

// host serves a handler on an origin of its own.
func (w *world) host(handler http.Handler) string {
	origin, err := w.Listen(handler)
	must(w.t, err)
	return origin
}

// document writes an OpenAPI document with these top-level fields.
func (w *world) document(fields string) string {
	path := filepath.Join(w.t.TempDir(), "openapi.json")
	must(w.t, os.WriteFile(path, []byte(`{"openapi":"3.0.3",`+fields+`}`), 0o600))
	return path
}

func (w *world) homeLacks(texts ...string) {
	w.t.Helper()
	must(w.t, filepath.WalkDir(w.home.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(string(data), text) {
				w.t.Errorf("%s holds %q", path, text)
			}
		}
		return err
	}))
}

// keepsToClientRules checks every listed tool for what some client would refuse.
func (s *mcpSession) keepsToClientRules() {
	s.t.Helper()
	var check func(at string, schema *jsonschema.Schema)
	check = func(at string, schema *jsonschema.Schema) {
		if schema == nil || schema.Type == "" || schema.Ref != "" || len(schema.AnyOf)+len(schema.OneOf)+len(schema.AllOf) > 0 {
			s.t.Fatalf("%s is not of one plain type", at)
		}
		if schema.Type == "array" {
			check(at+"[]", schema.Items)
		}
		for name, property := range schema.Properties {
			check(at+"."+name, property)
		}
	}
	portable := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,53}$`)
	for name, tool := range s.tools {
		equal(s.t, name+" is portable", portable.MatchString(strings.Replace(name, ".", "_", 1)), true)
		equal(s.t, name+" takes", schemaOf(tool.InputSchema).Type, "object")
		check(name, schemaOf(tool.InputSchema))
	}
}

func (s *mcpSession) listing() string {
	list, err := s.client.ListTools(s.t.Context(), nil)
	must(s.t, err)
	var wire strings.Builder
	must(s.t, json.NewEncoder(&wire).Encode(list))
	return wire.String()
}

// tides returns a document, and its paid server, which wants a key in the query.
func (w *world) tides(key string, sold *seller.Seller) (document, base string) {
	sold.Price, sold.Handler = cent, func(w http.ResponseWriter, r *http.Request) {
		seller.JSON(http.StatusOK, arguments{"keyed": r.FormValue("token") == key, "port": r.FormValue("port"), "asked": r.URL.RawQuery})(w, r)
	}
	u, err := url.Parse(w.Sell(sold).URL)
	must(w.t, err)
	return w.document(fmt.Sprintf(`"components":{"securitySchemes":{"k":{"type":"apiKey","in":"query","name":"token"}}},"paths":{%q:{
		"get":{"operationId":"peek","parameters":[{"name":"port","in":"query","schema":{"type":"string"}}]},
		"post":{"operationId":"tide","x-payment-info":{"price":"0.01"},"parameters":[{"name":"port","in":"query","required":true,"schema":{"type":"string"}}]},
		"delete":{"operationId":"drain"}}}`, u.Path)), "http://" + u.Host
}

func TestAPIsAPaidToolKeepsToTheLimitsAndPaysOnce(t *testing.T) {
	var dropped atomic.Bool
	dropFirst := func(sale *seller.Sale) bool { return !dropped.Swap(true) && seller.Drop(sale) }
	w, sold := newAPIWorld(t), &seller.Seller{ServeResend: true, AfterSettle: dropFirst}
	const key = "q-7c1e&90+ab"
	document, base := w.tides(key, sold)
	s := w.mcp()
	w.feeding(key).json("apis", "add", "sea", document, "--base-url", base, "--key").ok().has("tools.1.price", "$0.01").has("withheld.0", "drain")
	equal(t, "a running server lists the price", strings.Contains(s.listing(), "Price: $0.01"), true)

	brest := arguments{"port": "Brest", "requestId": "r1"}
	s.call("sea.tide", arguments{"port": "Brest", "maxPriceUsd": 0.005}).exits(1)
	s.call("sea.drain", nil).fails("unknown_tool", 2)
	equal(t, "signatures", sold.Signatures(), 0)
	s.call("sea.tide", brest).fails("settlement_unknown", 3)
	// The open payment is on disk, in base64, and repeats the URL that the seller saw.
	for _, start := range []string{"en=q-7c1e", "n=q-7c1e%", "=q-7c1e%2"} {
		w.homeLacks(base64.StdEncoding.EncodeToString([]byte(start)))
	}
	s.call("sea.tide", brest).ok().has("body.keyed", "true").has("repeated", "true").has("body.asked", "port=Brest&token=[redacted]")
	s.call("sea.tide", brest).ok().has("replayed", "true")
	equal(t, "spent", w.spent(), cent)

	w.json("apis", "call", "sea", "peek", "port=Cork").ok().has("body.port", "Cork").has("payment.amountAtomic", "10000").has("resourceUrl", sold.URL+"?port=Cork")
	reader := w.mcp("--read-only", "--toolsets", "sea")
	equal(t, "read-only tools", strings.Join(reader.names(), " "), "sea.peek")
	reader.call("sea.peek", nil).fails("payment_required", 1)
	equal(t, "spent", w.spent(), 2*cent)
	w.homeLacks(key, "q-7c1e")

	w.json("apis", "remove", "sea").ok()
	s.call("sea.tide", brest).fails("unknown_tool", 2)
	equal(t, "listed once removed", strings.Contains(s.listing(), "sea."), false)
	s.keptItsSecrets("q-7c1e")
}

func TestAPIsAKeySurvivesNoRedirect(t *testing.T) {
	w := newAPIWorld(t)
	const key = "k-51d0aa"
	told := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, strings.Contains(fmt.Sprint(r.URL, r.Header), key))
	})
	elsewhere, mux := w.host(told), http.NewServeMux()
	mux.Handle("/here", told)
	mux.Handle("/near", http.RedirectHandler("/here", http.StatusTemporaryRedirect))
	mux.HandleFunc("/far", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere+"/?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
	})
	base := w.host(mux)
	for _, in := range []string{"query", "header", "cookie"} {
		document := w.document(`"components":{"securitySchemes":{"k":{"type":"apiKey","in":"` + in + `","name":"k"}}},
			"paths":{"/here":{"get":{}},"/near":{"get":{}},"/far":{"get":{}}}`)
		w.feeding(key).json("apis", "add", in, document, "--base-url", base, "--key").ok()
		for operation, keyed := range map[string]string{"get_here": "true", "get_near": "false", "get_far": "false"} {
			equal(t, in+" "+operation, w.vapi("apis", "call", in, operation).ok().stdout, keyed)
		}
		w.json("apis", "add", in, document, "--base-url", elsewhere, "--replace").ok().has("hasKey", "false")
		equal(t, "at a new origin", w.vapi("apis", "call", in, "get_here").ok().stdout, "false")
	}
	w.homeLacks(key, "api/")
}

func TestAPIsAServerThatTheDocumentChoseMustBePublic(t *testing.T) {
	w := newAPIWorld(t)
	var reached atomic.Int32
	inner := w.host(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	document := w.host(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"openapi":"3.1.0","servers":[{"url":"`+inner+`"}],"paths":{"/a":{"get":{"operationId":"a"}}}}`)
	}))
	w.json("config", "set", "allowPrivateNetwork", "false").ok()
	w.json("apis", "add", "x", document).ok().has("ownOrigin", "false")
	w.json("apis", "call", "x", "a").fails("private_address", 1).says("--base-url")
	equal(t, "requests", reached.Load(), 0)
	w.json("apis", "add", "x", document, "--base-url", inner, "--replace").ok()
	w.json("apis", "call", "x", "a").ok()
	equal(t, "requests", reached.Load(), 1)
}
