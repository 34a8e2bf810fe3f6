package cmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/config"
	"github.com/vapi/vapi/internal/fault"
)

func (a *app) configCommand() *cobra.Command {
	c := parent("config", "Show and change settings",
		&cobra.Command{Use: "list", Short: "Show every setting", Args: noArgs, RunE: a.listSettings},
		&cobra.Command{Use: "get <key>", Short: "Print one setting", Args: exactArgs(1), ValidArgsFunction: completeSetting,
			RunE: func(_ *cobra.Command, args []string) error { return a.printSetting(args[0]) }},
		&cobra.Command{Use: "set <key> <value>", Short: "Change a setting", Args: exactArgs(2), ValidArgsFunction: completeSetting,
			Example: "  vapi config set networks.polygon.enabled true",
			RunE:    func(_ *cobra.Command, args []string) error { return a.changed(args[0], a.admin.Set(args[0], args[1])) }},
		&cobra.Command{Use: "unset <key>", Short: "Return a setting to its default", Args: exactArgs(1), ValidArgsFunction: completeSetting,
			RunE: func(_ *cobra.Command, args []string) error { return a.changed(args[0], a.admin.Unset(args[0])) }},
	)
	c.RunE = a.listSettings
	return c
}

func (a *app) listSettings(*cobra.Command, []string) error {
	cfg, err := a.wallet.Settings()
	if err != nil {
		return err
	}
	networks, err := chain.Enabled(cfg)
	if err != nil {
		return err
	}
	settings := cfg.List()
	a.noteIncomplete(cfg)
	return a.print(map[string]any{"path": config.Path(a.wallet.Home()), "settings": settings, "networks": networks}, func(w io.Writer) {
		var rows [][]string
		for _, s := range settings {
			row := []string{s.Key, cmp.Or(s.Text(), "-")}
			if strings.HasSuffix(s.Source, "_URL") || strings.HasPrefix(s.Source, "VAPI_") {
				row[1] += " (from " + s.Source + ")"
			}
			rows = append(rows, row)
		}
		table(w, rows...)
		fmt.Fprintln(w, "\nNetworks that are on:", strings.Join(networks.Names(), ", "))
	})
}

func (a *app) printSetting(key string) error {
	cfg, err := a.wallet.Settings()
	if err != nil {
		return err
	}
	setting, err := cfg.Get(key)
	if err != nil {
		return err
	}
	return a.print(setting, func(w io.Writer) { fmt.Fprintln(w, setting.Text()) })
}

// changed reports an edit, with whatever is still wrong with the settings.
func (a *app) changed(key string, err error) error {
	if err != nil {
		return err
	}
	result := config.Setting{Key: key}
	if cfg, err := a.wallet.Settings(); err != nil {
		a.note("vapi: %s", fault.From(err).Sentence())
	} else {
		a.noteIncomplete(cfg)
		if setting, err := cfg.Get(key); err == nil {
			result = setting
		}
	}
	return a.say(result, "Saved "+key+".")
}

func (a *app) noteIncomplete(cfg *config.Config) {
	incomplete := chain.Incomplete(cfg)
	for _, name := range slices.Sorted(maps.Keys(incomplete)) {
		a.note("vapi: %s", fault.From(incomplete[name]).Sentence())
	}
}

func completeSetting(_ *cobra.Command, args []string, _ string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, key := range config.Keys() {
		if len(args) > 0 {
			break
		}
		for _, network := range chain.Known().Names() {
			keys = append(keys, cobra.CompletionWithDesc(strings.Replace(key.Name, "<name>", network, 1), key.Description))
		}
	}
	return slices.Compact(keys), cobra.ShellCompDirectiveNoFileComp
}
