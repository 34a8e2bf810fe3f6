package chain

import (
	"context"
	"math/big"
	"time"

	"github.com/ethereum/go-ethereum/common"
)

const outflowTopic = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef" // Transfer

// Outflows returns all the USDC that has left each account since t, up to [MaxAmount].
func (c *Client) Outflows(ctx context.Context, accounts []Address, since time.Time) (map[Address]Amount, error) {
	head, err := c.Head(ctx)
	if err != nil {
		return nil, err
	}
	sent := map[Address]Amount{}
	if len(accounts) == 0 || head.Time.Before(since) {
		return sent, nil
	}
	first, err := (&timeline{client: c, seen: []Block{head}}).at(ctx, since)
	if err != nil {
		return nil, err
	}
	senders := make([]Hash, len(accounts))
	for i, account := range accounts {
		senders[i] = account.Word()
	}
	filter := Filter{Address: c.network.USDC, Topics: [][]Hash{{common.HexToHash(outflowTopic)}, senders}, From: first.Number, To: head.Number}
	for log, err := range c.Logs(ctx, filter) {
		if err != nil {
			return nil, err
		}
		from, amount := Address(common.BytesToAddress(log.Topics[1][:])), MaxAmount
		if n := new(big.Int).SetBytes(log.Data); n.IsInt64() {
			amount = min(Amount(n.Int64()), MaxAmount)
		}
		sent[from] = min(sent[from]+amount, MaxAmount)
	}
	return sent, nil
}
