package cmd

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/cli.md")

const referenceHead = `# Command reference

This page is generated from the commands by ` + "`go test ./cmd -update`" + `.

Every command takes ` + "`--json`" + `, and then prints one JSON value, for an error too. Exit status 0 is success, 1 failure, 2 bad usage, and 3 an outcome that is not known.
`

// documented yields every command that help lists, parents first.
func documented(c *cobra.Command) (all []*cobra.Command) {
	for _, child := range c.Commands() {
		if !child.Hidden {
			all = append(append(all, child), documented(child)...)
		}
	}
	return all
}

func TestTheReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, c := range documented((&app{streams: &streams{}}).root()) {
		level := strings.Repeat("#", min(strings.Count(c.CommandPath(), " ")+1, 3))
		fmt.Fprintf(&page, "\n%s `%s`\n\n", level, strings.TrimSuffix(c.UseLine(), " [flags]"))
		if c.Long == "" {
			fmt.Fprintf(&page, "%s.\n", c.Short)
		} else {
			fmt.Fprintf(&page, "```text\n%s\n```\n", c.Long)
		}
		head := "\n| Flag | Meaning |\n|---|---|\n"
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				page.WriteString(head + flagRow(f))
				head = ""
			}
		})
	}

	const path = "../docs/cli.md"
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if current, _ := os.ReadFile(path); string(current) != page.String() {
		t.Error("docs/cli.md is out of date; run `go test ./cmd -update`")
	}
}

func flagRow(f *pflag.Flag) string {
	value, meaning := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		meaning += " (default " + f.DefValue + ")"
	}
	escape := strings.NewReplacer("|", `\|`)
	return fmt.Sprintf("| `%s` | %s |\n", escape.Replace(name), strings.ReplaceAll(escape.Replace(meaning), "<", `\<`))
}

func TestHelpFitsEightyColumns(t *testing.T) {
	root := (&app{streams: &streams{}}).root()
	for _, c := range append(documented(root), root) {
		var help strings.Builder
		c.SetOut(&help)
		if err := c.Help(); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(help.String()) {
			if len([]rune(strings.TrimRight(line, "\n"))) > 80 {
				t.Errorf("%s --help: %q", c.CommandPath(), line)
			}
		}
	}
}
