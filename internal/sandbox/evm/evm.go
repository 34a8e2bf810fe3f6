// Package evm runs a private chain in memory: go-ethereum's own EVM, state and
// JSON-RPC API, with the sandbox token in its genesis block.
package evm

import (
	"fmt"
	"math/big"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/rawdb"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/eth"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/node"
	"github.com/ethereum/go-ethereum/p2p"
	"github.com/ethereum/go-ethereum/params"

	"github.com/vapi/vapi/internal/sandbox/token"
)

// The chain's names. Its id is its own, so that nothing signed for it is worth
// anything elsewhere.
const (
	ChainID = 1337402
	CAIP2   = "eip155:1337402"
	Name    = "sandbox"
)

// USDC is the token's address.
var USDC = common.HexToAddress("0x05dc05dc05dc05dc05dc05dc05dc05dc05dc05dc")

const (
	blockGas = 10_000_000_000 // no burst of payments fills a block
	baseFee  = 1_000_000
)

// A Chain is a running chain. It serves JSON-RPC as an [net/http.Handler], and
// every block is final at once.
type Chain struct {
	node     *node.Node
	eth      *eth.Ethereum
	operator *account // sends the sandbox's own transactions

	clockOffset atomic.Int64 // a time.Duration
	miner       miner
	rpc         endpoint
	transfers   transferIndex

	closed    chan struct{}
	closeOnce sync.Once
	running   sync.WaitGroup
}

// Start starts a chain that mines as soon as it has a transaction.
func Start() (*Chain, error) {
	operator, err := newAccount()
	if err != nil {
		return nil, err
	}
	// With no data directory, listen address or discovery, the node keeps
	// everything in memory and opens no socket. It keeps no keys, but unless it
	// is given a folder for them it makes one, which a kill would leave behind.
	stack, err := node.New(&node.Config{KeyStoreDir: os.TempDir(), P2P: p2p.Config{NoDiscovery: true, NoDial: true}})
	if err != nil {
		return nil, fmt.Errorf("start the sandbox chain: %w", err)
	}
	c := &Chain{node: stack, operator: operator, closed: make(chan struct{})}
	if err := c.start(); err != nil {
		c.Close()
		return nil, fmt.Errorf("start the sandbox chain: %w", err)
	}
	return c, nil
}

func (c *Chain) start() (err error) {
	if c.eth, err = eth.New(c.node, nodeConfig(c.operator.address)); err != nil {
		return err
	}
	if err := c.node.Start(); err != nil {
		return err
	}
	if err := c.registerAPIs(); err != nil {
		return err
	}
	return c.startMining()
}

func nodeConfig(operator common.Address) *ethconfig.Config {
	// Later forks call system contracts in every block, which nothing here needs.
	rules := *params.AllDevChainProtocolChanges
	rules.ChainID = big.NewInt(ChainID)
	rules.PragueTime, rules.OsakaTime, rules.BogotaTime = nil, nil, nil

	config := ethconfig.Defaults
	config.Genesis = &core.Genesis{
		Config:     &rules,
		Timestamp:  unixSeconds(time.Now().Add(-time.Hour)),
		GasLimit:   blockGas,
		BaseFee:    big.NewInt(baseFee),
		Difficulty: new(big.Int),
		Alloc: types.GenesisAlloc{
			USDC:     {Code: token.Code()},
			operator: {Balance: new(big.Int).Lsh(common.Big1, 128)},
		},
	}
	config.SyncMode = ethconfig.FullSync
	config.StateScheme = rawdb.HashScheme
	config.NoPruning = true // the miner prunes
	config.TrieCleanCache, config.TrieDirtyCache, config.SnapshotCache = 0, 0, 0
	config.LogNoHistory = true
	config.TxPool.NoLocals = true
	config.TxPool.Journal, config.BlobPool.Datadir = "", ""
	return &config
}

// Close stops the chain and lets go of every call that waits on it.
func (c *Chain) Close() {
	c.closeOnce.Do(func() {
		close(c.closed)
		c.running.Wait()
		c.miner.sealing.Lock()
		defer c.miner.sealing.Unlock()
		_ = c.node.Close() // it holds nothing that outlives the process
	})
}

// Now returns the time that a block mined now would carry.
func (c *Chain) Now() time.Time {
	return time.Now().Add(time.Duration(c.clockOffset.Load()))
}

// AdvanceTime moves the chain's clock by d and mines a block. The clock runs on
// from there, for everyone who shares the chain. A negative d puts it back.
func (c *Chain) AdvanceTime(d time.Duration) error {
	c.clockOffset.Add(int64(d))
	return c.Mine()
}

func unixSeconds(t time.Time) uint64 { return uint64(max(t.Unix(), 0)) }
