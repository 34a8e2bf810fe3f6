package wallet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
)

// Headers of a [Transport], and of the gateway.
const (
	// HeaderRequestID, on a request, is its [Request.RequestID].
	HeaderRequestID = "Idempotency-Key"

	// HeaderPrefix starts those that the wallet puts on a response. A seller's
	// own are removed.
	HeaderPrefix  = "X-Vapi-"
	HeaderReceipt = HeaderPrefix + "Receipt"
	// HeaderAmount is the price in dollars, such as 0.01.
	HeaderAmount = HeaderPrefix + "Amount-Usd"
	// HeaderRepeated is "true" if an earlier request's payment bought the response.
	HeaderRepeated = HeaderPrefix + "Repeated"
	// HeaderError is the code of an [Error].
	HeaderError = HeaderPrefix + "Error"
)

// A Code names a kind of [Error]. It is the code that --json prints.
type Code = fault.Code

// Stamp puts what a response cost in its headers, in place of any that the
// seller set under those names.
func (s Summary) Stamp(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, HeaderPrefix) })
	if s.Receipt != "" {
		header.Set(HeaderReceipt, s.Receipt)
	}
	if s.Payment != nil {
		header.Set(HeaderAmount, s.Payment.AmountAtomic.Fixed())
		if s.Payment.Proof != nil {
			header.Set(HeaderPrefix+"Payment-Proof", *s.Payment.Proof)
		}
	}
	if s.Repeated {
		header.Set(HeaderRepeated, "true")
	}
}

// A Transport is an [http.RoundTripper] that pays when a server answers 402,
// as [Wallet.Pay] does. It is safe for concurrent use.
//
// A paid body counts as delivered once it is read to its end, or closed while
// all is well. If the request's context ends first or a read fails, the same
// request gets that purchase again and pays nothing.
//
// A redirect is a response, for an [http.Client] to follow. The requests that
// follow are one purchase with the first, and at another origin they reach only
// public addresses. An error is, or wraps, an [*Error].
type Transport struct {
	Wallet *Wallet
	// Account pays. By default it is the wallet's own.
	Account string
	// MaxPrice, if set, is the most that one request may cost.
	MaxPrice *chain.Amount
	// Reach is by default public addresses only.
	Reach Reach
	// Timeout and Again are as in a [Request].
	Timeout time.Duration
	Again   bool
}

// HTTPClient returns a client that pays from the wallet's own account, for URLs
// that the program chose: public addresses, and loopback where a URL names it.
func (w *Wallet) HTTPClient() *http.Client {
	return &http.Client{Transport: &Transport{Wallet: w, Reach: ReachLoopback}}
}

// RoundTrip implements [http.RoundTripper]. Whatever status a seller gives to a
// payment is a response; [Outcome] says what became of the money.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := t.request(req)
	if err != nil {
		return nil, err
	}
	if req.Response != nil {
		if r, err = r.following(req.Response); err != nil {
			return nil, err
		}
	}
	ctx := req.Context()
	resp, err := t.Wallet.Pay(ctx, r)
	if err != nil {
		failure := fault.From(err)
		if status, answered := failure.Details["status"].(int); answered && failure.Receipt != "" {
			return unservedResponse(req, status, failure), nil
		}
		return nil, withContext(ctx, failure)
	}
	body := &paidBody{ctx: ctx, resp: resp}
	body.unwatch = context.AfterFunc(ctx, func() { _ = resp.Close() }) // Close gives the error
	o := outcome{Summary: resp.Summary}
	if isRedirect(resp.Status) {
		o.asked = &r
	}
	return httpResponse(req, o, resp.Header.Clone(), body), nil
}

// following returns r as the next step of the request that was redirected. A
// seller may redirect to a new URL each time, and a retry must not pay for that.
func (r Request) following(redirect *http.Response) (Request, error) {
	asked := outcomeOf(redirect).asked
	if asked == nil { // another transport got the redirect
		r.Reach = ReachPublic
		return r, nil
	}
	next, err := r.prepare()
	if err != nil {
		return r, err
	}
	if next.reach = asked.Reach; asked.redirected != nil {
		next.reach = asked.redirected.reach
	}
	if !netguard.SameOrigin(redirect.Request.URL, next.url) {
		next.reach = ReachPublic
	}
	r = *asked
	r.redirected = &next
	return r, nil
}

// request reads and closes req's body, which has to be sent twice.
func (t *Transport) request(req *http.Request) (Request, error) {
	r := Request{Account: t.Account, MaxPrice: t.MaxPrice, Reach: t.Reach, Timeout: t.Timeout, Again: t.Again, KeepRedirect: true,
		Method: cmp.Or(req.Method, http.MethodGet), Header: req.Header, RequestID: req.Header.Get(HeaderRequestID)}
	if req.Body != nil {
		defer req.Body.Close()
		stop := context.AfterFunc(req.Context(), func() { _ = req.Body.Close() }) // which ends a read that is stuck
		defer stop()
		var err error
		if r.Body, err = io.ReadAll(io.LimitReader(req.Body, MaxRequestBody+1)); err != nil {
			return r, withContext(req.Context(), fault.New(CodeRequestFailed, "The request's body could not be read: %w. Nothing was paid.", err))
		}
	}
	switch {
	case req.URL == nil:
		return r, invalid("The request has no URL.")
	case req.Host != "" && strings.TrimSuffix(req.URL.Host, ":") != req.Host:
		return r, invalid("The request's Host is not its URL's, and the wallet pays only the host that it calls.")
	case req.ContentLength > int64(len(r.Body)) && len(r.Body) <= MaxRequestBody:
		return r, invalid("The request's body is shorter than its ContentLength. Nothing was paid.")
	}
	r.URL = req.URL.String()
	return r, nil
}

type outcome struct {
	Summary
	err error
	// asked is the request, if the response is a redirect.
	asked *Request
}

type outcomeKey struct{}

// Outcome returns what a response from a [Transport] cost. The error is an
// [*Error] if a payment was sent and the seller's answer is not a 2xx: it says
// whether the money moved.
func Outcome(resp *http.Response) (Summary, error) {
	o := outcomeOf(resp)
	return o.Summary, o.err
}

func outcomeOf(resp *http.Response) (o outcome) {
	if resp.Request != nil {
		o, _ = resp.Request.Context().Value(outcomeKey{}).(outcome)
	}
	return o
}

func httpResponse(req *http.Request, o outcome, header http.Header, body io.ReadCloser) *http.Response {
	o.Stamp(header)
	last := req.WithContext(context.WithValue(req.Context(), outcomeKey{}, o))
	if u, err := url.Parse(o.ResourceURL); err == nil && u.Host != "" {
		last.URL, last.Host = u, u.Host
	}
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", o.Status, http.StatusText(o.Status)), StatusCode: o.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: body, ContentLength: length, Request: last,
	}
}

// unservedResponse has as much of the seller's reply as the failure kept.
func unservedResponse(req *http.Request, status int, failure *Error) *http.Response {
	body, _ := failure.Details["body"].(json.RawMessage)
	contentType := "application/json"
	var text string
	if json.Unmarshal(body, &text) == nil {
		body, contentType = []byte(text), "text/plain; charset=utf-8"
	}
	resp := httpResponse(req, outcome{Summary: Summary{Status: status, Receipt: failure.Receipt}, err: failure},
		http.Header{"Content-Type": {contentType}}, io.NopCloser(bytes.NewReader(body)))
	resp.Header.Set(HeaderError, string(failure.Code))
	return resp
}

// A paidBody tells the wallet whether its reader got what it wanted.
type paidBody struct {
	ctx     context.Context
	resp    *Response
	unwatch func() bool
	// wanting is set while a read waits, and stays set if one fails.
	wanting, ended, closed atomic.Bool
}

func (b *paidBody) Read(p []byte) (int, error) {
	switch {
	case b.closed.Load():
		return 0, http.ErrBodyReadAfterClose
	case b.ended.Load():
		return 0, io.EOF
	}
	b.wanting.Store(true)
	n, err := b.resp.Body.Read(p)
	switch {
	case err == nil:
		b.wanting.Store(false)
	case errors.Is(err, io.EOF):
		b.ended.Store(true)
		_ = b.finish(true) // Close gives the error
	default:
		_ = b.finish(false)
		if _, coded := errors.AsType[*Error](err); !coded {
			err = b.cutShort(err)
		}
		err = withContext(b.ctx, err)
	}
	return n, err
}

func (b *paidBody) cutShort(cause error) error {
	if b.resp.Receipt == "" {
		return cause
	}
	return fault.New(CodeUnreadable, "The response was paid for, and cut short: %w. %s", cmp.Or(b.ctx.Err(), cause), repeatIsSafe).
		WithReceipt(b.resp.Receipt).WithNext("vapi pay --resume %s", b.resp.Receipt)
}

// Close during a read is how a timer gives up on it, so that is no delivery.
func (b *paidBody) Close() error {
	b.closed.Store(true)
	return b.finish(b.ctx.Err() == nil && !b.wanting.Load())
}

func (b *paidBody) finish(delivered bool) error {
	b.unwatch()
	return b.resp.finish(delivered)
}

// withContext makes err the context's error too, if the context has ended.
func withContext(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return interrupted{err, ctx.Err()}
}

type interrupted struct {
	error
	cause error
}

func (e interrupted) Unwrap() []error { return []error{e.error, e.cause} }
func (e interrupted) Timeout() bool   { return errors.Is(e.cause, context.DeadlineExceeded) }
