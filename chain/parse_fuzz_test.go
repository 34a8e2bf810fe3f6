package chain

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

// An amount that is accepted is exactly the number that was written.
func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"5", "$0.10", ".5", "5 USDC", "1,000", "0.0000001", "1e-6", "-1", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		same := func(a Amount, number string, unit int64) {
			want, ok := new(big.Rat).SetString(number)
			if a < 0 || a > MaxAmount || !ok || want.Cmp(big.NewRat(int64(a), unit)) != 0 {
				t.Fatalf("%q is read as %d millionths", typed, a)
			}
			if back, err := ParseUSD(a.String()); err != nil || back != a {
				t.Fatalf("%s is read back as %s: %v", a, back, err)
			}
		}
		number := strings.TrimFunc(typed, func(r rune) bool { return !strings.ContainsRune("0123456789.-", r) })
		if a, err := ParseUSD(typed); err == nil {
			same(a, number, int64(Dollar))
		}
		if a, err := ParseAtomic(typed); err == nil {
			same(a, typed, 1)
		}
		var u USD
		if json.Unmarshal([]byte(typed), &u) == nil && u != 0 && !strings.Contains(typed, `\`) {
			same(u.Amount(), number, int64(Dollar))
		}
	})
}

// An address that is accepted has the digits that were written.
func FuzzAddress(f *testing.F) {
	f.Add("0x9858EfFD232B4033E47d90003D41EC34EcaEda94")
	f.Add(" 0x9858effd232b4033e47d90003d41ec34ecaeda94\n")
	f.Fuzz(func(t *testing.T, typed string) {
		a, err := ParseAddress(typed)
		if err != nil {
			return
		}
		digits := a.String()[2:]
		if !strings.Contains(typed, digits) && !strings.Contains(typed, strings.ToLower(digits)) && !strings.Contains(typed, strings.ToUpper(digits)) {
			t.Fatalf("%q is read as %s", typed, a)
		}
		if back, err := ParseAddress(a.String()); err != nil || back != a {
			t.Fatalf("%s is read back as %s: %v", a, back, err)
		}
	})
}
