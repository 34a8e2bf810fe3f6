package cmd

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

type payOptions struct {
	wallet.Request
	headers           []string
	body, contentType string
	timeout           *time.Duration
	output, endpoint  string
	resume            bool
}

func (a *app) payCommand() *cobra.Command {
	var o payOptions
	c := &cobra.Command{
		Use:   "pay <url or id>",
		Short: "Call an API, and pay if it asks",
		Long: `Call an API like curl, and pay its x402 price within the account's limits.
The body goes to stdout and the payment line to stderr. An id from vapi search
holds the seller to its listed method, network and payee.

If a call fails after it paid, run the same command again: it signs nothing
new. Exit status 3 means that the money may have moved.`,
		Example: `  vapi pay https://api.example.com/tide --max 0.01
  vapi pay https://api.example.com/note -d '{"text":"hi"}' --request-id note-7
  vapi pay tide-tables --endpoint lookup -d '{"port":"Brest"}'
  vapi pay --resume 01940f2e-7c1a-7b3e-9a55-3f1d2c4b5a69`,
		Args: argRange(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if o.resume {
				return a.resume(c, optional(args, 0), o.output)
			}
			if len(args) == 0 {
				return usage(c, "Name the URL or the id to call.")
			}
			return a.pay(c, args[0], o)
		},
	}
	f := c.Flags()
	f.SortFlags = false
	a.accountFlag(c, &o.Account)
	f.StringVar(&o.endpoint, "endpoint", "", "the listing's endpoint with this `name`")
	f.StringVarP(&o.Method, "method", "X", "", "HTTP `method` (GET, or POST with a body)")
	f.StringArrayVarP(&o.headers, "header", "H", nil, "add a header, as '`name: value`'")
	f.StringVarP(&o.body, "body", "d", "", "request `body`, @file, or @- for stdin")
	f.StringVar(&o.contentType, "content-type", "", "the body's media `type`")
	f.StringVarP(&o.output, "output", "o", "", "write the response body to this `file`")
	amountFlag(c, &o.MaxPrice, "max", "pay no more than this")
	f.StringVar(&o.Network, "network", "", "pay only on the network with this `name`")
	f.Var(parsed[chain.Address]{&o.PayTo, "address", chain.ParseAddress}, "expected-pay-to", "pay only this payee")
	f.Var(parsed[time.Duration]{&o.timeout, "seconds", parseTimeout}, "timeout", "how long the seller may keep silent")
	f.StringVar(&o.RequestID, "request-id", "", "pay at most once, ever, for this `id`")
	f.BoolVar(&o.Again, "again", false, "buy anew what was paid and not delivered")
	f.BoolVar(&o.DryRun, "dry-run", false, "show the price and sign nothing")
	f.BoolVar(&o.resume, "resume", false, "ask the chain about a receipt, or all open")
	return c
}

func (a *app) pay(c *cobra.Command, target string, o payOptions) error {
	request, err := a.request(c, target, o)
	if err != nil {
		return err
	}
	out, err := a.openOutput(o.output)
	if err != nil {
		return err
	}
	defer out.discard()
	request.Preview = out.preview()

	resp, err := approved(a, func() (*wallet.Response, error) { return a.wallet.Pay(c.Context(), request) })
	if err != nil {
		return err
	}
	defer resp.Close()
	if resp.DryRun != nil {
		return a.printDryRun(resp.Summary)
	}
	a.notePayment(resp.Summary)
	if err := out.deliver(resp, func(content wallet.Content) any { return wallet.Result{Summary: resp.Summary, Content: content} }); err != nil {
		return err
	}
	if resp.Status >= http.StatusBadRequest {
		return exitStatus(fault.ExitFailure)
	}
	return nil
}

func (a *app) request(c *cobra.Command, target string, o payOptions) (wallet.Request, error) {
	r := o.Request
	r.Reach, r.Header = wallet.ReachLoopback, http.Header{}
	if o.timeout != nil {
		r.Timeout = *o.timeout
	}
	for _, header := range o.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || strings.TrimSpace(name) == "" {
			return r, usage(c, "Write a header as 'name: value'.")
		}
		r.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if o.contentType != "" {
		r.Header.Set("Content-Type", o.contentType)
	}
	var err error
	if r.Body, err = a.readArgument(o.body, wallet.MaxRequestBody); err != nil {
		return r, err
	}
	// A URL of any scheme is called, or refused, with no one else told of it.
	// One with a placeholder in its path can only have come from a listing.
	path, _, _ := strings.Cut(target, "?")
	if scheme, _, found := strings.Cut(path, "://"); found && !strings.Contains(scheme, ":") && !strings.Contains(path, "/{") && o.endpoint == "" {
		r.URL = target
		return r, nil
	}
	return a.wallet.Listed(c.Context(), target, o.endpoint, r)
}

// readArgument returns text, or the file that @name names, or stdin for @-. It
// reads one byte past limit, so that the operation can refuse what is too large.
func (a *app) readArgument(text string, limit int64) ([]byte, error) {
	name, isFile := strings.CutPrefix(text, "@")
	if !isFile {
		return []byte(text), nil
	}
	source := a.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, fault.Usage(fault.InvalidInput, "Cannot read the file: %w.", err)
		}
		defer file.Close()
		source = file
	}
	data, err := untilInterrupted(a.ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(source, limit+1)) })
	switch {
	case err != nil:
		return nil, fault.Usage(fault.InvalidInput, "Cannot read the input: %w.", err)
	case len(data) == 0:
		return nil, fault.Usage(fault.InvalidInput, "%s is empty. Nothing was sent.", text)
	}
	return data, nil
}

// parseTimeout reads seconds, or a time with its unit.
func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second || d > wallet.MaxTimeout {
		return 0, fmt.Errorf("it must be from 1 to %.0f seconds", wallet.MaxTimeout.Seconds())
	}
	return d, nil
}

// notePayment writes the payment line.
func (a *app) notePayment(s wallet.Summary) {
	switch p := s.Payment; {
	case a.json:
	case p == nil && s.Outcome != "":
		a.note("Signed in as %s; nothing was paid.", s.Wallet)
	case p == nil && s.Status >= http.StatusMultipleChoices:
		a.note("The seller answered %d; nothing was paid.", s.Status)
	case p == nil:
	case p.State == receipts.Expired:
		a.note("The seller never took the %s. Receipt %s", p.AmountUSD, s.Receipt)
	case s.Repeated:
		a.note("Paid %s once, not twice. Receipt %s", p.AmountUSD, s.Receipt)
	default:
		a.note("Paid %s from %s. Receipt %s", p.AmountUSD, s.Wallet, s.Receipt)
	}
	if s.Location != "" && !a.json {
		a.note("Location: %s", s.Location)
	}
	if s.PreviousReceipt != "" && !a.json {
		a.note("An earlier try at this was never delivered: receipt %s", s.PreviousReceipt)
	}
}

func (a *app) printDryRun(s wallet.Summary) error {
	plan := s.DryRun
	err := a.print(s, func(w io.Writer) {
		fmt.Fprintln(w, plan.Method, s.ResourceURL)
		if plan.Repeats != "" {
			fmt.Fprintf(w, "Would sign nothing new: this repeats receipt %s.\n", plan.Repeats)
		}
		if plan.SignIn {
			fmt.Fprintf(w, "Would sign in as %s first, which may be enough.\n", s.Wallet)
		}
		if q := plan.Quote; q != nil {
			table(w, []string{"Price", q.AmountUSD.String()}, []string{"From", s.Wallet},
				[]string{"To", q.PayTo.String()}, []string{"Network", a.networkLabel(q.Network)})
		}
		fmt.Fprintln(w, "Nothing was signed.")
	})
	if err != nil || plan.Refusal == nil {
		return err
	}
	if !a.json {
		a.printError(plan.Refusal)
	}
	return exitStatus(fault.ExitFailure)
}
