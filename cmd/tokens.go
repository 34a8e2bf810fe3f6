package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/gateway"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/mcp"
)

func (a *app) tokensCommand() *cobra.Command {
	return parent("tokens", "Make, list and revoke tokens for vapi serve", a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
}

func (a *app) createTokenCommand() *cobra.Command {
	var (
		grant   gateway.Grant
		scope   mcpOptions
		expires *time.Time
	)
	c := &cobra.Command{
		Use:   "create <name> --account <name>",
		Short: "Make a token, and show it once",
		Long: `Make a token for "vapi serve". Its holder sees and spends only the account and
those made from it, within their caps and the token's own budget. Only a person
can make one. The token goes to stdout, and cannot be shown again.`,
		Example: `  vapi tokens create ci --account main --per-day 0.50 --expires 30d`,
		Args:    exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if strings.TrimSpace(scope.account) == "" {
				return usage(c, "Name the account that the token may spend from, with --account.")
			}
			account, err := a.wallet.Account(scope.account)
			if err != nil {
				return err
			}
			scope.Extra = mcp.APITools(a.wallet, false)
			if err := scope.complete(c); err != nil {
				return err
			}
			grant.Name, grant.Account, grant.Toolsets, grant.ReadOnly = args[0], account.Address, scope.Toolsets, scope.ReadOnly
			grant.Expires = *cmp.Or(expires, new(time.Time))
			token, err := gateway.Create(a.wallet.DB(), a.admin, grant)
			if err != nil {
				return err
			}
			return a.print(token, func(w io.Writer) {
				a.note("Made the token %s for the account %s. Budget a day: %s. Tools: %s. Expires: %s.\nCopy it now; it is not shown again.",
					token.ID, token.Wallet, tokenBudget(token), tokenTools(token), tokenExpiry(token))
				fmt.Fprintln(w, token.Secret)
			})
		},
	}
	f := c.Flags()
	f.SortFlags = false
	a.accountFlag(c, &scope.account)
	f.Lookup("account").Usage = "confine the token to the account with this `name`"
	amountFlag(c, &grant.PerDay, "per-day", "the most that the token may spend in one UTC day")
	f.StringSliceVar(&scope.Toolsets, "toolsets", nil, "allow only these tool `prefixes`; /pay needs call")
	f.BoolVar(&scope.ReadOnly, "read-only", false, "allow nothing that pays or changes anything")
	f.Var(parsed[time.Time]{&expires, "when", parseExpiry}, "expires", "a span such as 30d, a UTC date, or an RFC 3339 time")
	return c
}

func parseExpiry(text string) (time.Time, error) {
	text, now := strings.TrimSpace(text), clock.Now()
	var when time.Time
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		when = now.AddDate(0, 0, int(days))
	} else if span, err := time.ParseDuration(text); err == nil {
		when = now.Add(span)
	} else if when, err = time.Parse(time.DateOnly, text); err != nil {
		if when, err = time.Parse(time.RFC3339, text); err != nil {
			return when, errors.New("give a span such as 90m, 12h or 30d, a date such as 2030-01-31, or an RFC 3339 time")
		}
	}
	if !when.After(now) {
		return when, errors.New("that is not in the future")
	}
	return when, nil
}

func (a *app) listTokensCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List tokens, and what each has spent today", Args: noArgs}
	all := c.Flags().Bool("all", false, "include revoked and expired tokens")
	c.RunE = func(*cobra.Command, []string) error {
		tokens, err := gateway.List(a.wallet.DB(), *all)
		if err != nil {
			return err
		}
		return a.print(map[string]any{"tokens": tokens}, func(w io.Writer) {
			if len(tokens) == 0 {
				fmt.Fprintln(w, "There is no token in use. Make one with: vapi tokens create <name> --account <name>")
				return
			}
			rows := [][]string{{"TOKEN", "ACCOUNT", "STATE", "TODAY", "BUDGET", "EXPIRES", "TOOLS"}}
			for _, t := range tokens {
				spent := "-"
				if t.SpentTodayUSD != nil {
					spent = t.SpentTodayUSD.Amount().String()
				}
				rows = append(rows, []string{t.ID, t.Wallet, t.State, spent, tokenBudget(t), tokenExpiry(t), tokenTools(t)})
			}
			table(w, rows...)
		})
	}
	return c
}

func (a *app) revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke <name>", Short: "End a token at once", Args: exactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			token, err := gateway.Revoke(a.wallet.DB(), a.admin, args[0])
			if err != nil {
				return err
			}
			return a.say(token, "The token "+token.ID+" is revoked. It can sign nothing more; what it has already signed may still settle.")
		},
	}
}

func tokenBudget(t gateway.TokenInfo) string {
	if t.PerDayUSD == nil {
		return "the account's"
	}
	return t.PerDayUSD.Amount().String()
}

func tokenExpiry(t gateway.TokenInfo) string {
	when, err := time.Parse(time.RFC3339, t.ExpiresAt)
	if err != nil {
		return "never"
	}
	return when.Format("2006-01-02 15:04 MST")
}

func tokenTools(t gateway.TokenInfo) string {
	tools := cmp.Or(strings.Join(t.Toolsets, ","), "all")
	if t.ReadOnly {
		tools += " (read-only)"
	}
	return tools
}
