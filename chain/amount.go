// Package chain knows USDC on EVM networks: exact amounts, addresses, the table
// of networks, and what a network's JSON-RPC endpoint says about balances and
// payment authorizations.
package chain

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/vapi/vapi/internal/fault"
)

// InvalidAmount is the code of an amount that cannot be read exactly.
const InvalidAmount fault.Code = "invalid_amount"

// An Amount is a number of millionths of a USDC, the token's atomic unit. Its
// text and JSON form is that number as a decimal string.
type Amount int64

// Units of an Amount.
const (
	Cent   Amount = 10_000
	Dollar Amount = 1_000_000
)

// MaxAmount is the largest amount that is read from any input. More than nine
// thousand of them must be added up before a sum overflows.
const MaxAmount = 1_000_000_000 * Dollar

const decimals = 6

// ParseUSD reads dollars as people type them: "5", "$0.10", ".5", "5 USDC".
func ParseUSD(s string) (Amount, error) {
	number := strings.ToLower(strings.TrimSpace(s))
	for _, unit := range []string{"usdc", "usd", "$"} {
		if rest, ok := strings.CutSuffix(number, unit); ok {
			number = rest
			break
		}
	}
	number = strings.TrimSpace(strings.TrimPrefix(number, "$"))
	if strings.Contains(number, ",") {
		return 0, badAmount(s, "a comma can mean thousands or decimals; write 1000 or 0.10")
	}
	return parseDecimal(s, number, decimals)
}

// ParseAtomic reads a number of atomic units, written in digits alone.
func ParseAtomic(s string) (Amount, error) {
	if s == "" || !allDigits(s) {
		return 0, badAmount(s, "atomic units are a whole number, in digits alone")
	}
	return parseDecimal(s, s, 0)
}

// parseDecimal returns number times ten to the power of shift. Errors quote input.
func parseDecimal(input, number string, shift int) (Amount, error) {
	if strings.HasPrefix(number, "-") {
		return 0, badAmount(input, "it is negative")
	}
	whole, fraction, _ := strings.Cut(number, ".")
	digits := whole + fraction
	if digits == "" || !allDigits(digits) {
		return 0, badAmount(input, "write dollars in digits, such as 5 or 0.10")
	}
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return 0, nil
	}
	shift += len(digits) - len(significant) - len(fraction)
	if shift < 0 {
		return 0, badAmount(input, "USDC has only 6 decimals")
	}
	n, err := strconv.ParseInt(significant, 10, 64)
	for ; shift > 0 && Amount(n) <= MaxAmount; shift-- {
		n *= 10
	}
	if err != nil || Amount(n) > MaxAmount {
		return 0, badAmount(input, "it is over the limit of "+MaxAmount.String())
	}
	return Amount(n), nil
}

func allDigits(s string) bool { return strings.Trim(s, "0123456789") == "" }

func badAmount(input, cause string) error {
	return fault.Usage(InvalidAmount, "%.40q is not a valid amount: %s", input, cause)
}

// USD returns the amount in dollars with no needless zero: "0.1".
func (a Amount) USD() string { return strings.TrimSuffix(a.format(0), ".") }

// Fixed returns the amount in dollars with at least two decimals: "0.10".
func (a Amount) Fixed() string { return a.format(2) }

// String returns the amount as it is shown to a person: "$0.10".
func (a Amount) String() string {
	return strings.Replace("$"+a.Fixed(), "$-", "-$", 1)
}

// Atomic returns the amount in atomic units: "100000".
func (a Amount) Atomic() string { return strconv.FormatInt(int64(a), 10) }

func (a Amount) format(minDecimals int) string {
	sign, whole, fraction := "", int64(a/Dollar), int64(a%Dollar)
	if a < 0 {
		sign, whole, fraction = "-", -whole, -fraction
	}
	s := fmt.Sprintf("%s%d.%06d", sign, whole, fraction)
	kept := len(s) - decimals + minDecimals
	return s[:kept] + strings.TrimRight(s[kept:], "0")
}

// MarshalText gives the atomic form.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.Atomic()), nil }

// UnmarshalText reads the atomic form.
func (a *Amount) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAtomic(string(text))
	return err
}

// USD is an Amount that is written in dollars. Its JSON form is a string such
// as "0.1", and it is read from a string or a number with no rounding.
type USD Amount

// Amount returns u as an Amount.
func (u USD) Amount() Amount { return Amount(u) }

func (u USD) String() string { return Amount(u).String() }

// MarshalText gives the amount in dollars.
func (u USD) MarshalText() ([]byte, error) { return []byte(Amount(u).USD()), nil }

// UnmarshalText reads what [ParseUSD] does.
func (u *USD) UnmarshalText(text []byte) error {
	a, err := ParseUSD(string(text))
	*u = USD(a)
	return err
}

// UnmarshalJSON reads a string as [ParseUSD] does, or any JSON number.
func (u *USD) UnmarshalJSON(data []byte) error {
	literal := string(data)
	if literal == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		return u.UnmarshalText([]byte(text))
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(literal), "e")
	// A missing exponent parses as zero, and a huge one as the nearest limit.
	power, _ := strconv.ParseInt(exponent, 10, 30)
	a, err := parseDecimal(literal, mantissa, decimals+int(power))
	*u = USD(a)
	return err
}
