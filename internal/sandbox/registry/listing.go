package registry

import (
	"cmp"
	"slices"
	"strings"
)

// An Object is a JSON object.
type Object = map[string]any

// A Listing is one row of the registry. Its zero values make a verified, healthy API.
type Listing struct {
	// Ref is a slug or, for a mirrored row, its endpoint's URL.
	Ref, Name, Description string
	Kind, Category         string
	Network                string
	Unverified, Outage     bool
	// Mirrored rows come from a Bazaar: they have no record and no payee.
	Mirrored  bool
	Endpoints []Endpoint

	// EditItem and EditRecord change what a search and a look-up say of it.
	EditItem, EditRecord func(Object)
}

// An Endpoint is one request that a listing sells.
type Endpoint struct {
	Name               string `json:"name"`
	Method             string `json:"method"`
	URL                string `json:"url"`
	Price              string `json:"price"`
	Description        string `json:"description"`
	RequestContentType string `json:"requestContentType,omitempty"`
	RequestSchema      Object `json:"requestSchema,omitempty"`
	ExampleRequest     Object `json:"exampleRequest,omitempty"`
	Payment            Object `json:"payment,omitempty"`
}

func (l Listing) kind() string { return cmp.Or(l.Kind, "api") }

func (l Listing) matches(q string) bool { return hasWords(l.Ref+" "+l.Name+" "+l.Description, q) }

func hasWords(text, q string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(q)), func(word string) bool { return !strings.Contains(text, word) })
}

func (l Listing) disclosures() Object {
	o := Object{"group": "added", "verification": "verified", "fee": Object{"bps": 0, "label": "No network fee"}}
	if l.Unverified || l.Mirrored {
		o["verification"] = "none"
	}
	if l.Mirrored {
		o["group"] = "external"
	}
	return o
}

func (l Listing) item() Object {
	o, facts := l.disclosures(), []Object{}
	o["ref"], o["kind"] = l.Ref, l.kind()
	action := map[string]string{"api": "invoke_api", "service_offer": "start_engagement", "open_request": "propose_to_request"}
	o["action"] = Object{"type": action[l.kind()], "href": "/call/" + l.Ref}
	if len(l.Endpoints) > 0 {
		e := l.Endpoints[0]
		facts = []Object{{"label": "Price", "value": e.Price}, {"label": "Network", "value": l.Network}}
		o["provenance"], o["execution"] = "self_listed", Object{"mode": "direct"}
		if l.Mirrored {
			run := Object{"mode": "direct", "url": e.URL, "method": nil, "network": l.Network, "payable": true}
			if e.Method != "" {
				run["method"] = e.Method
			}
			o["provenance"], o["execution"], o["action"] = "indexed", run, Object{"type": "invoke_api", "href": e.URL}
		}
	}
	o["card"] = Object{"title": l.Name, "summary": l.Description, "badges": []Object{}, "facts": facts}
	if l.Outage {
		o["health"] = Object{"state": "outage", "uptime7d": 0.4, "latencyP50Ms": nil, "latencyP95Ms": nil, "checks7d": 168}
	}
	if l.EditItem != nil {
		l.EditItem(o)
	}
	return o
}

func (l Listing) record() Object {
	o := l.disclosures()
	o["id"], o["name"], o["description"], o["category"] = l.Ref, l.Name, l.Description, cmp.Or(l.Category, "data")
	o["tier"], o["verified"], o["wrapped"] = "verified", !l.Unverified, false
	if l.Unverified {
		o["tier"] = "listed"
	}
	o["price"], o["networks"], o["endpoints"] = l.Endpoints[0].Price, []string{l.Network}, l.Endpoints
	if l.EditRecord != nil {
		l.EditRecord(o)
	}
	return o
}
