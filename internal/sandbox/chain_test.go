package sandbox_test

import (
	"context"
	"errors"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/accounts/abi/bind/v2"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/vapi/vapi/internal/sandbox"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/facilitator"
	"github.com/vapi/vapi/internal/sandbox/token"
)

func dial(t *testing.T, box *sandbox.Sandbox) *ethclient.Client {
	t.Helper()
	client := must(ethclient.Dial(box.RPCURL))
	t.Cleanup(client.Close)
	return client
}

func finalTime(t *testing.T, client *ethclient.Client) time.Time {
	t.Helper()
	header, err := client.HeaderByNumber(t.Context(), big.NewInt(rpc.FinalizedBlockNumber.Int64()))
	check(t, err)
	return time.Unix(int64(header.Time), 0)
}

func transferCall(p facilitator.Payload) []byte {
	number := func(s string) *big.Int { n, _ := new(big.Int).SetString(s, 10); return n }
	a, s := p.Authorization, p.Signature
	return must(token.Pack("transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,uint8,bytes32,bytes32)",
		a.From, a.To, number(a.Value), number(a.ValidAfter), number(a.ValidBefore), a.Nonce, s[64], [32]byte(s[:32]), [32]byte(s[32:64])))
}

func TestChainTimeFollowsTheClock(t *testing.T) {
	t.Parallel()
	box := start(t)
	client := dial(t, box)

	for range 50 {
		check(t, box.Chain.Mine())
	}
	busy := finalTime(t, client)
	if busy.After(time.Now()) {
		t.Errorf("after a burst of blocks the chain is ahead, at %v", busy)
	}

	time.Sleep(time.Until(busy.Add(time.Second)))
	if idle := finalTime(t, client); !idle.After(busy) {
		t.Errorf("an idle chain stood still at %v", idle)
	}

	before := time.Now().Truncate(time.Second)
	check(t, box.Chain.AdvanceTime(time.Hour))
	if got := finalTime(t, client); got.Before(before.Add(time.Hour)) || got.After(time.Now().Add(time.Hour)) {
		t.Errorf("an hour after %v the chain says %v", before, got)
	}
}

func TestAnAccountWithGasSettlesByRPC(t *testing.T) {
	t.Parallel()
	box, ctx := start(t), t.Context()
	client, b := dial(t, box), newBuyer(t, box, dollar)
	check(t, box.Chain.FundGas(ctx, b.address))
	before := must(client.BlockNumber(ctx))
	payload := b.authorize(common.Address{1}, "2500")

	contract := bind.NewBoundContract(evm.USDC, *token.ABI(), client, client, client)
	tx, err := contract.RawTransact(bind.NewKeyedTransactor(b.key, must(client.ChainID(ctx))), transferCall(payload))
	check(t, err)
	var receipt *types.Receipt
	eventually(t, "the receipt", func() bool {
		receipt, err = client.TransactionReceipt(ctx, tx.Hash())
		return err == nil
	})
	equal(t, "status", receipt.Status, types.ReceiptStatusSuccessful)

	logs := must(client.FilterLogs(ctx, ethereum.FilterQuery{FromBlock: new(big.Int).SetUint64(before + 1), Addresses: []common.Address{evm.USDC}}))
	if len(logs) != 2 {
		t.Fatalf("logs = %v, want two", logs)
	}
	equal(t, "first event", logs[0].Topics[0].Hex(), "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5")
	equal(t, "second event", logs[1].Topics[0].Hex(), "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef")
	transfer, _ := box.Chain.Settled(b.address, payload.Authorization.Nonce)
	equal(t, "transfer", transfer, evm.Transfer{
		From: b.address, To: common.Address{1}, Amount: 2500,
		Nonce: payload.Authorization.Nonce, Tx: tx.Hash(), Block: receipt.BlockNumber.Uint64(),
	})
	equal(t, "balance", must(box.Chain.Balance(b.address)), dollar-2500)

	state := ethereum.CallMsg{To: &evm.USDC, Data: must(token.Pack("authorizationState(address,bytes32)", b.address, payload.Authorization.Nonce))}
	equal(t, "state now", must(client.CallContract(ctx, state, nil))[31], 1)
	equal(t, "state before", must(client.CallContract(ctx, state, new(big.Int).SetUint64(before)))[31], 0)
	if _, err := client.TransactionReceipt(ctx, common.Hash{1}); !errors.Is(err, ethereum.NotFound) {
		t.Errorf("receipt of an unknown transaction: %v", err)
	}
}

func TestTokenRevertsAsUSDCDoes(t *testing.T) {
	t.Parallel()
	box := start(t)
	b, payee := newBuyer(t, box, dollar), common.Address{1}

	cancelled := b.authorize(payee, "1")
	digest := crypto.Keccak256([]byte{0x19, 1}, must(box.Chain.Call(must(token.Pack("DOMAIN_SEPARATOR()")))), crypto.Keccak256(
		crypto.Keccak256([]byte("CancelAuthorization(address authorizer,bytes32 nonce)")),
		common.LeftPadBytes(b.address[:], 32), cancelled.Authorization.Nonce[:]))
	must(box.Chain.Transact(t.Context(), must(token.Pack("cancelAuthorization(address,bytes32,bytes)", b.address, cancelled.Authorization.Nonce, []byte(b.sign(digest))))))
	altered := b.authorize(payee, "1")
	altered.Authorization.Value = "2"

	for want, payload := range map[string]facilitator.Payload{
		"FiatTokenV2: authorization is used or canceled": cancelled,
		"FiatTokenV2: invalid signature":                 altered,
		"FiatTokenV2: authorization is expired":          b.authorize(payee, "1", func(a *facilitator.Authorization) { a.ValidBefore = "1" }),
		"FiatTokenV2: authorization is not yet valid":    b.authorize(payee, "1", func(a *facilitator.Authorization) { a.ValidAfter = a.ValidBefore }),
		"ERC20: transfer amount exceeds balance":         b.authorize(payee, "1000001"),
	} {
		if _, err := box.Chain.Call(transferCall(payload)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWaitingTransactionsShareABlock(t *testing.T) {
	t.Parallel()
	box := start(t)
	b := newBuyer(t, box, dollar)
	box.Chain.SetBlockTime(time.Hour)

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	var senders sync.WaitGroup
	for range 20 {
		senders.Go(func() {
			if _, err := box.Chain.Transact(gone, transferCall(b.authorize(common.Address{1}, "1"))); !errors.Is(err, context.Canceled) {
				t.Errorf("before its block: %v", err)
			}
		})
	}
	senders.Wait()
	equal(t, "spent before the block", b.spent(), 0)

	box.Chain.SetBlockTime(10 * time.Millisecond)
	eventually(t, "the block", func() bool { return b.spent() == 20 })
	transfers := box.Chain.Transfers()
	equal(t, "last block", transfers[19].Block, transfers[0].Block)
}

func TestRPCBatchesCountsAndBreaks(t *testing.T) {
	t.Parallel()
	box := start(t)
	client := dial(t, box)

	var id string
	batch := []rpc.BatchElem{{Method: "eth_chainId", Result: &id}, {Method: "admin_nodeInfo", Result: new(any)}}
	check(t, client.Client().BatchCall(batch))
	equal(t, "chain id", id, "0x14683a")
	equal(t, "admin methods refused", batch[1].Error != nil, true)
	equal(t, "requests", box.Chain.RPCRequests(), 1)

	box.Chain.SetRPCMode(evm.RPCFailing)
	if _, err := client.BlockNumber(t.Context()); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("failing RPC: %v", err)
	}
	box.Chain.SetRPCMode(evm.RPCHanging)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.BlockNumber(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("hanging RPC: %v", err)
	}
	box.Chain.SetRPCMode(evm.RPCUp)
	_, err := client.BlockNumber(t.Context())
	check(t, err)
}

func eventually(t *testing.T, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never came", what)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		must(sandbox.Start()).Close()
	}
}
