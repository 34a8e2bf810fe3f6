package evm

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/rawdb"
	"github.com/ethereum/go-ethereum/core/state"
	"github.com/ethereum/go-ethereum/core/txpool"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/trie"
)

// keptStates is how many of the latest blocks can answer eth_call.
const keptStates = 4096

var errClosed = errors.New("the sandbox chain has stopped")

// The miner stands in for go-ethereum's simulated beacon, which adds at least a
// second to the clock with every block. A burst of payments would put that
// clock minutes ahead and expire authorizations early. Here, as on fast
// rollups, blocks may share a timestamp.
type miner struct {
	blockTime atomic.Int64 // a time.Duration
	wake      chan struct{}
	ticker    *time.Ticker

	mu    sync.Mutex
	queue []*submission

	sealing sync.Mutex
	roots   []common.Hash // of the kept states, oldest first
}

// A submission is a transaction on its way into a block.
type submission struct {
	tx      *types.Transaction
	receipt *types.Receipt
	err     error
	done    chan struct{}
}

func newSubmission(tx *types.Transaction) *submission {
	return &submission{tx: tx, done: make(chan struct{})}
}

// SetBlockTime makes the chain mine once every d, with or without
// transactions. Zero goes back to mining on demand.
func (c *Chain) SetBlockTime(d time.Duration) {
	c.miner.blockTime.Store(int64(d))
	if d > 0 {
		c.miner.ticker.Reset(d)
		return
	}
	c.miner.ticker.Stop()
	c.miner.signal()
}

func (m *miner) onDemand() bool { return m.blockTime.Load() <= 0 }

func (m *miner) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *miner) enqueue(tx *types.Transaction) *submission {
	s := newSubmission(tx)
	m.mu.Lock()
	m.queue = append(m.queue, s)
	m.mu.Unlock()
	m.signal()
	return s
}

func (c *Chain) startMining() error {
	m := &c.miner
	m.wake = make(chan struct{}, 1)
	m.ticker = time.NewTicker(time.Hour)
	m.ticker.Stop()
	pooled := make(chan core.NewTxsEvent, 256)
	subscription := c.eth.TxPool().SubscribeTransactions(pooled, true)

	c.running.Go(func() {
		defer subscription.Unsubscribe()
		defer m.ticker.Stop()
		for {
			var due bool
			select {
			case <-c.closed:
				return
			case <-m.ticker.C:
				due = true
			case <-m.wake:
			case <-pooled:
			}
			if due || m.onDemand() {
				_ = c.Mine() // each waiting sender is told
			}
		}
	})
	return c.Mine()
}

// Mine puts every waiting transaction into one new block.
func (c *Chain) Mine() error {
	c.miner.sealing.Lock()
	defer c.miner.sealing.Unlock()
	select {
	case <-c.closed:
		return errClosed
	default:
	}

	batch := c.takeWaiting()
	err := c.seal(batch)
	for _, s := range batch {
		s.err = errors.Join(s.err, err)
		close(s.done)
	}
	return err
}

// catchUp mines if the head is behind the clock, so that time passes on an
// idle chain without costing anything until someone looks.
func (c *Chain) catchUp() error {
	if !c.miner.onDemand() || c.eth.BlockChain().CurrentBlock().Time == unixSeconds(c.Now()) {
		return nil
	}
	return c.Mine()
}

// takeWaiting returns the sandbox's own transactions, then those sent by RPC.
func (c *Chain) takeWaiting() []*submission {
	c.miner.mu.Lock()
	batch := c.miner.queue
	c.miner.queue = nil
	c.miner.mu.Unlock()

	pending, _ := c.eth.TxPool().Pending(txpool.PendingFilter{})
	for _, ofSender := range pending {
		for _, lazy := range ofSender {
			if tx := lazy.Resolve(); tx != nil {
				batch = append(batch, newSubmission(tx))
			}
		}
	}
	return batch
}

// nextBlock returns the header of a block mined now, and an EVM to fill it.
func (c *Chain) nextBlock() (*types.Header, *state.StateDB, *vm.EVM, error) {
	blocks := c.eth.BlockChain()
	parent := blocks.CurrentBlock()
	db, err := blocks.StateAt(parent.Root, parent.Number, parent.Time)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("read the state of block %s: %w", parent.Number, err)
	}
	header := &types.Header{
		ParentHash:       parent.Hash(),
		Number:           new(big.Int).Add(parent.Number, common.Big1),
		Time:             unixSeconds(c.Now()),
		GasLimit:         blockGas,
		BaseFee:          big.NewInt(baseFee),
		Difficulty:       new(big.Int),
		BlobGasUsed:      new(uint64),
		ExcessBlobGas:    new(uint64),
		ParentBeaconRoot: new(common.Hash),
	}
	return header, db, vm.NewEVM(core.NewEVMBlockContext(header, blocks, &header.Coinbase), db, blocks.Config(), vm.Config{}), nil
}

func (c *Chain) seal(batch []*submission) error {
	header, db, machine, err := c.nextBlock()
	if err != nil {
		return err
	}
	defer machine.Release()

	gas := core.NewGasPool(header.GasLimit)
	body := &types.Body{Withdrawals: types.Withdrawals{}}
	var receipts types.Receipts
	for _, s := range batch {
		before := db.Snapshot()
		db.SetTxContext(s.tx.Hash(), len(receipts), 0)
		if s.receipt, _, s.err = core.ApplyTransaction(context.Background(), machine, gas, db, header, s.tx); s.err != nil {
			db.RevertToSnapshot(before)
			continue
		}
		body.Transactions = append(body.Transactions, s.tx)
		receipts = append(receipts, s.receipt)
	}
	header.GasUsed = gas.Used()
	if header.Root, err = db.Commit(machine.GetRules(), header.Number.Uint64()); err != nil {
		return fmt.Errorf("commit block %s: %w", header.Number, err)
	}
	return c.publish(types.NewBlock(header, body, receipts, trie.NewStackTrie(nil)), receipts)
}

// publish makes an executed block the final head.
func (c *Chain) publish(block *types.Block, receipts types.Receipts) error {
	blocks := c.eth.BlockChain()
	if err := c.keepState(block.Root()); err != nil {
		return err
	}
	rawdb.WriteBlock(c.eth.ChainDb(), block)
	rawdb.WriteReceipts(c.eth.ChainDb(), block.Hash(), block.NumberU64(), receipts)
	// Whoever sees the block by RPC must also find its transfers in the index.
	c.transfers.add(receipts)
	if _, err := blocks.SetCanonical(block); err != nil {
		return fmt.Errorf("publish block %s: %w", block.Number(), err)
	}
	blocks.SetSafe(block.Header())
	blocks.SetFinalized(block.Header())
	return nil
}

func (c *Chain) keepState(root common.Hash) error {
	m, tries := &c.miner, c.eth.BlockChain().TrieDB()
	if err := tries.Reference(root, common.Hash{}); err != nil {
		return err
	}
	m.roots = append(m.roots, root)
	if len(m.roots) <= keptStates {
		return nil
	}
	oldest := m.roots[0]
	m.roots = m.roots[1:]
	return tries.Dereference(oldest)
}
