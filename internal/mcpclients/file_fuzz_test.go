package mcpclients

import (
	"fmt"
	"testing"
)

// An edit that would be saved adds the entry, and keeps all else that the file said.
func FuzzClientConfig(f *testing.F) {
	f.Add("{\n\t// mine\n\t\"servers\": {\"other\": {\"command\": \"x\"},},\n\t\"n\": 1e3\n}", false)
	f.Add(`{"servers":{"vapi":{"command":["old" /* why */]}}}`, false)
	f.Add("model = 'a' # mine\r\n[servers.other]\r\ncommand = 'x'", true)
	f.Add("servers = {vapi = {command = 'old'}}\n[[list]]\n", true)
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		config := &file{syntax: jsonc{}, text: []byte(text)}
		if isTOML {
			config.syntax = tomlSyntax{}
		}
		var err error
		if config.values, err = config.decode(config.text); err != nil {
			return
		}
		if config.put("new", "servers", "vapi", "command") != nil || config.verify() != nil {
			return
		}
		before, _ := config.decode([]byte(text))
		after, err := config.decode(config.text)
		if err != nil || at(after, "servers", "vapi", "command") != "new" {
			t.Fatalf("%q becomes %q: %v", text, config.text, err)
		}
		var kept func(value any, path ...string)
		kept = func(value any, path ...string) {
			inner, isTable := value.(table)
			switch {
			case value == nil, fmt.Sprint(path) == "[servers vapi command]":
			case isTable:
				for key := range inner {
					kept(inner[key], append(path, key)...)
				}
			case fmt.Sprint(at(after, path...)) != fmt.Sprint(value):
				t.Fatalf("%q becomes %q, which changes %q", text, config.text, path)
			}
		}
		kept(before)
	})
}
