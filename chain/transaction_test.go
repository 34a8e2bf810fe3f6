package chain_test

import (
	"bytes"
	"math/big"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"pgregory.net/rapid"

	"github.com/vapi/vapi/chain"
)

func TestTransactionAgreesWithGoEthereum(t *testing.T) {
	t.Parallel()
	key, _ := crypto.ToECDSA(bytes.Repeat([]byte{7}, 32))
	rapid.Check(t, func(t *rapid.T) {
		number := func(name string) *big.Int {
			return new(big.Int).SetBytes(rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, name))
		}
		ours := chain.Transaction{
			ChainID: rapid.Uint64Min(1).Draw(t, "chain"), Nonce: rapid.Uint64().Draw(t, "nonce"), Gas: rapid.Uint64().Draw(t, "gas"),
			Fees: chain.Fees{Tip: number("tip"), Cap: number("cap")}, To: chain.Address(common.BigToAddress(number("to"))),
			Value: rapid.SampledFrom([]*big.Int{nil, number("value")}).Draw(t, "paid"), Data: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "data"),
		}
		theirs := types.MustSignNewTx(key, types.NewLondonSigner(new(big.Int).SetUint64(ours.ChainID)), &types.DynamicFeeTx{
			Nonce: ours.Nonce, Gas: ours.Gas, GasTipCap: ours.Tip, GasFeeCap: ours.Cap, To: (*common.Address)(&ours.To), Value: ours.Value, Data: ours.Data,
		})
		signature, _ := crypto.Sign(ours.Digest().Bytes(), key)
		signature[64] += 27
		got := ours.Signed([65]byte(signature))
		if want, _ := theirs.MarshalBinary(); !bytes.Equal(got, want) || chain.TransactionHash(got) != theirs.Hash() {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}
