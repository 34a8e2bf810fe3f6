package evm

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"math/big"
	"sync"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/params"
	"github.com/holiman/uint256"
)

const callGas = 300_000

// ErrReverted is the error of a call or transaction that the EVM refused.
var ErrReverted = errors.New("execution reverted")

// An account is a key and its next nonce.
type account struct {
	key     *ecdsa.PrivateKey
	address common.Address

	mu    sync.Mutex // held from signing to queueing, which keeps nonces in order
	nonce uint64
}

func newAccount() (*account, error) {
	key, err := crypto.GenerateKey()
	if err != nil {
		return nil, fmt.Errorf("make a sandbox key: %w", err)
	}
	return &account{key: key, address: crypto.PubkeyToAddress(key.PublicKey)}, nil
}

func (a *account) sign(to common.Address, value *big.Int, data []byte) *types.Transaction {
	a.nonce++
	return types.MustSignNewTx(a.key, types.NewCancunSigner(big.NewInt(ChainID)), &types.DynamicFeeTx{
		Nonce: a.nonce - 1, To: &to, Value: value, Data: data, Gas: callGas, GasFeeCap: big.NewInt(baseFee),
	})
}

// Operator returns the account that pays for the sandbox's own transactions.
func (c *Chain) Operator() common.Address { return c.operator.address }

// Call runs data against the token as if in a block mined now, and keeps nothing.
func (c *Chain) Call(data []byte) ([]byte, error) {
	_, _, machine, err := c.nextBlock()
	if err != nil {
		return nil, err
	}
	defer machine.Release()
	out, _, err := machine.Call(c.operator.address, USDC, data, vm.NewGasBudget(callGas, 0), new(uint256.Int))
	if err != nil {
		reason, _ := abi.UnpackRevert(out) // empty if the contract gave none
		return nil, fmt.Errorf("%w: %s", ErrReverted, reason)
	}
	return out, nil
}

// Transact sends data to the token and waits for the block. Concurrent calls
// share a block, and a call whose context ends still lands.
func (c *Chain) Transact(ctx context.Context, data []byte) (common.Hash, error) {
	return c.send(ctx, USDC, nil, data)
}

// Prepare signs a call to the token for a later [Chain.Submit], so that its
// hash is known before it lands. It has a sender of its own and holds up no
// other transaction.
func (c *Chain) Prepare(ctx context.Context, data []byte) (*types.Transaction, error) {
	sender, err := newAccount()
	if err != nil {
		return nil, err
	}
	if err := c.FundGas(ctx, sender.address); err != nil {
		return nil, err
	}
	return sender.sign(USDC, nil, data), nil
}

// Submit sends a signed transaction and waits for the block.
func (c *Chain) Submit(ctx context.Context, tx *types.Transaction) error {
	return c.wait(ctx, c.miner.enqueue(tx))
}

// FundGas gives an account one ether.
func (c *Chain) FundGas(ctx context.Context, to common.Address) error {
	_, err := c.send(ctx, to, big.NewInt(params.Ether), nil)
	return err
}

func (c *Chain) send(ctx context.Context, to common.Address, value *big.Int, data []byte) (common.Hash, error) {
	c.operator.mu.Lock()
	s := c.miner.enqueue(c.operator.sign(to, value, data))
	c.operator.mu.Unlock()
	return s.tx.Hash(), c.wait(ctx, s)
}

func (c *Chain) wait(ctx context.Context, s *submission) error {
	select {
	case <-s.done:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.closed:
		return errClosed
	}
	if s.err == nil && s.receipt.Status != types.ReceiptStatusSuccessful {
		return ErrReverted
	}
	return s.err
}

// Done is closed when the chain stops.
func (c *Chain) Done() <-chan struct{} { return c.closed }
