package config

import (
	"fmt"
	"maps"
	"testing"
)

// Setting or unsetting a key changes that key and no other, or is refused.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		"", "version = 1\r\ndevice = 'a' # mine\r\n", "[networks.base]\nenabled = false", "networks = {base = {rpcUrl = 'x'}}",
		"bazaarUrls = [\n 'a', # one\n]\n[networks]\nbase.rpcUrl = \"\"\"\nx\"\"\"\n[networks.arc]\n",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, nested bool) {
		before, err := parseDocument(fileName, []byte(text))
		if err != nil {
			return
		}
		key := map[bool]string{false: "device", true: "networks.base.rpcUrl"}[nested]
		others := func(d *document) string {
			rest := maps.Clone(d.values)
			maps.DeleteFunc(rest, func(name string, _ any) bool { return within(name, key) || name == "version" })
			return fmt.Sprint(rest)
		}
		if set, err := parseDocument(fileName, before.with(key, "'new'")); err == nil && (set.values[key] != "new" || others(set) != others(before)) {
			t.Fatalf("setting %s in %q gives %q", key, text, set.text)
		}
		if unset, err := parseDocument(fileName, before.without(key)); err == nil && before.has(key) && others(unset) != others(before) {
			t.Fatalf("unsetting %s in %q gives %q", key, text, unset.text)
		}
	})
}
