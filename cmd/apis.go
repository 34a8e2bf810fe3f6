package cmd

import "github.com/spf13/cobra"

func (a *app) apiCommands() []*cobra.Command { return nil }
