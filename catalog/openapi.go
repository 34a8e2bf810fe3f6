package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/safetext"
)

// maxPaths is how many of a document's paths are read.
const maxPaths = 5000

// An openAPI is an OpenAPI 3 document, read only as far as a listing needs.
type openAPI struct {
	doc object
	// at is where it came from, or nil for a file.
	at *url.URL
}

// readOpenAPI lists the operations that ask for payment, one listing to a URL.
func (c *Catalog) readOpenAPI(doc object, at *url.URL) (s shelf) {
	api, paths := openAPI{doc, at}, doc.object("paths")
	for i, path := range slices.Sorted(maps.Keys(paths)) {
		if i == maxPaths {
			s.drop(i, fmt.Errorf("only the first %d paths are read", maxPaths))
			break
		}
		item := api.follow(paths[path])
		for _, method := range []string{"get", "head", "post", "put", "patch", "delete"} {
			op := item.object(method)
			if op["x-payment-info"] == nil && op.object("responses")["402"] == nil {
				continue
			}
			e := Endpoint{
				Name: cmp.Or(op.line("operationId", maxLabel), method), Method: method, URL: api.server(op, item) + path,
				Description: safetext.Excerpt(cmp.Or(op.text("description"), op.text("summary")), maxDescription),
			}
			if err := e.check(); err != nil {
				s.drop(i, err)
				continue
			}
			e.Price = readPrice(op.object("x-payment-info"), c.Networks).Text
			e.readContract = func() Contract { return api.contract(op, item) }
			s.listings = append(s.listings, Listing{
				ID: e.URL, Source: SourceOrigin, Name: cmp.Or(op.line("summary", maxTitle), hostAndPath(e.URL)), Description: e.Description,
				Disclosures: Disclosures{Verification: Unverified}, Endpoints: []Endpoint{e},
				keywords: append(op.labels("tags", 16), doc.object("info").line("title", maxTitle)),
			})
		}
	}
	s.listings = join(s.listings)
	return s
}

// server returns the base URL of an operation, with no slash at its end. Of
// several it takes the one on the document's own host.
func (api openAPI) server(op, item object) string {
	var bases []string
	for _, level := range []object{op, item, api.doc} {
		for _, v := range level.first("servers", 8) {
			bases = append(bases, withDefaults(asObject(v)))
		}
		if bases != nil {
			break
		}
	}
	if bases == nil {
		bases = []string{"/"}
	}
	for i := 0; i < len(bases) && api.at != nil; i++ {
		if u, err := api.at.Parse(bases[i]); err == nil && u.Host == api.at.Host {
			return strings.TrimRight(u.String(), "/")
		}
	}
	return strings.TrimRight(bases[0], "/")
}

// withDefaults returns a server's URL with its variables filled in.
func withDefaults(server object) string {
	parts := strings.Split(server.line("url", maxID), "{")
	for i := 1; i < len(parts); i++ {
		name, rest, _ := strings.Cut(parts[i], "}")
		parts[i] = server.object("variables", name).line("default", maxLabel) + rest
	}
	return strings.Join(parts, "")
}

func (api openAPI) contract(op, item object) Contract {
	c := Contract{OperationID: op.line("operationId", maxLabel)}
	properties, required := map[string]any{}, []any{}
	for _, v := range slices.Concat(item.first("parameters", 128), op.first("parameters", 128)) {
		if parameter := api.follow(v); parameter.text("in") == "query" {
			properties[parameter.text("name")] = cmp.Or[any](parameter["schema"], true)
			if parameter["required"] == true {
				required = append(required, parameter.text("name"))
			}
		}
	}
	var body object
	if c.RequestContentType, body = mediaOf(api.follow(op["requestBody"])); body != nil {
		c.RequestSchema = api.schema(body["schema"])
		if body["example"] != nil {
			c.ExampleRequest = bounded(map[string]any{"body": body["example"]})
		}
	} else if len(properties) > 0 {
		c.RequestSchema = api.schema(map[string]any{"type": "object", "properties": properties, "required": required})
	}
	var answer object
	c.ResponseContentType, answer = mediaOf(api.follow(op.object("responses")["200"]))
	c.ResponseSchema = api.schema(answer["schema"])
	return c
}

// mediaOf picks one of a body's media types: JSON if it is offered.
func mediaOf(body object) (string, object) {
	content := body.object("content")
	for _, name := range append([]string{"application/json"}, slices.Sorted(maps.Keys(content))...) {
		if media := content.object(name); media != nil {
			return safetext.Excerpt(name, maxLabel), media
		}
	}
	return "", nil
}

// follow resolves a reference within the document. It fetches no other.
func (api openAPI) follow(v any) object {
	o := asObject(v)
	for range 8 {
		pointer, local := strings.CutPrefix(o.text("$ref"), "#/")
		if !local {
			return o
		}
		o = api.doc
		for key := range strings.SplitSeq(pointer, "/") {
			o = o.object(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
		}
	}
	return nil
}

// schema returns a schema with its references written out, as deep as fits.
// References may form a cycle, or double at every step.
func (api openAPI) schema(v any) json.RawMessage {
	for refs := 4; refs > 0 && v != nil; refs-- {
		budget := maxSchemaBytes / 8
		if expanded := api.expand(v, refs, &budget); budget >= 0 {
			return schema(expanded)
		}
	}
	if top := api.follow(v); top != nil {
		return bounded(top.only("type", "required"))
	}
	return nil
}

func (api openAPI) expand(v any, refs int, budget *int) any {
	if *budget--; *budget < 0 {
		return nil
	}
	switch v := v.(type) {
	case []any:
		var items []any
		for i := 0; i < len(v) && *budget >= 0; i++ {
			items = append(items, api.expand(v[i], refs, budget))
		}
		return append([]any{}, items...)
	case map[string]any:
		if object(v).text("$ref") != "" {
			if refs == 0 {
				return api.follow(v).only("type")
			}
			v, refs = api.follow(v), refs-1
		}
		fields := map[string]any{}
		for key, value := range v {
			if fields[key] = api.expand(value, refs, budget); *budget < 0 {
				break
			}
		}
		return fields
	}
	return v
}
