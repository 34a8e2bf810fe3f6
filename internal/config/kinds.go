package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// A kind checks a value, as decoded from TOML or as typed, and returns its stored form.
type kind func(value any) (any, error)

func boolean(value any) (any, error) {
	switch strings.ToLower(strings.TrimSpace(fmt.Sprint(value))) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return nil, errors.New("expected true or false")
}

func chainID(value any) (any, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(fmt.Sprint(value)), 10, 63)
	if err != nil || id == 0 {
		return nil, errors.New("expected a whole number above 0, such as 8453")
	}
	return id, nil
}

func text(value any) (any, error) { return oneLine(value) }

func oneLine(value any) (string, error) {
	s, ok := value.(string)
	s = strings.TrimSpace(s)
	switch {
	case !ok:
		return "", errors.New("expected text in quotes")
	case s == "":
		return "", errors.New("the value is empty; unset the key to clear it")
	case safetext.Text(s) != s || strings.Contains(s, "\n"):
		return "", errors.New("the value holds a control or invisible character")
	}
	return s, nil
}

func endpoint(value any) (any, error) {
	s, err := oneLine(value)
	if err == nil {
		_, err = netguard.ParseEndpoint(s)
	}
	return s, err
}

// baseURL is an endpoint that links are made from by adding a path. Agents and
// browsers see those, so it has no place for a secret.
func baseURL(value any) (any, error) {
	s, err := oneLine(value)
	if err != nil {
		return nil, err
	}
	u, err := netguard.ParseEndpoint(s)
	if err == nil && (u.User != nil || strings.ContainsAny(s, "?#")) {
		err = errors.New("the URL is shown in links, so it may not hold a user name, a password or a query")
	}
	return s, err
}

func address(value any) (any, error) {
	s, err := oneLine(value)
	if err != nil {
		return nil, err
	}
	digits, prefixed := strings.CutPrefix(s, "0x")
	if !prefixed || !common.IsHexAddress(s) {
		return nil, errors.New("expected 0x and 40 hex digits")
	}
	checksummed := common.HexToAddress(s).Hex()
	if !slices.Contains([]string{strings.ToLower(digits), strings.ToUpper(digits), checksummed[2:]}, digits) {
		return nil, errors.New("the address fails its checksum, so it probably has a typo")
	}
	return checksummed, nil
}

// listOf takes a TOML array, a JSON array, or items with commas between them.
func listOf(item kind) kind {
	return func(value any) (any, error) {
		items, err := splitList(value)
		if err != nil {
			return nil, err
		}
		list := make([]string, len(items))
		for i := range items {
			checked, err := item(items[i])
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
			list[i] = checked.(string)
		}
		return list, nil
	}
}

func splitList(value any) (items []any, err error) {
	switch value := value.(type) {
	case []any:
		return value, nil
	case string:
		if !strings.HasPrefix(strings.TrimSpace(value), "[") {
			for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				items = append(items, item)
			}
			return items, nil
		}
		if json.Unmarshal([]byte(value), &items) == nil {
			return items, nil
		}
	}
	return nil, errors.New(`expected a list, such as ["a", "b"]`)
}

func format(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []string:
		list, _ := json.Marshal(value) // strings always encode
		return string(list)
	}
	return fmt.Sprint(value)
}
