package x402_test

import (
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/math"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/x402"
)

// sign signs as payer, the first account of the public phrase "test … junk".
func sign(digest chain.Hash) []byte {
	key := must(crypto.HexToECDSA("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"))
	return must(crypto.Sign(digest[:], key))
}

func TestPublishedVector(t *testing.T) {
	t.Parallel()
	nonce := "0x" + strings.Repeat("aa", 32)
	auth := x402.Authorization{From: payer, To: payee, Value: 2000001, ValidBefore: 1790676600, Nonce: common.HexToHash(nonce)}
	const want = "0x835bbdaaff50010c5e11296a7fa208e5bf7f4717ca51d04023c1aa9dfdbf09486b2ab0e7658a9cfe28c20dda1d08829fc2e7f4b598bd8a522e19dd9a77eee1211c"
	if got := must(x402.EncodeSignature(sign(auth.Digest(base)))); got != want {
		t.Errorf("got signature %s", got)
	}
	wire := must(json.Marshal(auth))
	wantJSON(t, wire, `{"from":"0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266","to":"`+payeeText+
		`","value":"2000001","validAfter":"0","validBefore":"1790676600","nonce":"`+nonce+`"}`)
	var back x402.Authorization
	if err := json.Unmarshal(wire, &back); err != nil || back != auth {
		t.Errorf("read back %+v, %v", back, err)
	}
}

func TestDigestAgreesWithGoEthereum(t *testing.T) {
	t.Parallel()
	types := apitypes.Types{
		"EIP712Domain": {
			{Name: "name", Type: "string"}, {Name: "version", Type: "string"},
			{Name: "chainId", Type: "uint256"}, {Name: "verifyingContract", Type: "address"},
		},
		"TransferWithAuthorization": {
			{Name: "from", Type: "address"}, {Name: "to", Type: "address"}, {Name: "value", Type: "uint256"},
			{Name: "validAfter", Type: "uint256"}, {Name: "validBefore", Type: "uint256"}, {Name: "nonce", Type: "bytes32"},
		},
	}
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	odd := chain.Network{ChainID: 1<<64 - 1, USDC: payee, DomainName: "USD₮0 潮", DomainVersion: "1"}
	for _, n := range append(chain.Known(), odd) {
		auth := x402.Authorization{Value: chain.Amount(random.Int64()), ValidAfter: random.Int64(), ValidBefore: random.Int64()}
		for _, field := range [][]byte{auth.From[:], auth.To[:], auth.Nonce[:]} {
			must(source.Read(field))
		}
		data := apitypes.TypedData{Types: types, PrimaryType: "TransferWithAuthorization", Domain: apitypes.TypedDataDomain{
			Name: n.DomainName, Version: n.DomainVersion, VerifyingContract: n.USDC.String(),
			ChainId: (*math.HexOrDecimal256)(new(big.Int).SetUint64(n.ChainID)),
		}}
		if err := json.Unmarshal(must(json.Marshal(auth)), &data.Message); err != nil {
			t.Fatal(err)
		}
		want, _, err := apitypes.TypedDataAndHash(data)
		if got := auth.Digest(n); err != nil || got != chain.Hash(want) {
			t.Errorf("chain %d: got %s, want %x (%v)", n.ChainID, got, want, err)
		}
	}
}

func TestNewAuthorization(t *testing.T) {
	t.Parallel()
	now := time.Unix(1_800_000_000, 0)
	nonces := map[chain.Hash]bool{{}: true}
	for asked, want := range map[time.Duration]time.Duration{
		0: 15 * time.Second, 5 * time.Second: 15 * time.Second, time.Minute: time.Minute, 24 * time.Hour: 10 * time.Minute,
	} {
		a := x402.NewAuthorization(payer, payee, 1, asked, now)
		if a.ValidAfter != 0 || a.Expiry().Sub(now) != want || nonces[a.Nonce] {
			t.Errorf("for %s got %+v", asked, a)
		}
		nonces[a.Nonce] = true
	}
}
