package chain

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/fault"
)

func TestParseUSD(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]Amount{
		"5": 5_000_000, "$0.10": 100_000, ".5": 500_000, "5.": 5_000_000, "5 USDC": 5_000_000, "5usd": 5_000_000,
		" $ 1.25\r\n": 1_250_000, "2$": 2_000_000, "5\u00a0USDC": 5_000_000, "0": 0, "0.000001": 1, "007": 7_000_000,
		"0.1000000000000000000000": 100_000, "1000000000": MaxAmount,
	} {
		if got, err := ParseUSD(input); got != want || err != nil {
			t.Errorf("ParseUSD(%q) = %d, %v; want %d", input, got, err, want)
		}
	}
	for input, cause := range map[string]string{
		"1,000": "comma", "0,10": "comma", "-1": "negative", "-$1": "negative", "$-1": "negative",
		"0.0000001": "6 decimals", "1000000000.000001": "limit", "9223372036854775807": "limit",
		strings.Repeat("9", 400): "limit", "1" + strings.Repeat("0", 400): "limit",
		"": "digits", ".": "digits", "$": "digits", "1.2.3": "digits", "1e3": "digits", "1 000": "digits",
		"5 ETH": "digits", "NaN": "digits", "0x10": "digits", "５": "digits",
	} {
		_, err := ParseUSD(input)
		if !fault.Is(err, InvalidAmount) || fault.From(err).ExitCode != fault.ExitUsage || !strings.Contains(err.Error(), cause) {
			t.Errorf("ParseUSD(%q): %v; want a usage error about %q", input, err, cause)
		}
	}
}

func TestParseAtomicTakesDigitsOnly(t *testing.T) {
	t.Parallel()
	for _, input := range []string{"", "1.0", "-1", "+1", " 1", "1e3", "0x1", "1_0", "1000000000000001", "18446744073709551617"} {
		if got, err := ParseAtomic(input); !fault.Is(err, InvalidAmount) {
			t.Errorf("ParseAtomic(%q) = %d, %v", input, got, err)
		}
	}
}

func TestAmountForms(t *testing.T) {
	t.Parallel()
	for a, want := range map[Amount]string{
		0: "0 0.00 $0.00 0", 10 * Cent: "0.1 0.10 $0.10 100000", 1: "0.000001 0.000001 $0.000001 1",
		100 * Dollar: "100 100.00 $100.00 100000000", -1500: "-0.0015 -0.0015 -$0.0015 -1500",
		math.MinInt64: "-9223372036854.775808 -9223372036854.775808 -$9223372036854.775808 -9223372036854775808",
	} {
		if got := strings.Join([]string{a.USD(), a.Fixed(), a.String(), a.Atomic()}, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryFormReadsBack(t *testing.T) {
	t.Parallel()
	type pair struct {
		Atomic Amount
		USD    USD
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		a := Amount(random.Int64N(int64(MaxAmount)) >> random.IntN(50))
		for _, form := range []string{a.USD(), a.Fixed(), a.String()} {
			if got, err := ParseUSD(form); got != a || err != nil {
				t.Fatalf("ParseUSD(%q) = %d, %v; want %d", form, got, err, a)
			}
		}
		data, _ := json.Marshal(pair{a, USD(a)})
		var got pair
		if err := json.Unmarshal(data, &got); err != nil || got != (pair{a, USD(a)}) ||
			string(data) != `{"Atomic":"`+a.Atomic()+`","USD":"`+a.USD()+`"}` {
			t.Fatalf("%s read back as %v, %v", data, got, err)
		}
	}
}

func TestUSDFromJSON(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]USD{
		`0.1`: 100_000, `"$0.10"`: 100_000, `1e-6`: 1, `2.5E+2`: 250_000_000, `100e-8`: 1, `null`: 0,
		`0e99999999999999999999`: 0, `999999999.999999`: USD(MaxAmount - 1),
	} {
		var got USD
		if err := json.Unmarshal([]byte(input), &got); got != want || err != nil {
			t.Errorf("%s = %d, %v; want %d", input, got, err, want)
		}
	}
	for _, input := range []string{`-1`, `1e-7`, `1e10`, `1e99999999999999999999`, `1e-99999999999999999999`, `0.30000000000000004`, `true`, `[1]`, `{}`, `"1,5"`} {
		if err := json.Unmarshal([]byte(input), new(USD)); !fault.Is(err, InvalidAmount) {
			t.Errorf("%s: %v; want %s", input, err, InvalidAmount)
		}
	}
}
