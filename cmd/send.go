package cmd

import "github.com/spf13/cobra"

func (a *app) transferCommands() []*cobra.Command { return nil }

func (a *app) accountTransferCommands() []*cobra.Command { return nil }
