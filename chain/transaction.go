package chain

import (
	"context"
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rlp"

	"github.com/vapi/vapi/internal/clock"
)

const (
	// transferSelector is transferWithAuthorization with v, r and s apart,
	// which every version of USDC has.
	transferSelector = "0xe3ee160e"
	dynamicFeeType   = 2
	// weiPerAtomic relates USDC's two faces on a network where it is the gas.
	weiPerAtomic = 1e12
)

// GasIsUSDC reports whether fees come out of the same balance as payments.
func (n Network) GasIsUSDC() bool { return n.Name == "arc" || strings.HasPrefix(n.Name, "arc-") }

// Wei returns the amount as gas, on a network whose gas is USDC.
func (a Amount) Wei() *big.Int {
	return new(big.Int).Mul(big.NewInt(int64(a)), big.NewInt(weiPerAtomic))
}

// AmountOfWei is the reverse of [Amount.Wei], rounded up.
func AmountOfWei(wei *big.Int) Amount {
	n := new(big.Int).Add(wei, big.NewInt(weiPerAtomic-1))
	if n.Quo(n, big.NewInt(weiPerAtomic)); !n.IsInt64() {
		return MaxAmount
	}
	return min(Amount(n.Int64()), MaxAmount)
}

// TransferCall returns the token call that spends an authorization with no
// start time. The signature is r, s and v.
func TransferCall(a Authorization, to Address, value Amount, signature [65]byte) []byte {
	return slices.Concat(common.FromHex(transferSelector), a.From.Word().Bytes(), to.Word().Bytes(), word(int64(value)),
		word(0), word(a.ValidBefore.Unix()), a.Nonce[:], word(int64(signature[64])), signature[:64])
}

// Fees are what a transaction offers for each unit of gas.
type Fees struct{ Tip, Cap *big.Int }

// For returns the most that this much gas can cost.
func (f Fees) For(gas uint64) *big.Int { return new(big.Int).Mul(f.Cap, new(big.Int).SetUint64(gas)) }

// A Transaction is one of EIP-1559. It is encoded here because go-ethereum's
// own type links its KZG package, which every run would pay to start. A test
// holds the two equal.
type Transaction struct {
	ChainID, Nonce, Gas uint64
	Fees
	To    Address
	Value *big.Int
	Data  []byte
}

// Digest returns the hash that the sender signs.
func (t Transaction) Digest() Hash { return TransactionHash(t.encode()) }

// Signed returns the transaction as a node takes it. The signature is r, s and
// v, with v 27 or 28.
func (t Transaction) Signed(signature [65]byte) []byte {
	return t.encode(signature[64]-27, new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:64]))
}

func (t Transaction) encode(signature ...any) []byte {
	accessList := []any{}
	fields := append([]any{t.ChainID, t.Nonce, t.Tip, t.Cap, t.Gas, t.To[:], t.Value, t.Data, accessList}, signature...)
	encoded, _ := rlp.EncodeToBytes(fields) // fails only for a negative number
	return append([]byte{dynamicFeeType}, encoded...)
}

// TransactionHash returns the name of a signed transaction.
func TransactionHash(signed []byte) Hash { return Keccak(signed) }

// Fees returns an offer that still holds if the base fee doubles.
func (c *Client) Fees(ctx context.Context) (Fees, error) {
	var head struct{ BaseFeePerGas hexutil.Big }
	var tip hexutil.Big
	err := c.Batch(ctx, []Request{
		{Method: "eth_getBlockByNumber", Params: []any{"latest", false}, Result: &head},
		{Method: "eth_maxPriorityFeePerGas", Result: &tip},
	})
	most := new(big.Int).Lsh(head.BaseFeePerGas.ToInt(), 1)
	return Fees{Tip: tip.ToInt(), Cap: most.Add(most, tip.ToInt())}, err
}

// GasBalances returns how much of the network's own coin each account holds.
func (c *Client) GasBalances(ctx context.Context, accounts []Address) ([]*big.Int, error) {
	balances, requests := make([]*big.Int, len(accounts)), make([]Request, len(accounts))
	for i, account := range accounts {
		balances[i] = new(big.Int)
		requests[i] = Request{Method: "eth_getBalance", Params: []any{account, "latest"}, Result: (*hexutil.Big)(balances[i])}
	}
	return balances, c.Batch(ctx, requests)
}

// EstimateGas returns the gas that t takes, with a fifth to spare. It fails if
// t would revert.
func (c *Client) EstimateGas(ctx context.Context, from Address, t Transaction) (uint64, error) {
	call := map[string]any{"from": from, "to": t.To, "data": hexutil.Bytes(t.Data)}
	if t.Value != nil {
		call["value"] = (*hexutil.Big)(t.Value)
	}
	var gas hexutil.Uint64
	err := c.Call(ctx, &gas, "eth_estimateGas", call)
	return uint64(gas + gas/5), err
}

// NextNonce counts an account's transactions, those that wait for a block too.
func (c *Client) NextNonce(ctx context.Context, account Address) (uint64, error) {
	var count hexutil.Uint64
	err := c.Call(ctx, &count, "eth_getTransactionCount", account, "pending")
	return uint64(count), err
}

// Broadcast hands a signed transaction to the network. If the error holds an
// [RPCError] the node refused it; after any other it may yet be mined.
func (c *Client) Broadcast(ctx context.Context, signed []byte) error {
	var hash Hash
	err := c.Call(ctx, &hash, "eth_sendRawTransaction", hexutil.Bytes(signed))
	// A request that was sent twice is refused for what its first copy did.
	if refusal, ok := errors.AsType[*RPCError](err); ok && (refusal.mentions("already known", "known transaction") || c.knows(ctx, TransactionHash(signed))) {
		return nil
	}
	return err
}

func (c *Client) knows(ctx context.Context, transaction Hash) bool {
	var found *struct{}
	err := c.Batch(ctx, []Request{{Method: "eth_getTransactionByHash", Params: []any{transaction}, Result: &found, Optional: true}})
	return err == nil && found != nil
}

// ErrReverted is a transaction that was mined and did nothing.
var ErrReverted = errors.New("the transaction reverted")

// AwaitTransaction waits until a transaction is in a block, or ctx ends.
func (c *Client) AwaitTransaction(ctx context.Context, hash Hash) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		var receipt struct{ Status *hexutil.Uint64 }
		_ = c.Batch(ctx, []Request{{Method: "eth_getTransactionReceipt", Params: []any{hash}, Result: &receipt, Optional: true}}) // asked again
		switch {
		case receipt.Status != nil && *receipt.Status == 0:
			return ErrReverted
		case receipt.Status != nil:
			return nil
		}
		if !clock.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// Drain returns a transaction, with no nonce yet, that sends all of an account's
// gas but what it can cost. Its value is not positive if there is too little.
func (c *Client) Drain(ctx context.Context, from, to Address) (Transaction, error) {
	t := Transaction{ChainID: c.network.ChainID, To: to, Value: new(big.Int)}
	held, err := c.GasBalances(ctx, []Address{from})
	if err != nil || held[0].Sign() == 0 {
		return t, err
	}
	if t.Fees, err = c.Fees(ctx); err != nil {
		return t, err
	}
	t.Value = big.NewInt(1) // a contract may do more when it is paid
	if t.Gas, err = c.EstimateGas(ctx, from, t); err != nil {
		return t, err
	}
	t.Value = held[0]
	dataFee, err := c.dataFee(ctx, t)
	t.Value.Sub(t.Value, dataFee.Add(dataFee, t.For(t.Gas)))
	return t, err
}

// dataFee is what an OP Stack chain, such as Base, takes beyond gas to publish
// t, with a fifth to spare. Elsewhere its oracle has no code, and the fee is zero.
func (c *Client) dataFee(ctx context.Context, t Transaction) (*big.Int, error) {
	const oracle, getL1Fee = "0x420000000000000000000000000000000000000F", "0x49948e0e"
	unsigned := t.encode()
	padded := common.RightPadBytes(unsigned, (len(unsigned)+31)/32*32)
	data := slices.Concat(common.FromHex(getL1Fee), word(32), word(int64(len(unsigned))), padded)
	var answer hexutil.Bytes
	err := c.Call(ctx, &answer, "eth_call", map[string]any{"to": oracle, "data": hexutil.Bytes(data)}, "latest")
	fee := new(big.Int).SetBytes(answer)
	return fee.Add(fee, new(big.Int).Quo(fee, big.NewInt(5))), err
}

func word(n int64) []byte { return common.BigToHash(big.NewInt(n)).Bytes() }
