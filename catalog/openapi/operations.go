package openapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/vapi/vapi/catalog"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

const (
	maxOperations = 20_000
	maxPath       = 300
	maxAPIName    = 20
	// maxToolName leaves room, in 64 characters, for the "mcp__vapi__" that
	// Claude Code puts before it.
	maxToolName = 53

	lowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"
	nameCharacters = lowerAndDigits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
)

// CheckName refuses what cannot name an API. With neither dots nor underscores
// in that name, a tool's name has one reading in either spelling.
func CheckName(name string) error {
	if name == "" || len(name) > maxAPIName || name[0] < 'a' || strings.Trim(name, lowerAndDigits+"-") != "" {
		return fault.Usage(fault.InvalidInput, "An API's name is up to %d small letters, digits and hyphens, and starts with a letter.", maxAPIName)
	}
	return nil
}

// An operation is a tool that may yet be chosen.
type operation struct {
	Tool
	tags []string
	// spec is the operation's own part of the document, and item its path's.
	spec, item object
}

// operations lists what the document offers, and the paths that cannot be read.
func (d document) operations() (all []*operation, skipped []Omission, err error) {
	paths := as[object](d.root["paths"])
	for _, path := range sortedKeys(paths) {
		item, err := d.follow(paths[path])
		if err != nil {
			skipped = append(skipped, Omission{Name: safetext.Excerpt(path, maxPath), Reason: err.Error()})
		}
		for _, method := range []string{"get", "head", "post", "put", "patch", "delete"} {
			spec := as[object](item[method])
			if spec == nil {
				continue
			}
			op := &operation{spec: spec, item: item, Tool: Tool{Route: Route{strings.ToUpper(method), path}, OperationID: safetext.Excerpt(text(spec["operationId"]), 200)}}
			tags := as[[]any](spec["tags"])
			for _, tag := range tags[:min(len(tags), 16)] {
				op.tags = append(op.tags, safetext.Excerpt(text(tag), 80))
			}
			all = append(all, op)
		}
		if len(all) > maxOperations {
			return nil, nil, fmt.Errorf("it has over %d operations", maxOperations)
		}
	}
	return all, skipped, nil
}

// priced reports whether the document says that op is paid for. Beside a key,
// a 402 alone says no more than that the key's plan can run out.
func (d document) priced(op *operation) bool {
	return op.spec["x-payment-info"] != nil || as[object](op.spec["responses"])["402"] != nil && !d.needsKey(op)
}

// price is in our own words, or else quoted.
func price(op *operation, networks chain.Networks) string {
	info, _ := json.Marshal(op.spec["x-payment-info"]) // it was decoded
	stated := cmp.Or(catalog.ReadPrice(info, networks).Text, "varies")
	for word := range strings.FieldsSeq(stated) {
		if strings.Trim(word, "$0123456789.,") != "" && !slices.Contains([]string{"varies", "up", "to"}, word) {
			return quoted(stated, 60)
		}
	}
	return stated
}

// name gives each operation a name of its own that clients take. One that the
// earlier API had keeps its name.
func name(all []*operation, api string, earlier *API) {
	taken := map[string]bool{}
	for _, t := range earlier.Tools {
		taken[strings.ToLower(t.Name)] = true
	}
	room := maxToolName - len(api+".")
	for _, op := range all {
		if t := earlier.at(op.Route); t != nil {
			op.Name = t.Name
			continue
		}
		whole := cmp.Or(identifier(op.OperationID), identifier(strings.ToLower(op.Method)+" "+safetext.Excerpt(op.Path, maxPath)))
		op.Name = whole
		for try := 0; len(op.Name) > room || taken[strings.ToLower(op.Name)]; try++ {
			digest := sha256.Sum256(fmt.Append(nil, op.Route, try))
			op.Name = fmt.Sprintf("%.*s_%x", room-len("_abcd"), whole, digest[:2])
		}
		taken[strings.ToLower(op.Name)] = true
	}
}

// identifier keeps the characters that every client allows in a name.
func identifier(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !strings.ContainsRune(nameCharacters, r) }), "_")
}

// isPlain reports whether clients take s as the name of a property.
func isPlain(s string) bool {
	return s != "" && len(s) <= 64 && strings.Trim(s, nameCharacters+".") == ""
}

func (op *operation) tagged(tag string) bool {
	return slices.ContainsFunc(op.tags, func(t string) bool { return folded(t) == folded(tag) })
}

// tagCounts says what --only could name.
func tagCounts(ops []*operation) string {
	counts := map[string]int{}
	var tags, names []string
	for _, op := range ops {
		names = append(names, op.Name)
		for _, tag := range op.tags {
			counts[tag]++
		}
	}
	for _, tag := range sortedKeys(counts) {
		tags = append(tags, fmt.Sprintf("%s (%d)", tag, counts[tag]))
	}
	if tags == nil {
		return "Operations: " + some(names, 60) + "."
	}
	return "Tags: " + some(tags, 60) + ". Operations: " + some(names, 20) + "."
}
