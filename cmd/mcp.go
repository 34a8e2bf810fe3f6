package cmd

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/mcp"
)

// stopGrace is how long a payment in flight may go on after a signal. Clients
// follow SIGTERM with SIGKILL after two seconds.
const stopGrace = time.Second

type mcpOptions struct {
	mcp.Options
	account string
}

func (a *app) mcpCommands() []*cobra.Command {
	var o mcpOptions
	c := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the wallet to an AI agent over MCP",
		Long: `Serve the wallet's tools to an MCP client on stdin and stdout. The agent
spends within the account's limits, and cannot raise them or see a key.`,
		Example: `  vapi mcp --account agent-claude
  vapi mcp --read-only --toolsets wallet,receipts`,
		Args: noSubcommand, SuggestionsMinimumDistance: 2,
		RunE: func(c *cobra.Command, _ []string) error { return a.serveMCP(c, o) },
	}
	f := c.Flags()
	a.accountFlag(c, &o.account)
	f.Lookup("account").Usage = "confine the agent to the account with this `name`"
	f.BoolVar(&o.ReadOnly, "read-only", false, "offer no tool that pays or changes anything")
	f.StringSliceVar(&o.Toolsets, "toolsets", nil, "offer only the tools or APIs with these `prefixes`")
	f.StringVar((*string)(&o.Names), "tool-names", "", "the `style` of tool names: dots or underscores")
	c.AddCommand(a.installCommand())
	return []*cobra.Command{c}
}

func (a *app) serveMCP(c *cobra.Command, o mcpOptions) error {
	o.Extra = mcp.APITools(a.wallet, false)
	if err := o.complete(c); err != nil {
		return err
	}
	o.Extra = mcp.APITools(a.wallet, o.ReadOnly)
	a.json = false                // stdout is the protocol's
	a.wallet.Vault().Prompt = nil // and so is stdin
	caller := a.wallet.Caller()
	if o.account != "" {
		caller.Account, caller.Confine = "", o.account
	}
	o.Workers = workers("")
	server := mcp.New(a.wallet.As(caller), o.Options)
	told := make(chan struct{})
	go func() { // the client does not wait for the database
		defer close(told)
		a.note("vapi: %s", server.Allowance())
	}()
	err := server.Serve(c.Context(), a.in, a.out)
	select {
	case <-told:
	case <-time.After(stopGrace):
	}

	landing, cutOff := context.WithCancel(context.WithoutCancel(c.Context()))
	defer cutOff()
	context.AfterFunc(c.Context(), func() { time.AfterFunc(stopGrace, cutOff) })
	a.wallet.Close(landing)
	return err
}

// complete adds what the environment says, and refuses what it cannot read: a
// slip must not leave an agent with more than was meant.
func (o *mcpOptions) complete(c *cobra.Command) error {
	switch strings.ToLower(strings.TrimSpace(os.Getenv("VAPI_READ_ONLY"))) {
	case "1", "true", "yes", "on":
		o.ReadOnly = true
	case "", "0", "false", "no", "off":
	default:
		return usage(c, "VAPI_READ_ONLY must be 1 or 0.")
	}
	if !slices.Contains([]mcp.Names{"", mcp.Dots, mcp.Underscores}, o.Names) {
		return usage(c, "--tool-names must be %s or %s.", mcp.Dots, mcp.Underscores)
	}

	named := strings.Join(o.Toolsets, ",")
	if !c.Flags().Changed("toolsets") {
		if named = strings.TrimSpace(os.Getenv("VAPI_TOOLSETS")); named == "" {
			return nil
		}
	}
	known := mcp.Toolsets(mcp.New(nil, mcp.Options{Extra: o.Extra}).Tools())
	o.Toolsets = strings.Fields(strings.ReplaceAll(strings.ToLower(named), ",", " "))
	if len(o.Toolsets) == 0 || slices.ContainsFunc(o.Toolsets, func(name string) bool { return !slices.Contains(known, name) }) {
		return usage(c, "The toolsets are %s.", strings.Join(known, ", "))
	}
	return nil
}
