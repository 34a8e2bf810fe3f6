package accounts

import (
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/safetext"
)

// CodeInvalidName is a name or label that an account cannot have.
const CodeInvalidName fault.Code = "invalid_account_name"

const (
	maxName  = 32
	maxLabel = 80
)

// ParseName returns name as it is stored: trimmed and in lower case.
func ParseName(name string) (string, error) {
	name = fold(name)
	if name == "" || len(name) > maxName || name[0] == '-' ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", fault.New(CodeInvalidName,
			"An account name has 1 to %d letters, digits and hyphens, and does not start with a hyphen.", maxName)
	}
	return name, nil
}

// ParseLabel returns label as it is stored. The empty label is no label.
func ParseLabel(label string) (string, error) {
	label = safetext.Line(label)
	if utf8.RuneCountInString(label) > maxLabel {
		return "", fault.Usage(CodeInvalidName, "A label has at most %d characters.", maxLabel)
	}
	return label, nil
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
