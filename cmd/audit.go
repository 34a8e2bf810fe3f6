package cmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/audit"
	"github.com/vapi/vapi/wallet/admin"
)

func (a *app) auditCommand() *cobra.Command {
	var query admin.TrailQuery
	c := &cobra.Command{
		Use: "audit", Short: "List exports, changes to limits and refusals, oldest first", Args: noArgs,
		Example: "  vapi audit --event refused",
		RunE: func(c *cobra.Command, _ []string) error {
			if query.Limit < 1 {
				return usage(c, "--limit takes a number from 1 up.")
			}
			trail, err := a.admin.Trail(query)
			if err != nil {
				return err
			}
			err = a.print(trail, func(w io.Writer) { a.describeTrail(w, trail.Events) })
			if trail.More && !c.Flags().Changed("limit") {
				a.note("These are the latest %d. --limit shows more.", query.Limit)
			}
			return err
		},
	}
	a.accountFlag(c, &query.Account)
	c.Flags().StringVar(&query.Event, "event", "", "keep the events whose name contains this `text`")
	c.Flags().IntVar(&query.Limit, "limit", 1000, "show the latest `n`")
	return c
}

func (a *app) describeTrail(w io.Writer, events []audit.Event) {
	if len(events) == 0 {
		fmt.Fprintln(w, "There are no such events.")
	}
	for _, e := range events {
		hang(w, a.out, e.Time.UTC().Format(time.DateTime)+" UTC  "+e.Name+"  ", e.Account)
		detail := e.Detail
		if e.Code != "" {
			detail += " (" + string(e.Code) + ")"
		}
		if e.AgentMarker != "" {
			detail += " [agent: " + e.AgentMarker + "]"
		}
		if strings.TrimSpace(detail) != "" {
			hang(w, a.out, "  ", detail)
		}
	}
}
