package cmd

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

// CodeUsage is a command line that cannot be understood.
const CodeUsage fault.Code = "usage"

func usage(c *cobra.Command, format string, args ...any) error {
	return fault.Usage(CodeUsage, format, args...).WithNext("%s --help", c.CommandPath())
}

// flagError keeps the code of a value that was refused, and leaves the value out.
func flagError(c *cobra.Command, err error) error {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return usage(c, "The command line cannot be read: %v.", err)
	}
	why := strings.TrimSuffix(bad.Unwrap().Error(), ".")
	if _, quotes := errors.AsType[*strconv.NumError](err); quotes {
		why = map[bool]string{true: "it takes no value", false: "it takes a whole number"}[bad.GetFlag().Value.Type() == "bool"]
	}
	failure := fault.From(usage(c, "--%s: %s.", bad.GetFlag().Name, why))
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		failure.Code = coded.Code
	}
	return failure
}

// argRange accepts from least to most arguments. It repeats none of them,
// since one too many is sometimes a pasted secret.
func argRange(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usage(c, "An argument is missing. Usage: %s", c.UseLine())
		case len(args) > most:
			return usage(c, "There are too many arguments. Usage: %s", c.UseLine())
		}
		for _, arg := range args {
			if strings.TrimSpace(arg) == "" {
				return usage(c, "An argument is empty. Usage: %s", c.UseLine())
			}
		}
		return nil
	}
}

func exactArgs(n int) cobra.PositionalArgs { return argRange(n, n) }

func noArgs(c *cobra.Command, args []string) error { return argRange(0, 0)(c, args) }

// noSubcommand takes an argument for a mistyped subcommand.
func noSubcommand(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := c.SuggestionsFor(args[0]); len(similar) > 0 {
		return usage(c, "There is no such command. Did you mean %s?", strings.Join(similar, " or "))
	}
	return usage(c, "There is no such command.")
}

// optional returns the argument at i, or "" if there is none.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// otherSpellings takes the names that curl and the TypeScript client use.
func otherSpellings(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "wallet":
		return "account"
	case "max-price-usd":
		return "max"
	case "data", "data-binary":
		return "body"
	case "request":
		return "method"
	}
	return pflag.NormalizedName(name)
}

// refuseSlips makes errors of what a script gets wrong in silence. An unset
// variable in `--max "$MAX"` must not mean no maximum, nor one in
// `--request-id $ID --again` a request id of "--again".
func refuseSlips(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		if _, many := f.Value.(pflag.SliceValue); !many && f.Value.Type() != "bool" {
			f.Value = &single{Value: f.Value}
		}
	})
}

type single struct {
	pflag.Value
	set bool
}

func (s *single) Set(value string) error {
	switch {
	case s.set:
		return errors.New("it is given twice")
	case value == "" || (strings.HasPrefix(value, "--") && !strings.ContainsAny(value, " \n")):
		return errors.New("it needs a value")
	}
	s.set = true
	return s.Value.Set(value)
}

// A parsed flag stores its value through a pointer that stays nil unless the
// flag is given.
type parsed[T any] struct {
	target **T
	kind   string
	parse  func(string) (T, error)
}

func (parsed[T]) String() string { return "" }
func (p parsed[T]) Type() string { return p.kind }

func (p parsed[T]) Set(text string) error {
	value, err := p.parse(text)
	*p.target = &value
	return err
}

func amountFlag(c *cobra.Command, target **chain.Amount, name, help string) {
	c.Flags().Var(parsed[chain.Amount]{target, "usd", chain.ParseUSD}, name, help)
}

func (a *app) accountFlag(c *cobra.Command, target *string) {
	c.Flags().StringVar(target, "account", "", "use the account with this `name`")
	_ = c.RegisterFlagCompletionFunc("account", a.completeAccount) // fails only for a flag that does not exist
}

func (a *app) completeAccount(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	_ = a.wallet.DB().View(func(tx *store.Tx) error { // a shell has nowhere to show an error
		for _, account := range accounts.All(tx) {
			names = append(names, cobra.CompletionWithDesc(account.Name, account.Label))
		}
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeFirstAccount completes a command whose first argument is an account.
func (a *app) completeFirstAccount(c *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeAccount(c, args, typed)
}
