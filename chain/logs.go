package chain

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"
)

// Endpoints limit eth_getLogs to a span of blocks: most to 1,000 or more,
// Monad's to 100, and some free plans to 10.
const (
	maxLogSpan = 1000
	minLogSpan = 10
)

// A Log is an event that a contract emitted.
type Log struct {
	Address     Address        `json:"address"`
	Topics      []Hash         `json:"topics"`
	Data        hexutil.Bytes  `json:"data"`
	Block       hexutil.Uint64 `json:"blockNumber"`
	Transaction Hash           `json:"transactionHash"`
	Index       hexutil.Uint64 `json:"logIndex"`
	Removed     bool           `json:"removed"`
}

// A Filter selects one contract's logs in the blocks From to To, both included.
type Filter struct {
	Address Address
	// Topics lists the values allowed at each position; nil allows any.
	Topics   [][]Hash
	From, To uint64
}

// matches ignores the block range.
func (f Filter) matches(log Log) bool {
	if log.Removed || log.Address != f.Address || len(log.Topics) < len(f.Topics) {
		return false
	}
	for i, allowed := range f.Topics {
		if len(allowed) > 0 && !slices.Contains(allowed, log.Topics[i]) {
			return false
		}
	}
	return true
}

// Logs yields the matching logs, oldest first, fetching pages as they are
// needed. An error is the last thing yielded.
func (c *Client) Logs(ctx context.Context, f Filter) iter.Seq2[Log, error] {
	return func(yield func(Log, error) bool) {
		for from, span := f.From, c.logSpan.Load(); from <= f.To; {
			to := min(f.To, from+uint64(span)-1)
			var page []Log
			err := c.Call(ctx, &page, "eth_getLogs", map[string]any{
				"address": f.Address, "topics": f.Topics, "fromBlock": hexutil.Uint64(from), "toBlock": hexutil.Uint64(to),
			})
			// Endpoints share no code or wording for "too wide", so any refusal may be that.
			if refusal, ok := errors.AsType[*RPCError](err); ok && !refusal.transient() && span > minLogSpan {
				span /= 10
				continue
			}
			if err != nil {
				yield(Log{}, err)
				return
			}
			c.logSpan.Store(span)
			for _, log := range page {
				if f.matches(log) && !yield(log, nil) {
					return
				}
			}
			from = to + 1
		}
	}
}
