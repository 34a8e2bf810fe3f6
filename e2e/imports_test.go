package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/vapi/vapi/"

// rows are the layers, top first. A package imports only its own family and
// the rows below.
var rows = [][]string{
	{"cmd"}, {"gateway"}, {"mcp"}, {"swarm"}, {"router"}, {"wallet"},
	{"catalog", "link"}, {"receipts"}, {"accounts", "vault", "x402"}, {"chain"}, {"internal"},
}

// guarded lists the only packages that may import each of these.
var guarded = map[string][]string{
	"wallet/admin":  {"cmd"},
	"vault/secrets": {"cmd", "wallet/admin"},
}

func within(pkg, root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") }

func family(pkg string) string { name, _, _ := strings.Cut(pkg, "/"); return name }

func row(pkg string) int {
	return slices.IndexFunc(rows, func(names []string) bool { return slices.Contains(names, family(pkg)) })
}

// forTests reports whether a package is kept out of vapi, and may import anything.
func forTests(pkg string) bool {
	return slices.ContainsFunc([]string{"internal/sandbox", "cmd/vapi-sandbox", "e2e", "bench"}, func(root string) bool { return within(pkg, root) }) ||
		strings.HasSuffix(pkg, "test")
}

func TestImportsRunDownTheLayers(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		imports := strings.Fields(line)
		pkg := strings.TrimPrefix(imports[0], module)
		if forTests(pkg) {
			continue
		}
		if row(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range imports[1:] {
			imported, ours := strings.CutPrefix(path, module)
			switch allowed, isGuarded := guarded[imported]; {
			case !ours:
			case isGuarded && !slices.Contains(allowed, pkg):
				t.Errorf("%s imports %s, which only %v may", pkg, imported, allowed)
			case forTests(imported), family(imported) != family(pkg) && row(imported) <= row(pkg):
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}
