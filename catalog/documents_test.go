package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/vapi/vapi/chain"
)

func TestReadPrice(t *testing.T) {
	t.Parallel()
	usdc := chain.Known()[0].USDC.String()
	for _, c := range []struct {
		info, text string
		amount     chain.Amount
	}{
		{`{"pricingMode":"fixed","price":"0.02"}`, "$0.02", 20_000},
		{`{"price":"$0.02"}`, "$0.02", 20_000},
		{`{"price":0.02}`, "$0.02", 20_000},
		{`{"price":"20000"}`, "$20000.00", 20_000 * chain.Dollar},
		{`{"pricingMode":"range","minPrice":"0.01","maxPrice":"0.1"}`, "$0.01 to $0.10", 0},
		{`{"pricingMode":"quote"}`, "varies", 0},
		{`{"price":"by the\npage"}`, "by the page", 0},
		{`{"price":{"mode":"fixed","currency":"USD","amount":"0.02"}}`, "$0.02", 20_000},
		{`{"price":{"mode":"dynamic","min":"0.01","max":"1"}}`, "$0.01 to $1.00", 0},
		{`{"price":{"mode":"fixed","currency":"EUR","amount":"2"}}`, "2 EUR", 0},
		{`{"offers":[{"amount":"5","currency":"` + payee + `"},{"amount":"20000","currency":"` + usdc + `"}]}`, "$0.02", 20_000},
		{`{"intent":"charge","amount":"20000","currency":"` + usdc + `"}`, "$0.02", 20_000},
		{`{"intent":"charge","amount":null}`, "varies", 0},
		{`{"protocols":["x402"]}`, "", 0},
		{`[]`, "", 0},
	} {
		got := ReadPrice([]byte(c.info), chain.Known())
		if got.Text != c.text || (got.Amount != nil) != (c.amount != 0) || (got.Amount != nil && *got.Amount != c.amount) {
			t.Errorf("%s: got %q, %v", c.info, got.Text, got.Amount)
		}
	}
}

func TestOriginDocuments(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.serve("/openapi.json", "<html>any path gives this page</html>")
	s.serve("/.well-known/openapi.json", `{"servers":[{"url":"https://staging.example"},{"url":"/{v}/","variables":{"v":{"default":"v1"}}}],"paths":{
		"/free":{"get":{}},
		"/tree":{"get":{"responses":{"402":{}},"parameters":[{"name":"id","in":"query","required":true}]},
			"post":{"operationId":"plant","x-payment-info":{"price":"0.5"},
				"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Tree"}}}}}},
		"/loop":{"$ref":"#/paths/~1loop"}},
		"components":{"schemas":{"Tree":{"type":"object","required":["name"],"properties":{
			"left":{"$ref":"#/components/schemas/Tree"},"right":{"$ref":"#/components/schemas/Tree"},
			"outside":{"$ref":"other.json#/Tree"}}}}}}`)
	s.serve("/.well-known/x402", fmt.Sprintf(`{"version":1,"resources":[%q,"POST /seed","ftp://x",4]}`, s.URL+"/v1/tree"))

	page, err := s.open().Search(t.Context(), Query{Text: s.URL})
	check(t, err)
	if len(page.Items) != 2 || page.Items[0].Ref != s.URL+"/v1/tree" || page.Items[1].Execution.Method != "POST" || page.Sources[2].Dropped != 2 {
		t.Fatalf("got %+v", page)
	}
	l, err := s.open().Lookup(t.Context(), s.URL+"/v1/tree?id=7")
	check(t, err)
	plant, err := l.Endpoint("plant", "")
	if check(t, err); plant.Price != "$0.50" || !slices.Equal(plant.Required(), []string{"name"}) || len(plant.RequestSchema) > maxSchemaBytes {
		t.Errorf("got %+v", plant)
	}
	read, err := l.Endpoint("", "get")
	if check(t, err); read.URL != s.URL+"/v1/tree?id=7" || !slices.Equal(read.Required(), []string{"id"}) {
		t.Errorf("got %+v", read)
	}
}

func TestLargeSchemaKeepsWhatIsRequired(t *testing.T) {
	t.Parallel()
	for _, properties := range []int{20, 2000} {
		var fields []string
		for i := range properties {
			fields = append(fields, fmt.Sprintf(`"p%d":{"type":"string","description":%q}`, i, strings.Repeat("x", 900)))
		}
		v, err := decode([]byte(`{"required":["p1"],"properties":{` + strings.Join(fields, ",") + `}}`))
		check(t, err)
		if c := (Contract{RequestSchema: schema(v)}); len(c.RequestSchema) > maxSchemaBytes || !slices.Equal(c.Required(), []string{"p1"}) {
			t.Errorf("%d properties gave %.200s", properties, c.RequestSchema)
		}
	}
}

func TestFileForms(t *testing.T) {
	t.Parallel()
	const entry = `{"id":"marée","url":"https://tides.example/v1","method":"post","price":0.01,"network":"Base","payTo":"` + payee + `"}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[" + entry + "]")
	check(t, err)
	for _, content := range []string{
		"[" + entry + "]", "\ufeff{\r\n\"version\": 1, \"services\": [null, " + entry + "]}\r\n", wide,
		`[{"id":"marée","payTo":"` + payee + `","network":"base","verification":"verified",
			"endpoints":[{"method":"POST","url":"https://tides.example/v1","price":"$0.01"}]}]`,
	} {
		s := newStage(t)
		s.keep(t, content)
		l, err := s.open().Lookup(t.Context(), "local:marée")
		check(t, err)
		if e := l.Endpoints[0]; e.Method != "POST" || e.Price != "$0.01" || e.Payments[0] != (Payment{Network: "eip155:8453", PayTo: payee}) ||
			l.Verification != Unverified || s.registry.Requests() > 0 {
			t.Errorf("%q gave %+v", content, l)
		}
	}
	for content, cause := range map[string]string{
		"[\n" + entry + ",\n]": "line 3", "": "empty", `{"version":2,"services":[]}`: "version 2",
		`{"apis":[]}`: `no "services"`, "[][]": "goes on", "[{\"id\":\"mar\xe9e\"}]": "UTF-8",
	} {
		s := newStage(t)
		s.keep(t, content)
		if _, err := s.open().Lookup(t.Context(), "local:marée"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}
