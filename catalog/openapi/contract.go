package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"slices"
	"strings"

	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/x402"
)

const (
	maxParameters = 256
	formType      = "application/x-www-form-urlencoded"

	inPath, inQuery, inHeader, inCookie, inBody = "path", "query", "header", "cookie", "body"
)

// A contract says how an operation's arguments become a request.
type contract struct {
	// URL has the path's placeholders still in it.
	URL       string     `json:"url"`
	Arguments []argument `json:"arguments"`
	// Schema is of the request's parts: an object of path, query, header and body.
	Schema *schema `json:"schema"`
	// BodyType is empty if there is no body, and Encoding has a form's styles.
	BodyType string           `json:"bodyType,omitempty"`
	Encoding map[string]style `json:"encoding,omitempty"`
	Key      *KeyPlace        `json:"key,omitempty"`
}

// An argument is a parameter, a field of the body or, with no Field, all of it.
type argument struct {
	Name  string `json:"name"`
	In    string `json:"in"`
	Field string `json:"field,omitempty"`
	Style style  `json:"style,omitzero"`
}

func (c *compiler) contract(op *operation) (*contract, error) {
	if !callable(op.Path) {
		return nil, errors.New("its path is not a plain one")
	}
	base, err := c.base(op)
	if err != nil {
		return nil, err
	}
	t := &contract{URL: base + op.Path, Schema: newObject(), Key: c.keyPlace(op)}
	if err := c.readParameters(t, op); err != nil {
		return nil, err
	}
	if err := c.readBody(t, op); err != nil {
		return nil, err
	}
	return t, c.schemas.resolve(t.Schema)
}

func callable(path string) bool {
	plain, err := url.PathUnescape(path)
	return err == nil && strings.HasPrefix(path, "/") && path == safetext.Excerpt(path, maxPath) && !strings.ContainsAny(path, " ?#\\") && !climbs(plain)
}

// base returns the URL that op's path is added to.
func (c *compiler) base(op *operation) (string, error) {
	servers := slices.Concat(as[[]any](op.spec["servers"]), as[[]any](op.item["servers"]))
	if len(servers) == 0 || c.api.BaseURL != "" {
		return c.api.URL, nil
	}
	home, _ := url.Parse(c.api.URL) // it has been parsed before
	if base, err := server(servers, home); err == nil && netguard.SameOrigin(base, home) {
		return trimmed(base), nil
	}
	return "", errors.New("it has a server of its own, on another origin")
}

func (c *compiler) readParameters(t *contract, op *operation) error {
	var placeholders []string
	var listed []any
	fill(op.Path, func(name string) string {
		// Some documents leave a placeholder undeclared.
		placeholders, listed = append(placeholders, name), append(listed, object{"name": name, "in": inPath})
		return ""
	})
	listed = slices.Concat(listed, as[[]any](op.item["parameters"]), as[[]any](op.spec["parameters"]))
	if len(listed) > maxParameters {
		return fmt.Errorf("it has over %d parameters", maxParameters)
	}
	var parameters []object
	for _, v := range listed {
		p, err := c.follow(v)
		if err != nil {
			return err
		}
		overridden := func(q object) bool { return text(q["name"]) == text(p["name"]) && text(q["in"]) == text(p["in"]) }
		parameters = append(slices.DeleteFunc(parameters, overridden), p)
	}
	for _, p := range parameters {
		switch name, in := text(p["name"]), text(p["in"]); {
		case name == "" || t.Key != nil && t.Key.In == in && strings.EqualFold(t.Key.Name, name):
		case in == inPath && slices.Contains(placeholders, name), in == inQuery, in == inHeader && settable(name):
			t.addParameter(c.schemas, p, name, in)
		case in == inCookie && p["required"] == true:
			return errors.New("it needs a cookie")
		}
	}
	return nil
}

// settable reports whether a caller may set a header. The others are the
// wallet's or the connection's, or would turn the call into another.
func settable(header string) bool {
	return isPlain(header) && !slices.ContainsFunc([]string{
		x402.HeaderPayment, x402.HeaderPaymentV1, x402.HeaderSignIn, "Accept", "Accept-Encoding", "Authorization", "Connection",
		"Content-Length", "Content-Type", "Cookie", "Host", "Transfer-Encoding", "Upgrade", "X-HTTP-Method", "X-HTTP-Method-Override", "X-Method-Override",
	}, func(name string) bool { return strings.EqualFold(name, header) })
}

func (t *contract) addParameter(schemas *schemaReader, p object, name, in string) {
	arg, spec := argument{In: in, Field: name, Style: styleOf(p, in)}, p["schema"]
	if mediaType, media := pickMedia(p); mediaType != "" {
		arg.Style, spec = style{Name: asJSON}, media["schema"]
	}
	arg.Name = name
	if !isPlain(name) {
		arg.Name = fmt.Sprintf("%.48s", identifier(name))
	}
	for try := 1; arg.Name == "" || arg.Name == inBody || t.taken(arg.Name); try++ {
		arg.Name = strings.TrimSuffix(fmt.Sprintf("%s_%.48s_%d", in, identifier(name), try), "_1")
	}
	s := schemas.read(spec)
	s.description = cmp.Or(text(p["description"]), s.description)
	if t.Schema.Properties[in] == nil {
		t.Schema.add(in, newObject(), true)
	}
	t.Schema.Properties[in].add(name, s, in == inPath || p["required"] == true)
	t.Arguments = append(t.Arguments, arg)
}

func (t *contract) taken(name string) bool {
	return paymentArguments()[name] != nil || slices.ContainsFunc(t.Arguments, func(a argument) bool { return a.Name == name })
}

func (c *compiler) readBody(t *contract, op *operation) error {
	body, err := c.follow(op.spec["requestBody"])
	if err != nil || len(as[object](body["content"])) == 0 || op.Reads() {
		return err
	}
	var media object
	if t.BodyType, media = pickMedia(body); t.BodyType == "" {
		return errors.New("its body is neither JSON nor a URL-encoded form")
	}
	t.Encoding = map[string]style{}
	for field, encoding := range as[object](media["encoding"]) {
		t.Encoding[field] = styleOf(as[object](encoding), inQuery)
	}
	s := c.schemas.read(media["schema"])
	if err := c.schemas.resolve(s); err != nil {
		return err
	}
	shape := c.api.library.shape(s)
	if shape.types == nil {
		s.Types = []string{"object", "array"}
		if t.BodyType == formType {
			s.Types = s.Types[:1]
		}
	}
	t.Schema.add(inBody, s, body["required"] == true)

	// The body's fields stand beside the parameters, if nothing is lost by that.
	fields := sortedKeys(shape.properties)
	if len(fields) == 0 || len(fields) > maxParameters || shape.open || !slices.Equal(shape.types, []string{"object"}) ||
		slices.ContainsFunc(fields, func(f string) bool { return !isPlain(f) || t.taken(f) }) {
		t.Arguments = append(t.Arguments, argument{Name: inBody, In: inBody})
		return nil
	}
	for _, field := range fields {
		t.Arguments = append(t.Arguments, argument{Name: field, In: inBody, Field: field})
	}
	if len(shape.required) > 0 && body["required"] == nil { // few documents mean the default
		t.Schema.Required = append(t.Schema.Required, inBody)
	}
	return nil
}

// pickMedia prefers JSON to a form, and returns no other type.
func pickMedia(holder object) (mediaType string, media object) {
	content, best := as[object](holder["content"]), 0
	for _, name := range sortedKeys(content) {
		bare, _, _ := mime.ParseMediaType(name)
		rank := map[string]int{"application/json": 4, formType: 2}[bare]
		if strings.Contains(bare, "*") && (bare == "*/*" || strings.HasSuffix(bare, "json")) {
			rank, bare = 1, "application/json"
		} else if strings.HasSuffix(bare, "+json") {
			rank = 3
		}
		if rank > best {
			best, mediaType, media = rank, bare, as[object](content[name])
		}
	}
	return mediaType, media
}

// schemaOf returns an argument's schema, and whether it has to be given.
func (t *contract) schemaOf(l *library, arg argument) (s *schema, required bool) {
	s, required = t.Schema.Properties[arg.In], slices.Contains(t.Schema.Required, arg.In)
	if arg.Field == "" {
		return s, required
	}
	part := l.shape(s)
	return &schema{AnyOf: part.properties[arg.Field]}, required && slices.Contains(part.required, arg.Field)
}
