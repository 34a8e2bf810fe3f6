package wallet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/receipts"
)

// scope keeps one token's or run's repeats and request ids apart from another's.
func (c Caller) scope() string { return c.Origin.Token + "\n" + c.Origin.Run }

// digest is equal for two requests that ask for the same thing. It leaves out
// headers, and whatever else a client changes when it retries.
func (h hop) digest() string {
	return receipts.Hash(h.method, canonicalURL(h.url), string(canonicalBody(h)))
}

func canonicalURL(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	// The order of different parameters means nothing, and that of one name may.
	query := strings.Split(u.RawQuery, "&")
	name := func(pair string) string { name, _, _ := strings.Cut(pair, "="); return name }
	slices.SortStableFunc(query, func(a, b string) int { return cmp.Compare(name(a), name(b)) })
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port + cmp.Or(u.EscapedPath(), "/") + "?" + strings.Join(query, "&")
}

func canonicalBody(h hop) []byte {
	// Clients draw a new multipart boundary for every try.
	if _, params, err := mime.ParseMediaType(h.header.Get("Content-Type")); err == nil && params["boundary"] != "" {
		return bytes.ReplaceAll(h.body, []byte(params["boundary"]), nil)
	}
	return canonicalJSON(h.body)
}

// canonicalJSON writes equal JSON values the same way, and leaves anything
// else as it is.
func canonicalJSON(data []byte) []byte {
	if !json.Valid(data) || !utf8.Valid(data) { // decoding would make all bad bytes alike
		return data
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return data
	}
	canonical, err := json.Marshal(canonicalNumbers(value))
	if err != nil {
		return data
	}
	return canonical
}

func canonicalNumbers(value any) any {
	const exactDigits = 15 // a float64 tells apart any two decimals this short
	switch v := value.(type) {
	case json.Number:
		if f, err := strconv.ParseFloat(string(v), 64); err == nil && len(v) <= exactDigits {
			return f
		}
	case []any:
		for i := range v {
			v[i] = canonicalNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = canonicalNumbers(v[key])
		}
	}
	return value
}

// isCredential reports whether a header may say who is asking.
func isCredential(name string) bool {
	name = strings.ToLower(name)
	return name != "idempotency-key" && slices.ContainsFunc(
		[]string{"auth", "cookie", "key", "token", "secret", "session", "password", "credential", "signature", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// credentials returns the values of the credential headers, in order of name.
func credentials(header http.Header) (names, values []string) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if isCredential(name) {
			names, values = append(names, name), append(values, strings.Join(header[name], ", "))
		}
	}
	return names, values
}

// credentialsHash is salted with the entry's id, so that the ledger does not
// show which payments shared a key.
func credentialsHash(id string, header http.Header) string {
	names, values := credentials(header)
	if len(names) == 0 {
		return ""
	}
	return receipts.Hash(slices.Concat([]string{id}, names, values)...)
}
