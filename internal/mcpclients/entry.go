package mcpclients

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// npmPackage is this project's name in npm, where the public registry has
// another program under it.
const npmPackage = "vapi-network"

var (
	// runners can fetch a package and run it.
	runners = []string{"npx", "pnpx", "bunx", "npm", "pnpm", "yarn", "bun", "deno"}
	// starters run a program here, as this user, and add nothing to it.
	starters = []string{"vapi", npmPackage, "node", "go", "env", "sh", "bash", "zsh", "cmd", "powershell", "pwsh"}
)

// An entry is one server in a file.
type entry struct {
	*file
	key []string
}

func (e entry) name() string { return e.key[len(e.key)-1] }

func (e entry) get(path ...string) any { return at(at(e.values, e.key...), path...) }

// entries returns the servers in f, with those that Claude Code keeps there
// for each project.
func (c Client) entries(f *file) (all []entry) {
	tables := [][]string{{c.table}}
	for _, project := range keys(f.values["projects"]) {
		tables = append(tables, []string{"projects", project, c.table})
	}
	for _, servers := range tables {
		for _, name := range keys(at(f.values, servers...)) {
			all = append(all, entry{f, slices.Concat(servers, []string{name})})
		}
	}
	return all
}

func keys(value any) []string {
	holder, _ := value.(table)
	return slices.Sorted(maps.Keys(holder))
}

// line returns the command and its arguments.
func (e entry) line() (line []string) {
	args, _ := e.get("args").([]any)
	for _, arg := range slices.Concat([]any{e.get("command")}, args) {
		text, _ := arg.(string)
		line = append(line, text)
	}
	return line
}

// words returns the command line, with any shell script in it split up.
func (e entry) words() (words []string) {
	for word := range strings.FieldsSeq(strings.Join(e.line(), " ")) {
		words = append(words, strings.Trim(word, `"'`))
	}
	return words
}

// programName returns "npx" for `C:\nodejs\NPX.cmd`.
func programName(word string) string {
	name := path.Base(strings.ToLower(strings.ReplaceAll(word, `\`, "/")))
	return strings.TrimSuffix(name, path.Ext(name))
}

func namesPackage(word string) bool {
	word = strings.TrimPrefix(strings.TrimPrefix(word, "--package="), "npm:")
	name, _, _ := strings.Cut(word, "@")
	return name == npmPackage
}

// fetches reports whether starting the server can download the public package,
// as npx does in any folder where ours is not installed.
func (e entry) fetches() bool {
	words := e.words()
	named := slices.IndexFunc(words, namesPackage)
	runner := false
	for _, word := range words[:max(named, 0)] {
		if word == "--no" || word == "--no-install" {
			return false
		}
		runner = runner || slices.Contains(runners, programName(word))
	}
	return runner
}

// isVapi tells this wallet from another server of the same name.
func (e entry) isVapi() bool {
	return slices.ContainsFunc(e.words(), func(word string) bool {
		return programName(word) == "vapi" || strings.Contains(word, npmPackage)
	})
}

// wrapped reports whether the command line does more than start vapi, as with
// ssh, sudo or a variable. That may be what limits the agent.
func (e entry) wrapped() bool {
	words := e.words()
	if len(words) == 0 {
		return false
	}
	command, _ := e.get("command").(string)
	known := slices.Concat(runners, starters)
	return (!slices.Contains(known, programName(command)) && !slices.Contains(known, programName(words[0]))) ||
		slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "VAPI_") })
}

// flags returns what the entry passes to `vapi mcp`: its account, and the rest.
func (e entry) flags() (account string, rest []string) {
	words := e.line()
	if !slices.Contains(words, "mcp") {
		words = e.words()
	}
	start := slices.Index(words, "mcp")
	for i := start + 1; start >= 0 && i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		switch {
		case flag != "--account" && flag != "--wallet":
			rest = append(rest, words[i])
		case joined:
			account = value
		case i+1 < len(words):
			i++
			account = words[i]
		}
	}
	return account, rest
}

// A Place is where an entry is.
type Place struct {
	Path string `json:"path"`
	Name string `json:"name"`
}

// Fetchers returns the client's entries that would fetch the public npm
// package. A file that cannot be read is an error, and the others still count.
func (c Client) Fetchers() (found []Place, err error) {
	for _, path := range c.files() {
		f, unreadable := readFile(path)
		if unreadable != nil {
			err = unreadable
			continue
		}
		for _, e := range c.entries(f) {
			if e.fetches() {
				found = append(found, Place{path, e.name()})
			}
		}
	}
	return found, err
}
