package chain

import (
	"context"
	"errors"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// Selectors and event topics of the token.
const (
	balanceOfSelector          = "0x70a08231"
	authorizationStateSelector = "0xe94a0102"
	usedTopic                  = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5"
	canceledTopic              = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81"
)

// ExpiryMargin is how far chain time must be past validBefore for an unused
// authorization to count as expired, so that a short reorg cannot revive it.
const ExpiryMargin = 30 * time.Second

const (
	// clockSlack is how far ahead the signer's clock is first assumed to be.
	clockSlack = time.Minute
	// outlyingBlocks are searched on each side of a validity window that holds no log.
	outlyingBlocks = 10_000
	// searchTimeout bounds the search for transactions in one call.
	searchTimeout = 20 * time.Second
)

// tokenCall reads exactly one word, so the "0x" of a missing contract is an error.
func (c *Client) tokenCall(result *Hash, block any, selector string, args ...Hash) Request {
	data := selector
	for _, arg := range args {
		data += common.Bytes2Hex(arg[:])
	}
	return Request{Method: "eth_call", Params: []any{map[string]any{"to": c.network.USDC, "data": data}, block}, Result: result}
}

// An Authorization identifies a signed EIP-3009 transfer.
type Authorization struct {
	From        Address
	Nonce       Hash
	ValidBefore time.Time
	// SignedAt, by the signer's clock, tells where to start looking for the transaction.
	SignedAt time.Time
	// TxHint is the transaction that a seller or relay named, if any. It is checked.
	TxHint Hash
}

// A State is what the chain says of an authorization.
type State string

// The states of an authorization.
const (
	Pending  State = "pending"  // unused, and may yet be used
	Used     State = "used"     // the money moved
	Canceled State = "canceled" // its signer withdrew it
	Expired  State = "expired"  // unused, and never can be
)

// A Status is an authorization's state as of one block.
type Status struct {
	State State
	// Transaction used or canceled it. It is zero if it could not be found.
	Transaction Hash
	// ChainTime is the time of that block.
	ChainTime time.Time
}

// Authorizations returns the status of each authorization, all as of the latest
// block. One whose nonce is spent counts as Used unless a log shows it canceled,
// so an endpoint that serves no logs never gives money back.
func (c *Client) Authorizations(ctx context.Context, auths []Authorization) ([]Status, error) {
	if len(auths) == 0 {
		return nil, nil
	}
	head, err := c.Head(ctx)
	if err != nil {
		return nil, err
	}
	spent := make([]Hash, len(auths))
	requests := make([]Request, len(auths))
	for i, a := range auths {
		requests[i] = c.tokenCall(&spent[i], hexutil.Uint64(head.Number), authorizationStateSelector, a.From.Word(), a.Nonce)
	}
	if err := c.Batch(ctx, requests); err != nil {
		return nil, err
	}
	statuses := make([]Status, len(auths))
	for i, a := range auths {
		statuses[i] = Status{State: Pending, ChainTime: head.Time}
		switch {
		case spent[i] == Hash{31: 1}:
			statuses[i].State = Used
		case spent[i] != Hash{}:
			return nil, c.unavailable(errors.New("authorizationState gave neither true nor false"))
		case !a.ValidBefore.IsZero() && head.Time.Sub(a.ValidBefore) >= ExpiryMargin:
			statuses[i].State = Expired
		}
	}
	c.findTransactions(ctx, head, auths, statuses)
	return statuses, nil
}

// findTransactions completes the Used statuses, as far as the endpoint lets it.
func (c *Client) findTransactions(ctx context.Context, head Block, auths []Authorization, statuses []Status) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()

	receipts := make([]struct{ Logs []Log }, len(auths))
	var requests []Request
	for i, a := range auths {
		if statuses[i].State == Used && a.TxHint != (Hash{}) {
			requests = append(requests, Request{Method: "eth_getTransactionReceipt", Params: []any{a.TxHint}, Result: &receipts[i], Optional: true})
		}
	}
	_ = c.Batch(ctx, requests) // without a receipt, the logs are searched
	for i, a := range auths {
		filter := c.spendFilter(a)
		for _, log := range receipts[i].Logs {
			if filter.matches(log) {
				statuses[i].record(log)
			}
		}
	}

	blocks := &timeline{client: c, seen: []Block{head}}
	for i, a := range auths {
		if statuses[i].State != Used || statuses[i].Transaction != (Hash{}) {
			continue
		}
		if log, found := c.searchLogs(ctx, blocks, a); found {
			statuses[i].record(log)
		}
	}
}

func (s *Status) record(log Log) {
	s.Transaction = log.Transaction
	if log.Topics[0] == common.HexToHash(canceledTopic) {
		s.State = Canceled
	}
}

// spendFilter selects the one log that spent an authorization's nonce.
func (c *Client) spendFilter(a Authorization) Filter {
	return Filter{Address: c.network.USDC, Topics: [][]Hash{
		{common.HexToHash(usedTopic), common.HexToHash(canceledTopic)}, {a.From.Word()}, {a.Nonce},
	}}
}

// searchLogs looks in the validity window, then before it, in case the signer's
// clock ran fast, and then after it, where only a cancellation can be.
func (c *Client) searchLogs(ctx context.Context, blocks *timeline, a Authorization) (Log, bool) {
	last, err := blocks.at(ctx, a.ValidBefore)
	if err != nil {
		return Log{}, false
	}
	first := last
	if !a.SignedAt.IsZero() && a.SignedAt.Before(a.ValidBefore) {
		if first, err = blocks.at(ctx, a.SignedAt.Add(-clockSlack)); err != nil {
			return Log{}, false
		}
	}
	filter := c.spendFilter(a)
	for _, span := range [][2]uint64{
		{first.Number, last.Number},
		{first.Number - min(first.Number, outlyingBlocks), first.Number},
		{last.Number + 1, min(last.Number+outlyingBlocks, blocks.head().Number)},
	} {
		filter.From, filter.To = span[0], span[1]
		for log, err := range c.Logs(ctx, filter) {
			if err == nil {
				return log, true
			}
		}
	}
	return Log{}, false
}
