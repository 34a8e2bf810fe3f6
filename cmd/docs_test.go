package cmd

import (
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	// An invocation runs from the word vapi to the end of its command.
	invocation  = regexp.MustCompile(`(?:^|[ (])vapi((?: +[^ |&;#)>\n][^ |;)\n]*)*)`)
	quoted      = regexp.MustCompile(`"[^"]*"|'[^']*'|<[^<>]*>`)
	plainWord   = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagWord    = regexp.MustCompile(`^\[?(--[a-z][a-z-]*|-[A-Za-z]\b)`)
	signOfProse = regexp.MustCompile(`[:,]|\.( |$)|^vapi (is|was) `)
	linkTarget  = regexp.MustCompile(`\]\(([^):]+)\)`)
	headingRow  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug   = regexp.MustCompile(`[^\pL\pN _-]`)
)

// otherProgramsFlags are those that the manual names alone, and vapi lacks.
var otherProgramsFlags = []string{"--dev", "--install-links", "--block-time"}

// sources returns the text of the project's files with this extension, by path.
func sources(t *testing.T, extension string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "dist", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case filepath.Ext(path) != extension || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := os.ReadFile(path)
		files[filepath.ToSlash(path)] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("no %s files were read: %v", extension, err)
	}
	return files
}

func spans(text string) (found []string) {
	for _, span := range codeSpan.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.ReplaceAll(span[1], "\n", " "))
	}
	return found
}

// misnamed says which command or flag in a line's calls of vapi does not exist.
func misnamed(root *cobra.Command, line string) error {
	for _, call := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(line, "_"), -1) {
		words := strings.Fields(call[1])
		c, rest, _ := root.Find(words) // every command checks its own arguments
		if len(rest) > 0 && c.HasSubCommands() && plainWord.MatchString(rest[0]) && c.ValidateArgs(rest[:1]) != nil {
			return fmt.Errorf("%s has no command %s", c.CommandPath(), rest[0])
		}
		for _, word := range rest {
			if flag := flagWord.FindStringSubmatch(word); flag != nil && !takes(c, flag[1]) {
				return fmt.Errorf("%s has no flag %s", c.CommandPath(), flag[1])
			}
		}
	}
	return nil
}

func takes(c *cobra.Command, flag string) bool {
	c.InitDefaultHelpFlag()
	if name, long := strings.CutPrefix(flag, "--"); long {
		return c.Flag(name) != nil
	}
	return c.Flags().ShorthandLookup(flag[1:]) != nil
}

func wholeTree() *cobra.Command {
	root := (&app{streams: &streams{}}).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

func TestAWrongCommandOrFlagIsNoticed(t *testing.T) {
	root := wholeTree()
	for _, line := range []string{"vapi pya", "vapi vault open", "T=$(vapi tokens create a --daily 1)", "a | vapi pay <url> [-Z]"} {
		if misnamed(root, line) == nil {
			t.Errorf("%q passes", line)
		}
	}
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	root := wholeTree()
	commands := append(documented(root), root)
	for path, text := range sources(t, ".md") {
		var lines []string
		for _, span := range spans(fencedBlock.ReplaceAllString(text, "")) {
			lines = append(lines, span)
			flag := flagWord.FindString(span)
			if strings.HasPrefix(flag, "--") && strings.HasPrefix(path, "../docs/") && !slices.Contains(otherProgramsFlags, flag) &&
				!slices.ContainsFunc(commands, func(c *cobra.Command) bool { return takes(c, flag) }) {
				t.Errorf("%s: no command has the flag %s", path, flag)
			}
		}
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(block[2]) {
				if block[1] == "sh" || block[1] == "cron" || strings.HasPrefix(line, "$ ") {
					command, _, _ := strings.Cut(line, " # ")
					lines = append(lines, command)
				}
			}
		}
		for _, line := range lines {
			if err := misnamed(root, line); err != nil {
				t.Errorf("%s: %v: %s", path, err, line)
			}
		}
	}
}

func TestHelpAndHintsNameOnlyWhatExists(t *testing.T) {
	root := wholeTree()
	for _, c := range documented(root) {
		if err := misnamed(root, strings.ReplaceAll(c.Example, "\\\n", "")); err != nil {
			t.Errorf("%s --help: %v", c.CommandPath(), err)
		}
	}
	for path, text := range sources(t, ".go") {
		for _, hint := range hints(text) {
			if err := misnamed(root, hint); err != nil {
				t.Errorf("%s: %v: %s", path, err, hint)
			}
		}
	}
}

// hints returns the commands in a Go file's strings: what stands in backticks,
// and each string that starts with vapi and is not prose.
func hints(source string) (found []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), []byte(source), nil, 0)
	for {
		switch _, kind, literal := s.Scan(); kind {
		case token.EOF:
			return found
		case token.STRING:
			text, _ := strconv.Unquote(literal)
			found = append(found, spans(text)...)
			if strings.HasPrefix(text, "vapi ") && !signOfProse.MatchString(text) {
				found = append(found, text)
			}
		default:
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := sources(t, ".md")
	for _, path := range slices.Sorted(maps.Keys(pages)) {
		prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(pages[path], ""), "")
		for _, link := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := path
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), file))
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s leads nowhere", path, link[1])
			}
		}
		if page, inManual := strings.CutPrefix(path, "../docs/"); inManual && !strings.Contains(pages["../README.md"], "(docs/"+page) {
			t.Errorf("README.md does not list %s", page)
		}
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range headingRow.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
