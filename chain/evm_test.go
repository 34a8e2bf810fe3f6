package chain_test

import (
	"math/big"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/evm"
	"github.com/vapi/vapi/internal/sandbox/token"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAgainstARealEVM(t *testing.T) {
	t.Parallel()
	ctx, node := t.Context(), must(evm.Start())
	defer node.Close()
	server := httptest.NewServer(node)
	defer server.Close()
	network := chain.Network{Name: evm.Name, ChainID: evm.ChainID, USDC: chain.Address(evm.USDC), RPCURL: server.URL}
	client := chain.Dial(network, nil)

	key := must(crypto.GenerateKey())
	payer, payee := chain.Address(crypto.PubkeyToAddress(key.PublicKey)), chain.Address{1}
	if err := node.Fund(ctx, common.Address(payer), chain.Dollar); err != nil {
		t.Fatal(err)
	}
	domain := must(node.Call(must(token.Pack("DOMAIN_SEPARATOR()"))))
	sign := func(typ string, fields ...chain.Hash) []byte {
		encoded := crypto.Keccak256([]byte(typ))
		for _, field := range fields {
			encoded = append(encoded, field[:]...)
		}
		signature := must(crypto.Sign(crypto.Keccak256([]byte{0x19, 1}, domain, crypto.Keccak256(encoded)), key))
		signature[64] += 27
		return signature
	}
	now := node.Now()
	authorization := func(nonce byte, validFor time.Duration) chain.Authorization {
		return chain.Authorization{From: payer, Nonce: chain.Hash{nonce}, SignedAt: now, ValidBefore: now.Add(validFor)}
	}
	used, canceled := authorization(1, 10*time.Minute), authorization(2, 10*time.Minute)

	value, before := big.NewInt(int64(chain.Cent)), big.NewInt(used.ValidBefore.Unix())
	usedIn := must(node.Transact(ctx, must(token.Pack("transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,bytes)",
		common.Address(payer), common.Address(payee), value, new(big.Int), before, used.Nonce,
		sign("TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)",
			payer.Word(), payee.Word(), common.BigToHash(value), chain.Hash{}, common.BigToHash(before), used.Nonce)))))
	canceledIn := must(node.Transact(ctx, must(token.Pack("cancelAuthorization(address,bytes32,bytes)", common.Address(payer), canceled.Nonce,
		sign("CancelAuthorization(address authorizer,bytes32 nonce)", payer.Word(), canceled.Nonce)))))
	if err := node.AdvanceTime(time.Hour); err != nil {
		t.Fatal(err)
	}

	hinted, misled := used, used
	hinted.TxHint, misled.TxHint = usedIn, canceledIn
	at := must(client.Head(ctx)).Time
	want := []chain.Status{
		{State: chain.Used, Transaction: usedIn, ChainTime: at},
		{State: chain.Used, Transaction: usedIn, ChainTime: at},
		{State: chain.Used, Transaction: usedIn, ChainTime: at},
		{State: chain.Canceled, Transaction: canceledIn, ChainTime: at},
		{State: chain.Expired, ChainTime: at},
		{State: chain.Pending, ChainTime: at},
	}
	auths := []chain.Authorization{used, hinted, misled, canceled, authorization(3, time.Minute), authorization(4, 2*time.Hour)}
	if got := must(client.Authorizations(ctx, auths)); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if got := must(client.Balances(ctx, []chain.Address{payer, payee})); !slices.Equal(got, []chain.Amount{99 * chain.Cent, chain.Cent}) {
		t.Errorf("the balances are %v", got)
	}

	network.USDC = payee
	if got, err := chain.Dial(network, nil).Authorizations(ctx, auths); !fault.Is(err, chain.RPCUnavailable) {
		t.Errorf("a token with no code: %v, %v", got, err)
	}
}

func TestManyBalancesTakeOneRoundTrip(t *testing.T) {
	t.Parallel()
	node := must(evm.Start())
	defer node.Close()
	server := httptest.NewServer(node)
	defer server.Close()
	network := chain.Network{Name: evm.Name, ChainID: evm.ChainID, USDC: chain.Address(evm.USDC), RPCURL: server.URL}

	accounts, want := make([]chain.Address, 1001), make([]chain.Amount, 1001)
	for i := range accounts {
		accounts[i] = chain.Address{0: 0xff, 18: byte(i >> 8), 19: byte(i)}
	}
	for _, i := range []int{0, 1, 249, 250, 1000} {
		want[i] = chain.Dollar + chain.Amount(i)
		if err := node.Fund(t.Context(), common.Address(accounts[i]), want[i]); err != nil {
			t.Fatal(err)
		}
	}
	if got := must(chain.Dial(network, nil).Balances(t.Context(), accounts)); !slices.Equal(got, want) || node.RPCRequests() != 1 {
		t.Errorf("got %v in %d round trips", got, node.RPCRequests())
	}

	network.USDC = chain.Address{0xee}
	if got, err := chain.Dial(network, nil).Balances(t.Context(), accounts); !fault.Is(err, chain.RPCUnavailable) {
		t.Errorf("with no token at the address, got %v, %v", got, err)
	}
}
