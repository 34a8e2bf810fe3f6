package cmd

import "github.com/spf13/cobra"

func (a *app) discoveryCommands() []*cobra.Command { return nil }
