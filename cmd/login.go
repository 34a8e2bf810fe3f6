package cmd

import "github.com/spf13/cobra"

func (a *app) linkCommands() []*cobra.Command { return nil }
