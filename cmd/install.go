package cmd

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/mcpclients"
	"github.com/vapi/vapi/wallet"
)

type installResult struct {
	Command string `json:"command"`
	App     string `json:"app"`
	*mcpclients.Installed
	Registry string `json:"registry"`
	Next     string `json:"next,omitempty"`
}

func (a *app) installCommand() *cobra.Command {
	var server mcpclients.Server
	c := &cobra.Command{
		Use:   "install <" + strings.Join(mcpclients.Names(), "|") + ">",
		Short: "Add vapi to an MCP client",
		Long: `Add vapi to an MCP client's config file, by its absolute path. Other entries
and comments stay, and no password is written. An entry that would fetch the
public npm package vapi-network, which is another program, is replaced.`,
		Example: `  vapi accounts add agent-claude
  vapi mcp install claude-code --account agent-claude`,
		Args: exactArgs(1), ValidArgs: mcpclients.Names(),
		RunE: func(_ *cobra.Command, args []string) error { return a.install(args[0], server) },
	}
	f := c.Flags()
	a.accountFlag(c, &server.Account)
	f.Lookup("account").Usage = "confine the agent to the account with this `name`"
	f.StringVar(&server.Name, "name", "", "give the entry this `name` (default vapi)")
	f.BoolVar(&server.InProject, "project", false, "write this folder's config file, not the user's")
	f.StringVar(&server.Home, "home", "", "use the wallet in this `folder`")
	f.StringVar(&server.Registry, "registry", "", "use the registry at this `url`")
	f.Bool("no-link", false, "change nothing, since installing never links an account")
	_ = f.MarkHidden("no-link") // fails only for a flag that does not exist
	return c
}

func (a *app) install(name string, server mcpclients.Server) error {
	client, err := mcpclients.Find(name)
	if err != nil {
		return err
	}
	result := installResult{Command: "mcp install", App: client.Name}
	if err := a.completeServer(&server, &result); err != nil {
		return err
	}
	program, err := mcpclients.ThisProgram(server.DefaultHome)
	if err == nil {
		err = program.Keep()
	}
	if err != nil {
		return err
	}
	server.Program = program.Path
	if result.Installed, err = client.Install(server); err != nil {
		return err
	}
	if program.CopyOf != "" {
		result.Warnings = append(result.Warnings, "This vapi runs from a cache or a temporary folder, so the client runs a copy. Install again to update the copy.")
	}
	return a.print(result, func(w io.Writer) { a.describeInstall(w, client, result) })
}

// completeServer checks the flags against the wallet that the client will use,
// and adds what the environment says, which the client will not pass on.
func (a *app) completeServer(server *mcpclients.Server, result *installResult) error {
	if server.Home != "" {
		if err := os.Setenv("VAPI_HOME", server.Home); err != nil {
			return err
		}
	}
	w, err := wallet.Open(wallet.Options{})
	if err != nil {
		return err
	}
	defer w.Close(a.ctx)
	if strings.TrimSpace(os.Getenv("VAPI_HOME")) != "" {
		server.Home = w.Home()
	}
	server.DefaultHome = w.Home()

	const registryVariable = "VAPI_REGISTRY_URL"
	server.Registry = strings.TrimSpace(cmp.Or(server.Registry, os.Getenv(registryVariable)))
	if server.Registry != "" {
		if err := config.Check("registryUrl", server.Registry); err != nil {
			return err
		}
	}
	settings := config.Watch(w.Home())
	settings.Getenv = func(name string) string { return map[string]string{registryVariable: server.Registry}[name] }
	cfg, err := settings.Current()
	if err != nil {
		return err
	}
	result.Registry = cfg.RegistryURL

	if server.Account != "" {
		if server.Account, err = accounts.ParseName(server.Account); err != nil {
			return err
		}
	}
	status, err := w.Vault().Status()
	switch {
	case err != nil:
		return err
	case !status.Exists:
		result.Next = "vapi init"
		return nil
	case status.Protected && status.SessionExpiresAt.IsZero():
		result.Next = "vapi vault unlock"
	}
	if server.Account != "" {
		if _, err = w.Account(server.Account); fault.Is(err, accounts.CodeUnknown) {
			return fault.From(err).WithNext("vapi accounts add %s", server.Account)
		}
	}
	return err
}

func (a *app) describeInstall(w io.Writer, client mcpclients.Client, r installResult) {
	say := func(format string, args ...any) { fmt.Fprintln(w, wrap(fmt.Sprintf(format, args...), a.out)) }
	if r.Changed {
		say("Saved the server %s in %s. Restart %s to use it.", r.Name, r.Path, client.Title)
	} else {
		say("The server %s in %s is up to date.", r.Name, r.Path)
	}
	fmt.Fprintf(w, "  %s %s\n", r.Program, strings.Join(r.Args, " "))
	for _, old := range r.Replaced {
		say("Replaced %s in %s, which would have fetched another program from npm.", old.Name, old.Path)
	}
	if r.Account == "" {
		say("The agent may spend from every account, within its caps. --account confines it to one.")
	}
	for _, warning := range r.Warnings {
		say("Warning: %s", warning)
	}
	if r.Next != "" {
		fmt.Fprintln(w, "Next:", r.Next)
	}
}
