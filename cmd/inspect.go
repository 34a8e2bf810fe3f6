package cmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

// unpaidRequestFlags adds the flags that shape a request made for its 402.
func unpaidRequestFlags(c *cobra.Command, method, body *string) {
	c.Flags().StringVarP(method, "method", "X", "", "HTTP `method` of the unpaid request")
	c.Flags().StringVarP(body, "body", "d", "", "its `body`, @file, or @- for stdin")
}

func (a *app) inspectCommand() *cobra.Command {
	in := wallet.InspectInput{Reach: wallet.ReachLoopback}
	var body string
	c := &cobra.Command{
		Use:   "inspect <id or url>",
		Short: "Show how to call an API, and its live price",
		Long: `Show an API's request contract, and the price that it asks now. The price comes
from an unpaid request with no body, unless you give one. Nothing is signed.`,
		Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			in.ID = args[0]
			if in.Body, err = a.readArgument(body, wallet.MaxRequestBody); err != nil {
				return err
			}
			result, err := a.wallet.Inspect(c.Context(), in)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) { a.writeInspection(w, result) })
		},
	}
	c.Flags().StringVar(&in.Endpoint, "endpoint", "", "the listing's endpoint with this `name`")
	unpaidRequestFlags(c, &in.Method, &body)
	return c
}

func (a *app) writeInspection(w io.Writer, i wallet.Inspection) {
	request, price, payee := i.URL, i.Price, ""
	if i.Method != nil {
		request = *i.Method + " " + i.URL
	}
	switch {
	case i.Quote != nil:
		price, payee = price+" (live)", i.Quote.PayTo.String()
	case i.Payment != nil && i.Payment.PayTo != "":
		payee = i.Payment.PayTo + " (listed)"
	}
	if i.QuoteError != nil && price != "" {
		price += " (listed)"
	}
	labelled(w, a.out, slices.DeleteFunc([][2]string{
		{"Service", i.Service}, {"Request", request}, {"Price", price}, {"Payee", payee}, {"Network", a.networkLabel(i.Network)},
		{"Source", i.Source}, {"Verification", i.Verification}, {"Endpoints", strings.Join(i.Endpoints, ", ")},
		{"Takes", i.RequestContentType + " " + spaced(i.RequestSchema)}, {"In the path", strings.Join(i.PathParameters, ", ")},
		{"Example", spaced(i.ExampleRequest)}, {"Returns", i.ResponseContentType + " " + spaced(i.ResponseSchema)},
		{"About", i.Description},
	}, func(row [2]string) bool { return strings.TrimSpace(row[1]) == "" }))
	for _, hint := range i.Hints {
		fmt.Fprintln(w, wrap(hint, a.out))
	}
	if problem := i.QuoteError; problem != nil {
		fmt.Fprintln(w, wrap(fmt.Sprintf("No live price: %s (%s)", problem.Error, problem.Code), a.out))
		if problem.Next != "" {
			fmt.Fprintln(w, "Next:", problem.Next)
		}
	}
}

// spaced gives JSON white space between its parts, where a line can break.
func spaced(value json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Indent(&text, value, "", "") // fails only for a value that is absent
	return text.String()
}

func (a *app) checkCommand() *cobra.Command {
	r := wallet.Request{Reach: wallet.ReachLoopback}
	var body string
	c := &cobra.Command{
		Use:   "check <url>",
		Short: "Check that an API keeps to x402",
		Long: `Make one unpaid request and judge its 402, rule by rule. Nothing is signed.
The exit status is 1 if any rule fails.`,
		Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			r.URL = args[0]
			if r.Body, err = a.readArgument(body, wallet.MaxRequestBody); err != nil {
				return err
			}
			result, err := a.wallet.Check(c.Context(), r)
			if err != nil {
				return err
			}
			err = a.print(result, func(w io.Writer) {
				fmt.Fprintln(w, result.Method, result.URL)
				var rows [][2]string
				for _, rule := range result.Rules {
					rows = append(rows, [2]string{rule.Result + "  " + rule.Rule, rule.Detail})
				}
				labelled(w, a.out, rows)
				fmt.Fprintf(w, "%d passed, %d warned, %d failed\n", result.Summary.Pass, result.Summary.Warn, result.Summary.Fail)
			})
			if err == nil && result.Summary.Fail > 0 {
				return exitStatus(fault.ExitFailure)
			}
			return err
		},
	}
	unpaidRequestFlags(c, &r.Method, &body)
	return c
}
