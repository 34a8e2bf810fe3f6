// Package openapi turns the operations of an OpenAPI 3 document into tools. It
// compiles a document once, when a person adds it, into the little that a
// listing needs and the schemas that a call is checked against.
//
// The document is a stranger's. Its size, its nesting and the work that it can
// cause are bounded, its text comes out quoted, and no reference that leads out
// of it is followed.
package openapi

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// Codes of the errors that this package returns.
const (
	NotFound     fault.Code = "api_not_found"
	Exists       fault.Code = "api_exists"
	BadDocument  fault.Code = "invalid_document"
	TooManyTools fault.Code = "too_many_tools"
	// Changed is a document that now asks for more than a refresh may give.
	Changed fault.Code = "api_changed"
	// NotAllowed is a call that a [Limit] refuses.
	NotAllowed fault.Code = "value_not_allowed"
	// Unreadable is a stored API that is damaged, or cannot be read or written.
	Unreadable fault.Code = "api_unreadable"
)

// MaxTools is the most that one API may have, and all that Cursor takes.
const MaxTools = 40

// A Choice is what a person asked for in adding an API.
type Choice struct {
	Name string `json:"name"`
	// Source is the document's URL, or its file's absolute path.
	Source string `json:"source"`
	// BaseURL, if set, stands in for the document's servers.
	BaseURL string `json:"baseUrl,omitempty"`
	// Only has tags, each of which selects its reads and priced operations, and
	// the names of operations. With none, every read and priced one is selected.
	Only  []string `json:"only,omitempty"`
	Allow []Limit  `json:"allow,omitempty"`
}

// An API is all that it takes to list an added document's tools.
type API struct {
	Choice
	// URL is where calls go. Own says that the person typed its origin, so that
	// it is their setting and not the document's choice.
	URL string `json:"url"`
	Own bool   `json:"ownOrigin"`
	// NeedsKey says that the document asks for a key, and HasKey that one is kept.
	NeedsKey bool      `json:"needsKey"`
	HasKey   bool      `json:"hasKey"`
	Read     time.Time `json:"readAt"`
	Tools    []Tool    `json:"tools"`
}

// A Tool is one chosen operation.
type Tool struct {
	// Name is what follows the API's name and a dot.
	Name string `json:"name"`
	Route
	OperationID string `json:"operationId,omitempty"`
	// Price is empty unless the document says that the operation is paid for.
	Price       string `json:"price,omitempty"`
	Description string `json:"description"`
	// Limited has the field of each [Limit] that the operation takes.
	Limited []string `json:"limited,omitempty"`
	// InputSchema is the compact schema that is advertised.
	InputSchema json.RawMessage `json:"inputSchema"`
}

// A Route is what makes an operation the same one in a later document.
type Route struct {
	Method string `json:"method"`
	Path   string `json:"path"`
}

func (r Route) String() string { return r.Method + " " + r.Path }

// Reads reports whether the method is one that changes nothing.
func (r Route) Reads() bool { return r.Method == "GET" || r.Method == "HEAD" }

// goesBy reports whether a person could mean t by name.
func (t *Tool) goesBy(name string) bool {
	return strings.EqualFold(name, t.Name) || strings.EqualFold(name, t.String()) || name != "" && name == t.OperationID
}

func (a *API) at(r Route) *Tool {
	if i := slices.IndexFunc(a.Tools, func(t Tool) bool { return t.Route == r }); i >= 0 {
		return &a.Tools[i]
	}
	return nil
}

// A Compiled API can be called too. It is not for concurrent use.
type Compiled struct {
	API
	contracts map[string]*contract
	library   *library
}

// quoted marks the document's words as such, in marks that they cannot close.
func quoted(s string, limit int) string {
	return "“" + strings.Map(func(r rune) rune {
		if strings.ContainsRune("\"“”„‟＂〝〞<>", r) {
			return '\''
		}
		return r
	}, safetext.Excerpt(s, limit)) + "”"
}

// some joins the start of a list.
func some(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
