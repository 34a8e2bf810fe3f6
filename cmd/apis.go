package cmd

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/mcp"
	"github.com/vapi/vapi/vault/secrets"
	"github.com/vapi/vapi/wallet/admin"
)

func (a *app) apiCommands() []*cobra.Command {
	c := parent("apis", "Turn an OpenAPI service into tools", a.addAPICommand(),
		&cobra.Command{Use: "list [name]", Short: "Show the APIs, or one API's tools", Args: argRange(0, 1), ValidArgsFunction: a.completeAPI, RunE: a.listAPIs},
		a.callAPICommand(), a.refreshAPICommand(),
		&cobra.Command{Use: "remove <name>", Short: "Remove an API, and forget its key", Args: exactArgs(1), ValidArgsFunction: a.completeAPI, RunE: a.removeAPI},
	)
	c.RunE = a.listAPIs
	return []*cobra.Command{c}
}

type addAPIOptions struct {
	openapi.Choice
	allow        []string
	key, replace bool
}

func (a *app) addAPICommand() *cobra.Command {
	var o addAPIOptions
	c := &cobra.Command{
		Use:   "add <name> <url or file>",
		Short: "Add an OpenAPI 3 document's operations as tools",
		Long: `Make each chosen operation of an OpenAPI 3 document, in JSON or YAML, the MCP
tool <name>.<operation>. Reads and priced operations are chosen by default, or
by their tag. Any other write has to be named in --only.`,
		Example: `  vapi apis add tides https://api.example.com/openapi.json
  vapi apis add salon salon.yaml --key --only availability,book
  vapi apis add sms sms.json --key --only sendText --allow to=+15550100`,
		Args: func(c *cobra.Command, args []string) error {
			if o.key && len(args) > 2 {
				return secretInArguments(c)
			}
			return exactArgs(2)(c, args)
		},
		RunE: func(c *cobra.Command, args []string) error {
			o.Name, o.Source = apiName(args), strings.TrimSpace(args[1])
			return a.addAPI(c, o)
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&o.BaseURL, "base-url", "", "call this `url`, not the document's server")
	f.StringSliceVar(&o.Only, "only", nil, "choose these tags or operation `names`")
	f.StringArrayVar(&o.allow, "allow", nil, "limit an input, as `field=values`")
	f.BoolVar(&o.key, "key", false, "ask for an API key, or read it from stdin")
	f.BoolVar(&o.replace, "replace", false, "replace the API of this name")
	return c
}

func apiName(args []string) string { return strings.ToLower(strings.TrimSpace(args[0])) }

func (a *app) addAPI(c *cobra.Command, o addAPIOptions) (err error) {
	if mcp.IsBuiltinToolset(o.Name) {
		return usage(c, "%s is the name of vapi's own tools. Choose another.", o.Name)
	}
	if c.Flags().Changed("only") && len(o.Only) == 0 {
		return usage(c, "--only needs a tag or an operation.")
	}
	for i := range o.Only {
		o.Only[i] = strings.TrimSpace(o.Only[i])
	}
	if o.Allow, err = openapi.ParseLimits(o.allow); err != nil {
		return err
	}
	change, err := a.admin.AddAPI(c.Context(), o.Choice, o.replace, a.askAPIKey(o.key))
	if err != nil {
		return err
	}
	return a.printAPI(change)
}

func (a *app) refreshAPICommand() *cobra.Command {
	var key bool
	c := &cobra.Command{
		Use:   "refresh <name>",
		Short: "Read an API's document again",
		Long: `Read an API's document again. New reads become tools. A new write does not,
and a document that moves to another server is refused.`,
		Args: exactArgs(1), ValidArgsFunction: a.completeAPI,
		RunE: func(c *cobra.Command, args []string) error { return a.refreshAPI(c.Context(), apiName(args), key) },
	}
	c.Flags().BoolVar(&key, "key", false, "ask for a new API key, or read it from stdin")
	return c
}

func (a *app) refreshAPI(ctx context.Context, name string, key bool) error {
	change, err := a.admin.RefreshAPI(ctx, name, a.askAPIKey(key))
	if err != nil {
		return err
	}
	return a.printAPI(change)
}

func (a *app) askAPIKey(wanted bool) admin.AskKey {
	if !wanted {
		return nil
	}
	return func(origin string) (string, error) {
		if a.inTerminal {
			return a.password("API key for " + origin + " (hidden):")
		}
		return secrets.ReadText(a.in)
	}
}

func (a *app) removeAPI(_ *cobra.Command, args []string) error {
	name := apiName(args)
	if err := a.admin.RemoveAPI(name); err != nil {
		return err
	}
	return a.say(map[string]string{"removed": name}, "Removed "+name+".")
}

func (a *app) listAPIs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		api, err := a.wallet.APIs().Get(apiName(args))
		if err != nil {
			return err
		}
		return a.printAPI(admin.APIChange{API: api})
	}
	apis, problems := a.wallet.APIs().List()
	for _, problem := range problems {
		a.note("vapi: %s", problem)
	}
	rows := [][]string{{"NAME", "TOOLS", "KEY", "SERVER"}}
	for i, api := range apis {
		apis[i].Source = withoutQuery(api.Source)
		rows = append(rows, []string{api.Name, strconv.Itoa(len(api.Tools)), keyState(api), api.URL})
	}
	return a.print(map[string]any{"apis": append([]openapi.API{}, apis...)}, func(w io.Writer) {
		if len(apis) == 0 {
			fmt.Fprintln(w, "No APIs yet. Add one: vapi apis add <name> <url or file>")
			return
		}
		table(w, rows...)
	})
}

// withoutQuery leaves out what may be the token that a document is fetched with.
func withoutQuery(source string) string {
	if openapi.IsURL(source) {
		source, _, _ = strings.Cut(source, "?")
	}
	return source
}

func keyState(api openapi.API) string {
	switch {
	case api.HasKey:
		return "kept"
	case api.NeedsKey:
		return "missing"
	}
	return "none"
}

func (a *app) printAPI(api admin.APIChange) error {
	api.Source = withoutQuery(api.Source)
	facts := [][2]string{{"API", api.Name}, {"Document", api.Source}, {"Server", api.URL}, {"Key", keyState(api.API)}}
	if !api.Own {
		facts[2][1] += " (the document's choice, so public addresses only)"
	}
	if api.NeedsKey && !api.HasKey {
		facts[3][1] += "; give one with: vapi apis refresh " + api.Name + " --key"
	}
	for _, limit := range api.Allow {
		facts = append(facts, [2]string{"Allow", limit.Field + "=" + strings.Join(limit.Values, ",")})
	}
	facts = append(facts, [2]string{"New", strings.Join(api.Added, ", ")}, [2]string{"Gone", strings.Join(api.Removed, ", ")})
	if api.Withheld != nil {
		facts = append(facts, [2]string{"Left out", "writes that need naming in --only (with --replace): " + strings.Join(api.Withheld, ", ")})
	}
	for _, skipped := range api.Skipped {
		facts = append(facts, [2]string{"Skipped", skipped.Name + ": " + skipped.Reason})
	}
	var rows [][]string
	for _, t := range api.Tools {
		rows = append(rows, []string{api.Name + "." + t.Name, t.String(), t.Price})
	}
	return a.print(api, func(w io.Writer) {
		labelled(w, a.out, facts)
		fmt.Fprintln(w)
		table(w, rows...)
	})
}

// completeAPI completes an API's name, and then for a call its operations.
func (a *app) completeAPI(c *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	apis, _ := a.wallet.APIs().List() // a shell has nowhere to show an error
	for _, api := range apis {
		if len(args) == 0 {
			names = append(names, api.Name)
		} else if len(args) == 1 && c.Name() == "call" && args[0] == api.Name {
			for _, t := range api.Tools {
				names = append(names, t.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
