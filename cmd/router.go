package cmd

import "github.com/spf13/cobra"

func (a *app) routerCommands() []*cobra.Command { return nil }
