package hd

import (
	"encoding/hex"
	"testing"
)

// Vectors 1, 3 and 4 of BIP-32. The last two exist because libraries have
// dropped a key's leading zeros.
func TestBIP32Vectors(t *testing.T) {
	t.Parallel()
	const (
		seed1 = "000102030405060708090a0b0c0d0e0f"
		seed3 = "4b381541583be4423346c643850da4b320e46a87ae3d2a4e6da11eba819cd4acba45d239319ac14f863b8d5ab5a0d0c64d2e8a1e7d1457df2e5a3c51c73235be"
		seed4 = "3ddd5602285899a946114506157c7997e5444528f3003f6134712147db19b678"
	)
	for _, c := range []struct {
		seed string
		path []uint32
		key  string
	}{
		{seed1, []uint32{hardened, 1, hardened + 2, 2, 1000000000}, "471b76e389e528d6de6d816857e012c5455051cad6660850e58372a6c3e6e7c8"},
		{seed3, nil, "00ddb80b067e0d4993197fe10f2657a844a384589847602d56f0c629c81aae32"},
		{seed3, []uint32{hardened}, "491f7a2eebc7b57028e0d3faa0acda02e75c33b03c48fb288c41e2ea44e1daef"},
		{seed4, []uint32{hardened}, "00d948e9261e41362a688b916f297121ba6bfb2274a3575ac0e456551dfd7f7e"},
		{seed4, []uint32{hardened, hardened + 1}, "3a2086edd7d9df86c3487a5905a1712a9aa664bce8cc268141e07549eaa8661d"},
	} {
		seed, _ := hex.DecodeString(c.seed)
		n, err := derive(seed, c.path...)
		if err != nil || n.key.String() != c.key {
			t.Errorf("seed %.8s, path %v: got %s, %v; want %s", c.seed, c.path, n.key, err, c.key)
		}
	}
}
