package openapi

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
)

// A KeyPlace is where in a request an API takes its key.
type KeyPlace struct {
	In   string `json:"in"`
	Name string `json:"name"`
	// Scheme is the word before the key in an Authorization header.
	Scheme string `json:"scheme,omitempty"`
}

// Put adds key to a request.
func (p KeyPlace) Put(req *http.Request, key string) {
	switch {
	case p.In == inQuery:
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+escape(p.Name)+"="+escape(key), "&")
	case p.In == inCookie:
		req.Header.Set("Cookie", p.Name+"="+key)
	case p.Scheme == "Basic":
		req.Header.Set(p.Name, "Basic "+basic(key))
	default:
		req.Header.Set(p.Name, strings.TrimSpace(p.Scheme+" "+key))
	}
}

// basic takes a key with no colon for a user name with no password.
func basic(key string) string {
	user, password, _ := strings.Cut(key, ":")
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// Spellings returns the forms in which an answer might reflect a key.
func Spellings(key string) []string {
	inJSON := strings.Trim(string(plainjson.Of(key)), `"`)
	forms := []string{key, escape(key), url.QueryEscape(key), url.PathEscape(key), basic(key), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// security returns the ways in which op may be authorized, if the document says.
func (d document) security(op *operation) (ways []any, stated bool) {
	if ways, stated = op.spec["security"].([]any); stated {
		return ways, true
	}
	ways = as[[]any](d.root["security"])
	return ways, len(ways) > 0
}

func (d document) needsKey(op *operation) bool {
	ways, _ := d.security(op)
	return len(ways) > 0 && !slices.ContainsFunc(ways, func(way any) bool { return len(as[object](way)) == 0 })
}

// keyPlace returns nil for an operation that is said to take no key. Where the
// document is silent, a key goes by any scheme that it has, else as a bearer's.
func (d document) keyPlace(op *operation) *KeyPlace {
	schemes := as[object](as[object](d.root["components"])["securitySchemes"])
	bearer := &KeyPlace{In: inHeader, Name: "Authorization", Scheme: "Bearer"}
	ways, stated := d.security(op)
	if !stated {
		ways = []any{schemes}
	}
	for _, way := range ways {
		for _, name := range sortedKeys(as[object](way)) {
			scheme, _ := d.follow(schemes[name]) // one that cannot be read is passed over
			kind, in, field := strings.ToLower(text(scheme["type"])+text(scheme["scheme"])), text(scheme["in"]), text(scheme["name"])
			switch {
			case kind == "httpbasic":
				return &KeyPlace{In: inHeader, Name: "Authorization", Scheme: "Basic"}
			case kind == "httpbearer", kind == "oauth2", kind == "openidconnect":
				return bearer
			case !strings.HasPrefix(kind, "apikey") || !isPlain(field):
			case in == inQuery, in == inCookie, in == inHeader && (settable(field) || strings.EqualFold(field, bearer.Name)):
				return &KeyPlace{In: in, Name: field}
			}
		}
	}
	if stated {
		return nil
	}
	return bearer
}
