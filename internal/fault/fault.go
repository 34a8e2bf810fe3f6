// Package fault is the one shape that every failure takes on its way to a
// person, a script or an agent: a sentence, a stable code and what to do next.
package fault

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/vapi/vapi/internal/plainjson"
)

// A Code names a kind of failure. Programs match on it, so it never changes.
// Each package declares the codes that it returns.
type Code string

// Codes that belong to no one package.
const (
	// Internal is the code of any error that was given none.
	Internal Code = "internal_error"
	// InvalidInput is a flag, argument or field that cannot be used.
	InvalidInput Code = "invalid_request"
)

// Exit statuses of the command line.
const (
	ExitFailure = 1
	ExitUsage   = 2
	ExitUnknown = 3 // money may have moved
)

const lowerCase = "abcdefghijklmnopqrstuvwxyz"

// An Error is a failure with a code.
type Error struct {
	Code     Code
	ExitCode int
	// Receipt is the ledger entry that the failure concerns, if there is one.
	Receipt string
	// Next is the command to run next, if there is one.
	Next string
	// Details are further fields of the JSON form.
	Details map[string]any

	err error
	// opening is the message's first word if that is prose, and not a name.
	opening string
}

// New returns a failure whose message is formatted as by [fmt.Errorf].
func New(code Code, format string, args ...any) *Error {
	e := &Error{Code: code, ExitCode: ExitFailure, err: fmt.Errorf(format, args...)}
	if word, _, _ := strings.Cut(format, " "); word != "" && word != "vapi" && strings.Trim(word, lowerCase) == "" {
		e.opening = word + " "
	}
	return e
}

// Usage returns a failure that the caller's own input caused.
func Usage(code Code, format string, args ...any) *Error {
	e := New(code, format, args...)
	e.ExitCode = ExitUsage
	return e
}

// Unknown returns a failure after which money may or may not have moved.
func Unknown(code Code, format string, args ...any) *Error {
	e := New(code, format, args...)
	e.ExitCode = ExitUnknown
	return e
}

// From returns err as an *Error of the caller's own, which it may add to. Text
// that was wrapped around a coded error stays in the message.
func From(err error) *Error {
	coded, ok := errors.AsType[*Error](err)
	if !ok {
		return New(Internal, "%w", err)
	}
	e := *coded
	e.Details = maps.Clone(coded.Details)
	e.err = err
	return &e
}

// Is reports whether the outermost coded error in err's chain has this code.
func Is(err error, code Code) bool {
	coded, ok := errors.AsType[*Error](err)
	return ok && coded.Code == code
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Sentence is the message as it is shown. A message may be a clause, so that
// others can be built around it; alone, it gets a capital and a full stop. A
// name at its start and a URL or path at its end stay fit to be copied.
func (e *Error) Sentence() string {
	text := e.Error()
	if e.opening != "" && strings.HasPrefix(text, e.opening) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	lastWord := text[strings.LastIndex(text, " ")+1:]
	if strings.ContainsAny(lastWord, `/\`) || strings.TrimRight(lastWord, ".?!…") != lastWord || lastWord == "" {
		return text
	}
	return text + "."
}

// WithNext sets the command to run next.
func (e *Error) WithNext(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

// WithReceipt sets the ledger entry that the failure concerns.
func (e *Error) WithReceipt(id string) *Error {
	e.Receipt = id
	return e
}

// With adds a field to the JSON form.
func (e *Error) With(key string, value any) *Error {
	if e.Details == nil {
		e.Details = map[string]any{}
	}
	e.Details[key] = value
	return e
}

// MarshalJSON gives {error, code, exitCode, receipt?, next?} and the details.
func (e *Error) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"error": e.Sentence(), "code": e.Code, "exitCode": e.ExitCode}
	maps.Copy(fields, e.Details)
	if e.Receipt != "" {
		fields["receipt"] = e.Receipt
	}
	if e.Next != "" {
		fields["next"] = e.Next
	}
	return plainjson.Marshal(fields)
}
