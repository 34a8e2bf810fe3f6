package cmd

import "github.com/spf13/cobra"

func (a *app) accountUpkeepCommands() []*cobra.Command { return nil }
