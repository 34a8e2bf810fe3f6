package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/mcp"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/wallet"
)

// CodeTokenExposed is a request that would have shown a token to the seller.
const CodeTokenExposed fault.Code = "token_in_request"

// payToolset is that of call.pay, which /pay is another way to.
const payToolset = "call"

func (v *visit) servePay() error {
	err := v.pay()
	if err != nil {
		mcp.RecordRefusal(v.wallet, "/pay", fault.From(err))
	}
	return err
}

// pay forwards the request, pays if the seller asks, and streams the answer back.
func (v *visit) pay() error {
	if err := v.token.mayPay(); err != nil {
		return err
	}
	request, err := v.purchase()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.request.Context()), receipts.GuardTime)
	defer cancel()
	unwatch := context.AfterFunc(v.request.Context(), cancel)
	defer unwatch()
	resp, err := v.wallet.Pay(ctx, request)
	if err != nil {
		return err
	}
	relayed := false
	defer func() {
		if !relayed {
			_ = resp.Close()
		}
	}()
	v.note("receipt", resp.Receipt)
	if resp.Status < http.StatusOK {
		return fault.New(wallet.CodeRequestFailed, "The seller switched protocols, which the gateway does not carry. Nothing was paid.")
	}
	err = v.relay(resp, func() {
		unwatch()
		time.AfterFunc(lingerAfterDone, cancel)
	})
	if err != nil {
		v.note("cut", err.Error())
		panic(http.ErrAbortHandler) // a clean end would pass for the whole body
	}
	relayed = true
	v.afterResponse(func() { _ = resp.Delivered() }) // unrecorded, it stays guarded
	v.expectReader(writePatience)
	return nil
}

func (t Token) mayPay() error {
	var flag, needs string
	switch {
	case t.ReadOnly:
		flag, needs = "--read-only", "write"
	case len(t.Toolsets) > 0 && !slices.Contains(t.Toolsets, payToolset):
		flag, needs = "--toolsets "+strings.Join(t.Toolsets, ","), "toolset "+payToolset
	default:
		return nil
	}
	return fault.New(wallet.CodeScope, "The token %s was made with %s, and /pay needs %s access. Nothing was paid.", t.ID, flag, needs).With("needs", needs)
}

// purchase reads the request as one for the wallet.
func (v *visit) purchase() (wallet.Request, error) {
	in := v.request
	r := wallet.Request{Reach: wallet.ReachPublic, Method: in.Method, Header: forSeller(in.Header), RequestID: in.Header.Get(wallet.HeaderRequestID)}
	if holdsSecret(in.URL.Path + in.URL.RawQuery + fmt.Sprint(in.URL.Query())) {
		return r, exposed("URL")
	}
	target, err := targetOf(in.URL)
	if err != nil {
		return r, err
	}
	r.URL = target.String()
	v.note("seller", target.Host)
	if err := readTerms(in.Header, &r); err != nil {
		return r, err
	}
	if r.Body, err = v.readBody(wallet.MaxRequestBody); bytes.Contains(r.Body, []byte(v.secret)) {
		return r, exposed("body")
	}
	return r, err
}

func exposed(where string) error {
	return fault.Usage(CodeTokenExposed, "The %s holds a token of this wallet, which no seller may see. Nothing was sent.", where)
}

// readTerms takes the headers that are meant for the wallet. It refuses one
// that it does not know, which may be a misspelt limit.
func readTerms(header http.Header, r *wallet.Request) error {
	for name, values := range header {
		term, ours := strings.CutPrefix(name, wallet.HeaderPrefix)
		if !ours {
			continue
		}
		value := values[0]
		var err error
		switch {
		case len(values) > 1 || value == "":
			err = errors.New("it takes one value")
		case term == "Account":
			r.Account = value
		case term == "Max-Usd":
			r.MaxPrice = new(chain.Amount)
			*r.MaxPrice, err = chain.ParseUSD(value)
		case term == "Timeout":
			if r.Timeout, err = time.ParseDuration(value + "s"); err != nil || r.Timeout < time.Second {
				err = errors.New("it is a number of seconds, from 1")
			}
		case term == "Again":
			if r.Again, err = strconv.ParseBool(value); err != nil {
				err = errors.New("it is true or false")
			}
			// An SDK's own retry carries the same headers, and asks for nothing new.
			r.Again = r.Again && cmp.Or(header.Get("X-Stainless-Retry-Count"), "0") == "0"
		default:
			err = errors.New("the gateway knows X-Vapi-Token (a token), -Account, -Max-Usd, -Timeout and -Again")
		}
		if err != nil {
			return fault.Usage(fault.InvalidInput, "The header %s cannot be used: %s. Nothing was sent.", name, strings.TrimSuffix(err.Error(), "."))
		}
	}
	return nil
}
