package evm

import (
	"context"
	"fmt"
	"math/big"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/token"
)

// Fund mints USDC for an account.
func (c *Chain) Fund(ctx context.Context, to common.Address, amount chain.Amount) error {
	data, err := token.Pack("mint(address,uint256)", to, big.NewInt(int64(amount)))
	if err == nil {
		_, err = c.Transact(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("fund %s: %w", to, err)
	}
	return nil
}

// Balance asks the token for an account's USDC.
func (c *Chain) Balance(of common.Address) (chain.Amount, error) {
	data, err := token.Pack("balanceOf(address)", of)
	if err != nil {
		return 0, err
	}
	out, err := c.Call(data)
	return amountOf(out), err
}

func amountOf(word []byte) chain.Amount { return chain.Amount(new(big.Int).SetBytes(word).Int64()) }

// A Transfer is a movement of USDC, as the token logged it.
type Transfer struct {
	From, To common.Address
	Amount   chain.Amount
	// Nonce is that of the authorization behind it, if there was one.
	Nonce common.Hash
	Tx    common.Hash
	Block uint64
}

// Transfers returns every transfer but the mints, oldest first.
func (c *Chain) Transfers() []Transfer {
	return c.transfers.where(func(Transfer) bool { return true })
}

// TransfersFrom returns the transfers out of an account, oldest first.
func (c *Chain) TransfersFrom(from common.Address) []Transfer {
	return c.transfers.where(func(t Transfer) bool { return t.From == from })
}

// TransfersTo returns the transfers into an account, oldest first, without mints.
func (c *Chain) TransfersTo(to common.Address) []Transfer {
	return c.transfers.where(func(t Transfer) bool { return t.To == to })
}

// Settled returns the transfer that used an authorization, if one has.
func (c *Chain) Settled(from common.Address, nonce common.Hash) (Transfer, bool) {
	x := &c.transfers
	x.mu.RLock()
	defer x.mu.RUnlock()
	i, ok := x.byAuthorization[authorizationKey{from, nonce}]
	if !ok {
		return Transfer{}, false
	}
	return x.all[i], true
}

type authorizationKey struct {
	from  common.Address
	nonce common.Hash
}

// transferIndex reads the token's logs as blocks are mined.
type transferIndex struct {
	mu              sync.RWMutex
	all             []Transfer
	byAuthorization map[authorizationKey]int
}

func (x *transferIndex) add(receipts types.Receipts) {
	events := token.ABI().Events
	used, transferred := events["AuthorizationUsed"].ID, events["Transfer"].ID

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byAuthorization == nil {
		x.byAuthorization = map[authorizationKey]int{}
	}
	for _, receipt := range receipts {
		var nonce common.Hash
		for _, log := range receipt.Logs {
			if log.Address != USDC {
				continue
			}
			from := common.BytesToAddress(log.Topics[1][:])
			switch {
			case log.Topics[0] == used:
				nonce = log.Topics[2]
				x.byAuthorization[authorizationKey{from, nonce}] = len(x.all) // its Transfer is the next log
			case log.Topics[0] == transferred && from != (common.Address{}):
				x.all = append(x.all, Transfer{
					From: from, To: common.BytesToAddress(log.Topics[2][:]), Amount: amountOf(log.Data),
					Nonce: nonce, Tx: receipt.TxHash, Block: receipt.BlockNumber.Uint64(),
				})
				nonce = common.Hash{}
			}
		}
	}
}

func (x *transferIndex) where(keep func(Transfer) bool) []Transfer {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var found []Transfer
	for _, t := range x.all {
		if keep(t) {
			found = append(found, t)
		}
	}
	return found
}
