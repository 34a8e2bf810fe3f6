package mcp

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/plainjson"
)

var update = flag.Bool("update", false, "rewrite the golden files and docs/tools.md")

func TestGoldenFiles(t *testing.T) {
	stale, _ := filepath.Glob("testdata/tools/*.json")
	for _, tool := range Builtin() {
		path := filepath.Join("testdata", "tools", tool.Name+".json")
		stale = slices.DeleteFunc(stale, func(p string) bool { return p == path })
		definition, err := json.MarshalIndent(tool.Definition(), "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden(t, path, string(definition)+"\n")
	}
	for _, path := range stale {
		if !*update || os.Remove(path) != nil {
			t.Errorf("%s is of no tool", path)
		}
	}
}

func TestReferencePage(t *testing.T) {
	var page strings.Builder
	page.WriteString("# MCP tools\n\n<!-- Generated from the tool table by `go test ./mcp -update`. -->\n\n" +
		"What `vapi mcp` offers. [mcp.md](mcp.md) covers results, errors and limits. Required arguments are in bold.\n" +
		"The part of a name before the dot is its toolset.\n")
	effects := map[Effect]string{Spends: "Can move money.", Restricts: "Only a person can undo it.", Changes: "Changes state, and moves no money.",
		Collects: "Kept by `--read-only`.", Reads: "Read-only."}
	for _, tool := range Builtin() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n%s", tool.Name, tool.Description, effects[tool.Effect])
		if tool.Alias != "" {
			fmt.Fprintf(&page, " The deprecated name `%s` also calls it.", tool.Alias)
		}
		page.WriteString("\n")
		if input, _ := tool.Definition().InputSchema.(*schema); input != nil && len(input.Properties) > 0 {
			page.WriteString("\n| Argument | Type | Notes |\n|---|---|---|\n")
			writeArguments(&page, "", input)
		}
	}
	golden(t, "../docs/tools.md", page.String())
}

func writeArguments(page *strings.Builder, prefix string, object *schema) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		s, label := object.Properties[name], "`"+prefix+name+"`"
		if slices.Contains(object.Required, name) {
			label = "**" + label + "**"
		}
		element := s
		if s.Items != nil {
			element, name = s.Items, name+"[]"
		}
		facts := []string{s.Description}
		if element.Enum != nil {
			facts = append(facts, "One of "+strings.ReplaceAll(strings.Trim(fmt.Sprint(element.Enum), "[]"), " ", ", "))
		}
		for i, bound := range []*float64{s.Minimum, s.Maximum, s.MaxLength, s.MaxItems} {
			if bound != nil {
				facts = append(facts, fmt.Sprintf([]string{"At least %g", "At most %g", "At most %g characters", "At most %g items"}[i], *bound))
			}
		}
		fmt.Fprintf(page, "| %s | %s | %s |\n", label, s.Type, strings.TrimPrefix(strings.Join(facts, ". "), ". "))
		writeArguments(page, prefix+name+".", element)
	}
}

func golden(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("%s is out of date: run go test ./mcp -update", path)
	}
}

func TestTheListIsSmall(t *testing.T) {
	const mostBytes, mostTools = 24_000, 40
	list, err := plainjson.Marshal(New(nil, Options{}).list(nil))
	t.Logf("%d tools in %d bytes", len(Builtin()), len(list))
	if err != nil || len(list) >= mostBytes || len(Builtin()) > mostTools {
		t.Errorf("want under %d bytes and at most %d tools (%v)", mostBytes, mostTools, err)
	}
}

func TestEveryToolKeepsTheRulesOfClients(t *testing.T) {
	const longestDescription = 2000
	dotted, taken := regexp.MustCompile(`^[a-z]{1,20}\.[a-z]{1,20}$`), map[string]bool{}
	for _, tool := range Builtin() {
		if !dotted.MatchString(tool.Name) || taken[tool.Name] || (tool.Alias != "" && taken[tool.Alias]) {
			t.Errorf("%s: its name or alias is malformed or taken", tool.Name)
		}
		taken[tool.Name], taken[tool.Alias] = true, true
		if tool.Title == "" || tool.Description == "" || len(tool.Description) > longestDescription {
			t.Errorf("%s: it needs a title, and a description that no client cuts", tool.Name)
		}
		// The TypeScript client holds errors to the output schema too.
		for field, kind := range map[string]string{"error": "string", "code": "string", "exitCode": "integer", "receipt": "string", "next": "string", "body": ""} {
			if declared, ok := tool.Output[field]; ok && declared != kind {
				t.Errorf("%s: an error's %s would not fit its output schema", tool.Name, field)
			}
		}
		var definition struct{ InputSchema, OutputSchema map[string]any }
		if wire, err := json.Marshal(tool.Definition()); err != nil || json.Unmarshal(wire, &definition) != nil {
			t.Fatalf("%s: %v", tool.Name, err)
		}
		for _, root := range []map[string]any{definition.InputSchema, definition.OutputSchema} {
			if root["type"] != "object" {
				t.Errorf("%s: a schema is not of an object", tool.Name)
			}
			checkSchema(t, tool.Name, root)
		}
	}
}

func checkSchema(t *testing.T, path string, node any) {
	s, _ := node.(map[string]any)
	if kind, _ := s["type"].(string); !slices.Contains(jsonTypes[:], kind) {
		t.Errorf("%s: it needs exactly one type", path)
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "$ref"} {
		if s[keyword] != nil {
			t.Errorf("%s: some clients refuse %s", path, keyword)
		}
	}
	if s["type"] == "array" {
		checkSchema(t, path+"[]", s["items"])
	}
	properties, _ := s["properties"].(map[string]any)
	for name, property := range properties {
		checkSchema(t, path+" "+name, property)
	}
}
