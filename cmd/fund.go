package cmd

import "github.com/spf13/cobra"

func (a *app) fundsCommands() []*cobra.Command { return []*cobra.Command{a.balanceCommand()} }
