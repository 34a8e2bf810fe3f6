package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/vapi/vapi/chain"
)

// tries is how often a caller asks before it gives up for now.
const tries = 5

// A purchase is something that callers want. They ask for it with the same
// request until they have it, and the chain may show it paid once for each
// caller or, under a request id, once in all.
type purchase struct {
	name string
	buyer
	callers   int
	requestID string
	// run is the task of the swarm that it is part of, if any.
	run string
	// most is its caller's own maximum price, if it names one.
	most chain.Amount

	// ask makes the request once, and reports whether that was the end of it.
	ask func(ctx context.Context, dice *rand.Rand, try int) (done bool)
	// giveUp ends the first try of a lone caller.
	giveUp context.CancelFunc
	first  context.Context
}

func (p *purchase) allowed() int {
	if p.requestID != "" {
		return 1
	}
	return p.callers
}

// newPurchase gives a third of them a request id, and one in 25 a second caller.
func (s *storm) newPurchase(kind string) (*purchase, *rand.Rand) {
	p := &purchase{name: fmt.Sprintf("%s-%d", kind, s.serial.Add(1)), callers: 1}
	dice := s.dice(p.name)
	if dice.IntN(3) == 0 {
		p.requestID = p.name
	}
	if dice.IntN(25) == 0 {
		p.callers++
	}
	return p, dice
}

func (p *purchase) flags(args ...string) []string {
	if p.requestID != "" {
		return append(args, "--request-id", p.requestID)
	}
	return args
}

func (p *purchase) arguments(of object) object {
	if p.requestID != "" {
		of["requestId"] = p.requestID
	}
	return of
}

// shop buys one thing, starting at the command line or at a server.
func (s *storm) shop(ctx context.Context, byCommand bool) {
	p, dice := s.newPurchase("call")
	roll := dice.IntN(100)
	for _, p.buyer = range buyers {
		if roll -= p.weight; roll < 0 {
			break
		}
	}
	if byCommand {
		p.token = ""
	}
	shop := pick(dice, s.market.shops...)
	switch dice.IntN(200) {
	case 0:
		shop = s.market.dear
	case 1:
		p.most = price - 1
	}
	url := shop + "?p=" + p.name
	p.ask = func(ctx context.Context, dice *rand.Rand, try int) bool {
		var a answer
		var way string
		switch {
		case p.token != "" && dice.IntN(4) > 0:
			a, way = s.payByProxy(ctx, dice, p, url), "serve /pay"
		case p.token != "":
			a, way = s.payByRemoteTool(ctx, dice, p, url), "serve /mcp"
		case byCommand && (try == 0 || dice.IntN(2) == 0), try > 0 && dice.IntN(100) == 0:
			a, way = s.payByCommand(ctx, dice, p, url), "vapi pay"
		default:
			a, way = s.overStdio(ctx, dice, "call.pay", p.payArguments(url)), "vapi mcp"
		}
		if string(a.Status) != "200" || a.Code != "" {
			return s.refused(p, a)
		}
		if s.counts.add(served, way); a.Body.Goods != p.name {
			s.book.breach(misbehaved, "%s was answered with %.300s", p.name, a.out)
		}
		return true
	}
	if p.callers == 1 {
		p.first, p.giveUp = context.WithCancel(ctx)
		defer p.giveUp()
	}
	s.begin(ctx, p, dice)
}

// begin sets a purchase's callers to it: together, or each after the last.
func (s *storm) begin(ctx context.Context, p *purchase, dice *rand.Rand) {
	s.book.open(p)
	var wg sync.WaitGroup
	for range p.callers {
		if wg.Go(func() { s.pursue(ctx, p) }); dice.IntN(2) == 0 {
			wg.Wait()
		}
	}
	wg.Wait()
}

// pursue is one caller, who takes any failure as a reason to try again.
func (s *storm) pursue(ctx context.Context, p *purchase) {
	for try := 0; try < tries && ctx.Err() == nil; try++ {
		dice, within := s.dice(p.name, try, s.skew), ctx
		if try == 0 && p.first != nil && p.first.Err() == nil {
			within = p.first
		}
		if p.ask(within, dice, try) {
			return
		}
		pause(ctx, time.Duration(dice.IntN(20))*time.Millisecond)
	}
	s.book.postpone(p)
}

// refused reports whether an error is one that even an agent accepts. Some
// callers who find a limit full come back after lunch.
func (s *storm) refused(p *purchase, a answer) bool {
	switch a.Code {
	case "per_day_cap_exceeded", "budget_exceeded", "approval_required":
		if s.dice(p.name, "returns").IntN(4) == 0 {
			s.book.postpone(p)
		}
		return true
	case "paid_not_delivered":
		return s.dice(p.name, s.serial.Load()).IntN(2) == 0
	}
	return slices.Contains([]string{"max_price_exceeded", "per_call_cap_exceeded", "already_paid"}, a.Code)
}

func (p *purchase) payArguments(url string) object {
	arguments := p.arguments(object{"url": url, "wallet": p.account})
	if p.most > 0 {
		arguments["maxPriceUsd"] = p.most.Fixed()
	}
	return arguments
}

func (s *storm) payByCommand(ctx context.Context, dice *rand.Rand, p *purchase, url string) answer {
	args := p.flags("pay", url, "--account", p.account)
	if p.most > 0 {
		args = append(args, "--max", p.most.Fixed())
	}
	return s.vapi(ctx, s.doom(dice, 400*time.Millisecond, "pay-", "store-"), args...)
}

func (s *storm) payByProxy(ctx context.Context, dice *rand.Rand, p *purchase, url string) answer {
	header := http.Header{}
	if p.requestID != "" {
		header.Set("Idempotency-Key", p.requestID)
	}
	if p.most > 0 {
		header.Set("X-Vapi-Max-Usd", p.most.Fixed())
	}
	status, body := s.overHTTP(ctx, dice, p.token, http.MethodGet, "/pay/"+url, "", header)
	if status == http.StatusOK {
		body = fmt.Appendf(nil, `{"status":200,"body":%s}`, body)
	}
	return s.hear(body)
}

func (s *storm) payByRemoteTool(ctx context.Context, dice *rand.Rand, p *purchase, url string) answer {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-06-18"}}
	_, body := s.overHTTP(ctx, dice, p.token, http.MethodPost, "/mcp", string(encode(toolCall(1, "call.pay", p.payArguments(url)))), header)
	if _, event, ok := bytes.Cut(body, []byte("data: {")); ok {
		body = append([]byte("{"), event...)
	}
	var r toolReply
	_ = json.Unmarshal(body, &r) // half an answer is none
	return s.hear(r.text())
}
