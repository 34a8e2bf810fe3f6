package chain

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
)

// A Block is a height and the chain's time at it.
type Block struct {
	Number uint64
	Time   time.Time
}

// Head returns the latest block.
func (c *Client) Head(ctx context.Context) (Block, error) { return c.block(ctx, "latest") }

func (c *Client) block(ctx context.Context, tag any) (Block, error) {
	var header struct{ Number, Timestamp *hexutil.Uint64 }
	if err := c.Call(ctx, &header, "eth_getBlockByNumber", tag, false); err != nil {
		return Block{}, err
	}
	// A time in milliseconds would make every authorization look expired.
	if header.Number == nil || header.Timestamp == nil || *header.Timestamp > math.MaxUint32 {
		return Block{}, c.unavailable(errors.New("it gave a block with no usable number or time"))
	}
	if asked, ok := tag.(hexutil.Uint64); ok && asked != *header.Number {
		return Block{}, c.unavailable(errors.New("it gave another block than the one asked for"))
	}
	return Block{Number: uint64(*header.Number), Time: time.Unix(int64(*header.Timestamp), 0).UTC()}, nil
}

// blockAt returns the first block made at or after t, or the latest if there is none yet.
func (c *Client) blockAt(ctx context.Context, t time.Time) (Block, error) {
	head, err := c.Head(ctx)
	if err != nil {
		return Block{}, err
	}
	return (&timeline{client: c, seen: []Block{head}}).at(ctx, t)
}

// A timeline finds blocks by time, and uses every block seen to narrow the next search.
type timeline struct {
	client *Client
	seen   []Block // in order, ending with the head
}

func (l *timeline) head() Block { return l.seen[len(l.seen)-1] }

func (l *timeline) at(ctx context.Context, t time.Time) (Block, error) {
	for step := 0; ; step++ {
		i, _ := slices.BinarySearchFunc(l.seen, t, func(b Block, t time.Time) int { return b.Time.Compare(t) })
		if i == len(l.seen) {
			return l.head(), nil
		}
		after := l.seen[i]
		if after.Number == 0 || (i > 0 && l.seen[i-1].Number+1 == after.Number) {
			return after, nil
		}
		var probe uint64
		if i == 0 {
			// Walk back from the head, since many nodes keep no old blocks.
			back := max(uint64(after.Time.Sub(t)/time.Second), l.head().Number-after.Number, 1)
			probe = after.Number - min(back, after.Number)
		} else {
			probe = between(l.seen[i-1], after, t, step%3 == 2)
		}
		block, err := l.client.block(ctx, hexutil.Uint64(probe))
		if err != nil {
			return Block{}, err
		}
		l.seen = slices.Insert(l.seen, i, block)
	}
}

// between guesses the block at t, strictly between two others. Assuming a steady
// pace is quickest; halving now and then bounds the search when the pace is not.
func between(before, after Block, t time.Time, halve bool) uint64 {
	gap := after.Number - before.Number
	share := float64(t.Sub(before.Time)) / float64(after.Time.Sub(before.Time))
	if halve {
		share = 0.5
	}
	return before.Number + min(max(uint64(share*float64(gap)), 1), gap-1)
}
