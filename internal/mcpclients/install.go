package mcpclients

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vapi/vapi/internal/fault"
)

// A Server says how a client is to start vapi. It has no place for a secret.
// What it leaves empty stays as the entry has it.
type Server struct {
	// Name is the entry's, by default "vapi".
	Name string
	// Program is an absolute path.
	Program string
	// Account confines the agent.
	Account string
	// Home is the wallet's folder. DefaultHome is for an entry that names none.
	Home, DefaultHome string
	Registry          string
	// InProject puts the entry in the project's file, not the user's.
	InProject bool
}

// Installed says what an entry now holds.
type Installed struct {
	Path string `json:"path"`
	Name string `json:"name"`
	// Created says that the file is new.
	Created bool     `json:"created"`
	Changed bool     `json:"changed"`
	Program string   `json:"program"`
	Args    []string `json:"args"`
	Account string   `json:"account,omitempty"`
	Home    string   `json:"home"`
	// Replaced lists the entries that would have fetched the public npm package.
	Replaced []Place  `json:"replaced,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Install writes the server's entry, and points at this program every other
// entry of the client's that would fetch the public npm package. Entries keep
// their flags, variables and other fields, so no agent gains by it.
func (c Client) Install(s Server) (*Installed, error) {
	files, err := c.open(s.InProject)
	if err != nil {
		return nil, err
	}
	main, err := c.choose(files[0], s)
	if err != nil {
		return nil, err
	}
	done := &Installed{Path: main.path, Name: main.name(), Created: !main.existed, Program: s.Program}
	inherited := ""
	for _, f := range files {
		for _, e := range c.entries(f) {
			if own, _ := e.flags(); e.fetches() {
				inherited = cmp.Or(inherited, own)
			}
			if err := c.redirect(e, main, s, done); err != nil {
				return nil, err
			}
		}
	}
	if main.get() == nil { // a new entry must not undo the confinement of one that is replaced
		s.Account = cmp.Or(s.Account, inherited)
	}
	if done.Args, err = c.write(main, s); err != nil {
		return nil, err
	}
	done.Account, _ = main.flags()
	done.Home, _ = main.get("env", "VAPI_HOME").(string)
	// It may be the only copy, so it is not ours to delete.
	if main.get("env", "VAPI_VAULT_PASSWORD") != nil {
		done.Warnings = append(done.Warnings, "The entry already held VAPI_VAULT_PASSWORD, where an agent can read it. Take it out, and use `vapi vault unlock`.")
	}
	for _, step := range []func(*file) error{(*file).verify, (*file).save} {
		for _, f := range files {
			if err := step(f); err != nil {
				return nil, err
			}
			done.Changed = done.Changed || f.changed
		}
	}
	return done, nil
}

// open reads the file that is to hold the entry, and then the client's other one.
func (c Client) open(inProject bool) (files []*file, err error) {
	paths := c.files()
	if inProject && c.ProjectFile == "" {
		return nil, fault.Usage(fault.InvalidInput, "%s has no projects.", c.Title).WithNext("vapi mcp install %s", c.Name)
	} else if inProject {
		slices.Reverse(paths)
	}
	for _, path := range paths {
		f, err := readFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// choose returns the entry to write. One that the user has given another name
// keeps it, since a second beside it would not have its limits.
func (c Client) choose(f *file, s Server) (entry, error) {
	chosen := entry{f, []string{c.table, cmp.Or(s.Name, "vapi")}}
	if s.Name == "" && chosen.get() == nil {
		for _, e := range c.entries(f) {
			if e.key[0] == c.table && (e.fetches() || e.get("command") == s.Program) {
				return e, nil
			}
		}
	}
	if len(keys(chosen.get())) > 0 && !chosen.isVapi() && chosen.get("command") != s.Program {
		return chosen, fault.New(CodeNameTaken, "In %s, the server named %s is remote or runs another program. Nothing was changed.", f.path, chosen.name()).
			WithNext("vapi mcp install %s --name %s-wallet", c.Name, chosen.name())
	}
	return chosen, nil
}

// redirect deals with an entry that the client had before.
func (c Client) redirect(e, main entry, s Server, done *Installed) error {
	isMain, fetches := e.file == main.file && slices.Equal(e.key, main.key), e.fetches()
	if fetches {
		done.Replaced = append(done.Replaced, Place{e.path, e.name()})
	}
	if isMain {
		return nil
	}
	// A project's entry takes the place of the user's of the same name.
	own, _ := e.flags()
	shadows := e.name() == main.name() && (e.key[0] != c.table || !s.InProject)
	if shadows && (!fetches || (own != "" && s.Account != "" && own != s.Account)) {
		project := e.path
		if e.key[0] != c.table {
			project = e.key[1]
		}
		done.Warnings = append(done.Warnings, fmt.Sprintf("%s has its own server named %s, which %s uses in that project.", project, e.name(), c.Title))
	}
	if !fetches {
		return nil
	}
	other := Server{Program: s.Program, DefaultHome: cmp.Or(s.Home, s.DefaultHome)}
	if own == "" && shadows {
		other.Account = s.Account
	}
	_, err := c.write(e, other)
	return err
}

// write edits an entry, and returns its arguments.
func (c Client) write(e entry, s Server) ([]string, error) {
	if e.get("command") != s.Program && e.wrapped() {
		return nil, fault.New(CodeNameTaken, "In %s, the server named %s starts vapi through another program or with variables, which a new command would lose. "+
			"Nothing was changed. Edit or remove that entry, and try again.", e.path, e.name())
	}
	account, rest := e.flags()
	args := []string{"mcp"}
	if account = cmp.Or(s.Account, account); account != "" {
		args = append(args, "--account", account)
	}
	args = append(args, rest...)
	list := make([]any, len(args))
	for i, arg := range args {
		list[i] = arg
	}

	var err error
	put := func(value any, path ...string) {
		if err == nil && value != "" {
			err = e.put(value, slices.Concat(e.key, path)...)
		}
	}
	if c.typed {
		put("stdio", "type")
	}
	put(s.Program, "command")
	put(list, "args")
	home, _ := e.get("env", "VAPI_HOME").(string)
	env := map[string]string{
		"VAPI_HOME":         cmp.Or(s.Home, home, s.DefaultHome),
		"VAPI_NO_SECRETS":   "1",
		"VAPI_REGISTRY_URL": s.Registry,
		"VAPI_WALLET":       s.Account,
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		put(env[name], "env", name)
	}
	return args, err
}
