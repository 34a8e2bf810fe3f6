package chain

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/internal/fault"
)

func spend(a Authorization, topic string, block uint64, tx Hash) Log {
	return Log{
		Address: Known()[0].USDC, Block: hexutil.Uint64(block), Transaction: tx,
		Topics: []Hash{common.HexToHash(topic), a.From.Word(), a.Nonce},
	}
}

// signedAt returns an authorization that is good for 300 blocks.
func signedAt(block int64) Authorization {
	return Authorization{From: Address{1}, Nonce: Hash{2}, SignedAt: blockTime(block), ValidBefore: blockTime(block + 300)}
}

func TestUnusedExpiresThirtySecondsLate(t *testing.T) {
	t.Parallel()
	now := blockTime(headAt)
	got, err := serve(t, &node{}).Authorizations(t.Context(), []Authorization{
		{ValidBefore: now.Add(time.Hour)}, {ValidBefore: now.Add(-29 * time.Second)}, {}, {ValidBefore: now.Add(-30 * time.Second)},
	})
	pending := Status{State: Pending, ChainTime: now}
	if want := []Status{pending, pending, pending, {State: Expired, ChainTime: now}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestSpentAuthorizationFindsItsTransaction(t *testing.T) {
	t.Parallel()
	const old = 900_000
	tx := Hash{7}
	for name, test := range map[string]struct {
		signed  int64
		mined   uint64
		topic   string
		maxSpan uint64
		want    Status
	}{
		"at once":             {headAt, headAt, usedTopic, 0, Status{State: Used, Transaction: tx}},
		"at the last moment":  {old, old + 299, usedTopic, 0, Status{State: Used, Transaction: tx}},
		"narrow pages":        {old, old + 299, usedTopic, 10, Status{State: Used, Transaction: tx}},
		"clock an hour fast":  {old, old - 1800, usedTopic, 100, Status{State: Used, Transaction: tx}},
		"clock past the head": {headAt + 1800, headAt - 5, usedTopic, 0, Status{State: Used, Transaction: tx}},
		"canceled":            {old, old + 5, canceledTopic, 0, Status{State: Canceled, Transaction: tx}},
		"canceled late":       {old, old + 5000, canceledTopic, 0, Status{State: Canceled, Transaction: tx}},
		"out of reach":        {old, 5, usedTopic, 0, Status{State: Used}},
		"no logs served":      {old, old, usedTopic, 1, Status{State: Used}},
	} {
		a := signedAt(test.signed)
		n := &node{logs: []Log{spend(a, test.topic, test.mined, tx)}, maxSpan: test.maxSpan}
		test.want.ChainTime = blockTime(headAt)
		if got, err := serve(t, n).Authorizations(t.Context(), []Authorization{a}); err != nil || got[0] != test.want {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, test.want)
		}
	}
}

func TestHintIsChecked(t *testing.T) {
	t.Parallel()
	a, other := signedAt(900_000), Authorization{From: Address{1}, Nonce: Hash{3}}
	right, otherPayment, otherContract, unknown := Hash{7}, Hash{8}, Hash{9}, Hash{10}
	forged := spend(a, canceledTopic, 900_000, otherContract)
	forged.Address = Address{0xba, 0xd}
	for _, hint := range []Hash{right, otherPayment, otherContract, unknown} {
		n := &node{logs: []Log{forged, spend(other, usedTopic, 900_000, otherPayment), spend(a, usedTopic, 900_001, right)}}
		a.TxHint = hint
		got, err := serve(t, n).Authorizations(t.Context(), []Authorization{a})
		if err != nil || got[0].State != Used || got[0].Transaction != right {
			t.Errorf("hint %v: got %v, %v", hint, got, err)
		}
		if searched := n.count("eth_getLogs") > 0; searched == (hint == right) {
			t.Errorf("hint %v: searched the logs: %v", hint, searched)
		}
	}
}

func TestBadAnswerIsNeverUnused(t *testing.T) {
	t.Parallel()
	result := func(v any) map[string]any { return map[string]any{"result": v} }
	for method, answers := range map[string][]map[string]any{
		"eth_call":    {{}, result(nil), result(""), result("0x"), result("0x0"), result(false), result(0), result(Hash{31: 2}), refusal("reverted")},
		"eth_chainId": {{}, result(nil), result("base")},
		"eth_getBlockByNumber": {
			result(nil), result(struct{}{}), result(map[string]string{"number": "0xf4240"}),
			result(map[string]string{"number": "0xf4240", "timestamp": "0x18bcfe56800"}),
		},
	} {
		for _, answer := range answers {
			n := &node{override: func(called string) map[string]any {
				if called == method {
					return answer
				}
				return nil
			}}
			if got, err := serve(t, n).Authorizations(t.Context(), []Authorization{signedAt(5)}); !fault.Is(err, RPCUnavailable) {
				t.Errorf("%s answering %v: got %v, %v", method, answer, got, err)
			}
		}
	}
}

func TestBlockAt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		timeOf   func(uint64) uint64
		maxCalls int
	}{
		"steady":        {func(b uint64) uint64 { return genesis + 2*b }, 8},
		"four a second": {func(b uint64) uint64 { return genesis + b/4 }, 20},
		"long halts":    {func(b uint64) uint64 { return genesis + b + b/300_000*50_000_000 }, 60},
	} {
		random := rand.New(rand.NewPCG(3, 4))
		first, last := test.timeOf(0), test.timeOf(headAt)
		targets := []uint64{first - 9, first, last, last + 9}
		for range 6 {
			targets = append(targets, first+random.Uint64N(last-first), test.timeOf(random.Uint64N(headAt)))
		}
		for _, target := range targets {
			n := &node{timeOf: test.timeOf}
			want := sort.Search(headAt, func(b int) bool { return test.timeOf(uint64(b)) >= target })
			got, err := serve(t, n).blockAt(t.Context(), time.Unix(int64(target), 0))
			if calls := n.count("eth_getBlockByNumber"); err != nil || got.Number != uint64(want) || calls > test.maxCalls {
				t.Errorf("%s at %d: block %d, %v in %d calls; want %d", name, target, got.Number, err, calls, want)
			}
		}
	}
}
