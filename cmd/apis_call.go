package cmd

import (
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/catalog/openapi"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

func (a *app) callAPICommand() *cobra.Command {
	var o payOptions
	c := &cobra.Command{
		Use:   "call <name> <operation> [argument=value]...",
		Short: "Call one of an API's operations, and pay if it asks",
		Long: `Call an operation as an agent would, with its arguments checked first. The body
goes to stdout, and a 402 is paid within the account's limits.`,
		Example: `  vapi apis call tides getTide port=Brest --max 0.01
  vapi apis call salon book -d '{"holdId":"h1","customer":{"name":"A"}}'`,
		Args: argRange(2, math.MaxInt), ValidArgsFunction: a.completeAPI,
		RunE: func(c *cobra.Command, args []string) error { return a.callAPI(c, args, o) },
	}
	f := c.Flags()
	f.SortFlags = false
	a.accountFlag(c, &o.Account)
	f.StringVarP(&o.body, "body", "d", "", "the arguments as `json`, @file, or @- for stdin")
	f.StringVarP(&o.output, "output", "o", "", "write the response body to this `file`")
	amountFlag(c, &o.MaxPrice, "max", "pay no more than this")
	f.Var(parsed[time.Duration]{&o.timeout, "seconds", parseTimeout}, "timeout", "how long the server may keep silent")
	f.StringVar(&o.RequestID, "request-id", "", "pay at most once, ever, for this `id`")
	f.BoolVar(&o.Again, "again", false, "buy anew what was paid and not delivered")
	return c
}

func (a *app) callAPI(c *cobra.Command, args []string, o payOptions) error {
	arguments, err := a.apiArguments(c, o.body, args[2:])
	if err != nil {
		return err
	}
	out, err := a.openOutput(o.output)
	if err != nil {
		return err
	}
	defer out.discard()
	if o.Preview = out.preview(); o.timeout != nil {
		o.Timeout = *o.timeout
	}
	call := wallet.APICall{API: apiName(args), Operation: strings.TrimSpace(args[1]), Arguments: arguments}
	resp, err := approved(a, func() (*wallet.Response, error) { return a.wallet.CallAPI(c.Context(), call, o.Request) })
	if err != nil {
		return err
	}
	defer resp.Close()
	a.notePayment(resp.Summary)
	err = out.deliver(resp, func(content wallet.Content) any { return wallet.Result{Summary: resp.Summary, Content: content} })
	if err == nil && resp.Status >= http.StatusBadRequest {
		return exitStatus(fault.ExitFailure)
	}
	return err
}

// apiArguments joins a JSON object and name=value pairs. A value is a string,
// which the operation reads as JSON if it wants something else.
func (a *app) apiArguments(c *cobra.Command, body string, pairs []string) (json.RawMessage, error) {
	data, err := a.readArgument(body, openapi.MaxArguments)
	if err != nil {
		return nil, err
	}
	arguments, err := openapi.DecodeArguments(data)
	if err != nil {
		return nil, err
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if _, twice := arguments[name]; !ok || twice {
			return nil, usage(c, "Write each argument once, as name=value, or all as a JSON object after -d.")
		}
		arguments[name] = value
	}
	return json.Marshal(arguments)
}
