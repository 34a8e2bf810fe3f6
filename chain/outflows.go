package chain

import (
	"context"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

const (
	transferTopic = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
	// maxTopicValues is as many as go-ethereum takes in one position of a filter.
	maxTopicValues = 1000
)

// An Outflow is USDC that left an account, by whatever means.
type Outflow struct {
	From, To Address
	Amount   Amount
	// Nonce is that of the authorization that moved it, if one did.
	Nonce       Hash
	Transaction Hash
	Block       uint64
}

// A Span is the blocks from First up to, and not including, End.
type Span struct{ First, End uint64 }

// Empty reports whether the span has no block.
func (s Span) Empty() bool { return s.First >= s.End }

// CutLast parts the span into its last page of logs and the blocks before that.
func (s Span) CutLast() (rest, last Span) {
	cut := s.End - min(s.End-s.First, maxLogSpan)
	return Span{s.First, cut}, Span{cut, s.End}
}

// Blocks returns the blocks made from since up to until or, if that is zero, now.
func (c *Client) Blocks(ctx context.Context, since, until time.Time) (Span, error) {
	head, err := c.Head(ctx)
	if err != nil {
		return Span{}, err
	}
	blocks := &timeline{client: c, seen: []Block{head}}
	firstFrom := func(t time.Time) (uint64, error) {
		if t.After(head.Time) {
			return head.Number + 1, nil
		}
		block, err := blocks.at(ctx, t)
		return block.Number, err
	}
	span := Span{0, head.Number + 1}
	if !until.IsZero() {
		span.End, err = firstFrom(until)
	}
	if !since.IsZero() && err == nil {
		span.First, err = firstFrom(since)
	}
	return span, err
}

// TimeOf returns when a block was made.
func (c *Client) TimeOf(ctx context.Context, number uint64) (time.Time, error) {
	block, err := c.block(ctx, hexutil.Uint64(number))
	return block.Time, err
}

// Outflows returns what left the accounts in a span that is not empty. It
// leaves out transfers of nothing, which anyone can make in another's name.
func (c *Client) Outflows(ctx context.Context, accounts []Address, span Span) ([]Outflow, error) {
	transfer, used := common.HexToHash(transferTopic), common.HexToHash(usedTopic)
	var outflows []Outflow
	for some := range slices.Chunk(accounts, maxTopicValues) {
		// Both events name the payer first, so one filter finds the two.
		filter := Filter{Address: c.network.USDC, Topics: [][]Hash{{transfer, used}, nil, nil}, From: span.First, To: span.End - 1}
		for _, account := range some {
			filter.Topics[1] = append(filter.Topics[1], account.Word())
		}
		var before Log
		for log, err := range c.Logs(ctx, filter) {
			if err != nil {
				return nil, err
			}
			if amount := amountOf(common.BytesToHash(log.Data)); log.Topics[0] == transfer && amount > 0 {
				out := Outflow{From: addressOf(log.Topics[1]), To: addressOf(log.Topics[2]), Amount: amount,
					Transaction: log.Transaction, Block: uint64(log.Block)}
				// The token marks an authorization used just before it moves the money.
				if before.Topics != nil && before.Topics[0] == used && before.Topics[1] == log.Topics[1] && before.Transaction == log.Transaction {
					out.Nonce = before.Topics[2]
				}
				outflows = append(outflows, out)
			}
			before = log
		}
	}
	return outflows, nil
}

func addressOf(word Hash) Address { return Address(common.BytesToAddress(word[:])) }

func amountOf(word Hash) Amount {
	if n := word.Big(); n.IsInt64() {
		return min(Amount(n.Int64()), MaxAmount)
	}
	return MaxAmount
}
