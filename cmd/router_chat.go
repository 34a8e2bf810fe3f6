package cmd

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/internal/bom"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/wallet"
)

func (a *app) routerChatCommand() *cobra.Command {
	var r router.ChatRequest
	var system string
	c := &cobra.Command{
		Use:   "chat <prompt>",
		Short: "Ask a model, and print its answer as it comes",
		Long: `Ask a model, and print its answer as it comes. A prompt of - is read from stdin.

The hosted Router spends the day's Compute, then the prepaid balance. With the
setting routerUrl, that server is asked instead, and paid if it answers 402.`,
		Example: `  vapi router chat "Name three tides" --model venice/deepseek-v4-flash
  git diff | vapi router chat - --system "Write a commit message"`,
		Args: exactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("max-tokens") && r.MaxTokens < 1 {
				return usage(c, "--max-tokens must be 1 or more.")
			}
			prompt, err := a.readPrompt(c, args[0])
			if err != nil {
				return err
			}
			if system != "" {
				r.Messages = []router.Message{{Role: router.RoleSystem, Content: system}}
			}
			r.Messages = append(r.Messages, router.Message{Role: router.RoleUser, Content: prompt})
			return a.chat(c, r)
		},
	}
	f := c.Flags()
	f.SortFlags = false
	a.accountFlag(c, &r.Account)
	f.StringVar(&r.Model, "model", "", "the model's `id` (default: the setting routerModel)")
	f.StringVar(&system, "system", "", "a system message's `text`")
	f.IntVar(&r.MaxTokens, "max-tokens", 0, "write at most `n` tokens")
	repeatFlags(c, &r.RequestID, &r.Again)
	return c
}

func repeatFlags(c *cobra.Command, requestID *string, again *bool) {
	c.Flags().StringVar(requestID, "request-id", "", "pay at most once, ever, for this `id`")
	c.Flags().BoolVar(again, "again", false, "buy anew what was paid and not delivered")
}

func (a *app) readPrompt(c *cobra.Command, argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	piped, err := a.readArgument("@-", wallet.MaxRequestBody)
	if err != nil {
		return "", err
	}
	if len(piped) > wallet.MaxRequestBody {
		return "", usage(c, "A prompt may have at most %d MiB.", wallet.MaxRequestBody>>20)
	}
	prompt := string(bom.Strip(piped))
	if strings.TrimSpace(prompt) == "" {
		return "", usage(c, "There is no prompt on standard input.")
	}
	return prompt, nil
}

func (a *app) chat(c *cobra.Command, r router.ChatRequest) error {
	out := &lineEnder{Writer: headTolerant{a.out}}
	safe := safetext.NewWriter(out)
	switch {
	case a.json:
	case a.outTerminal:
		r.Stream = safe
	default:
		r.Stream = out
	}
	answer, err := approved(a, func() (*router.Answer, error) { return a.router().Chat(c.Context(), r) })
	ended := cmp.Or(safe.Close(), out.endLine())
	if err != nil {
		return err
	}
	defer answer.Close()
	if a.json {
		ended = a.printJSON(answer)
	}
	if err := a.handOver(answer, answer.Receipt, ended); err != nil || a.json {
		return err
	}

	if answer.FinishReason == "length" {
		a.note("The answer stops at the limit of tokens.")
	}
	if answer.Payment != nil {
		a.notePayment(wallet.Summary{Wallet: answer.Wallet, Payment: answer.Payment, Receipt: answer.Receipt, Repeated: answer.Replayed})
	}
	if answer.TopUp != nil {
		a.note("%s", describePurchase(answer.TopUp))
	}
	if answer.TopUpError != nil {
		a.printError(answer.TopUpError)
	}
	return nil
}

// handOver tells the wallet that a result was delivered, if printing it worked.
func (a *app) handOver(result interface{ Delivered() error }, receipt string, printed error) error {
	if printed != nil && !isClosedPipe(printed) {
		return outputFailure(printed, receipt)
	}
	if err := result.Delivered(); err != nil {
		a.note("vapi: %s", err) // the result is out, so the command did its job
	}
	return nil
}

// headTolerant drops what follows once a reader has closed its pipe, as head
// does when it has all that it wants.
type headTolerant struct{ io.Writer }

func (h headTolerant) Write(p []byte) (int, error) {
	if n, err := h.Writer.Write(p); err != nil && !isClosedPipe(err) {
		return n, fault.New(CodeOutput, "Cannot write the output: %w.", err)
	}
	return len(p), nil
}
