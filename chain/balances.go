package chain

import (
	"context"
	"errors"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// accountsPerCall keeps a call near 3 million gas, and its answer well under
// the size that the EVM allows a constructor's.
const accountsPerCall = 250

// Balances returns each account's USDC at the latest block, up to [MaxAmount].
// Two thousand take one round trip, where the endpoint allows.
func (c *Client) Balances(ctx context.Context, accounts []Address) ([]Amount, error) {
	if len(accounts) >= maxBatch {
		if balances, err := c.balancesTogether(ctx, accounts); err == nil {
			return balances, nil
		}
	}
	words := make([]Hash, len(accounts))
	requests := make([]Request, len(accounts))
	for i, account := range accounts {
		requests[i] = c.tokenCall(&words[i], "latest", balanceOfSelector, account.Word())
	}
	if err := c.Batch(ctx, requests); err != nil {
		return nil, err
	}
	balances := make([]Amount, len(accounts))
	for i, word := range words {
		balances[i] = amountOf(word)
	}
	return balances, nil
}

// balancesTogether has the endpoint run a program that asks the token about
// many accounts. A call with no recipient runs its data as a constructor, so
// the chain needs no contract such as Multicall3.
func (c *Client) balancesTogether(ctx context.Context, accounts []Address) ([]Amount, error) {
	groups := slices.Collect(slices.Chunk(accounts, accountsPerCall))
	answers, requests := make([]hexutil.Bytes, len(groups)), make([]Request, len(groups))
	for i, group := range groups {
		call := map[string]any{"data": balancesProgram(c.network.USDC, group)}
		requests[i] = Request{Method: "eth_call", Params: []any{call, "latest"}, Result: &answers[i]}
	}
	if err := c.Batch(ctx, requests); err != nil {
		return nil, err
	}
	var balances []Amount
	for i, answer := range answers {
		if len(answer) != common.HashLength*len(groups[i]) {
			return nil, errors.New("the endpoint did not run the program")
		}
		for word := range slices.Chunk(answer, common.HashLength) {
			balances = append(balances, amountOf(Hash(word)))
		}
	}
	return balances, nil
}

// balancesProgram returns EVM code, followed by the accounts, that returns a
// word for each. It fails if the token does, or answers with less than a word.
//
// The stack holds i, the offset of an account among the accounts. Memory has
// the call to the token at 28 to 64, and the balances from 64 on.
func balancesProgram(token Address, accounts []Address) hexutil.Bytes {
	const (
		add, gt, codeSize, codeCopy, returnDataCopy, mStore = 0x01, 0x11, 0x38, 0x39, 0x3e, 0x52
		jumpIf, gas, label, push, push4, push20, dup1, dup2 = 0x57, 0x5a, 0x5b, 0x60, 0x63, 0x73, 0x80, 0x81
		dup3, returnMemory, staticCall, abort               = 0x82, 0xf3, 0xfa, 0xfe

		next, answered, end = 10, 55, 80 // places in the code
	)
	program := slices.Concat(
		[]byte{push4}, common.FromHex(balanceOfSelector), []byte{push, 0, mStore, push, 0},
		[]byte{label, push, 32, dup2, push, end, add, push, 32, codeCopy}, // next: the account at end+i is the argument
		[]byte{push, 0, push, 0, push, 36, push, 28, push20}, token[:], []byte{gas, staticCall},
		[]byte{push, answered, jumpIf, abort},
		[]byte{label, push, 32, push, 0, dup3, push, 64, add, returnDataCopy},         // answered: its balance goes to 64+i
		[]byte{push, 32, add, dup1, push, end, add, codeSize, gt, push, next, jumpIf}, // i += 32, while there is an account at end+i
		[]byte{push, 64, returnMemory},
	)
	for _, account := range accounts {
		program = append(program, account.Word().Bytes()...)
	}
	return program
}
