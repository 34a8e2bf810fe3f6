package safetext

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Redacted stands in for a secret.
const Redacted = "[redacted]"

// Redact replaces each secret in s. Empty secrets are ignored.
func Redact(s string, secrets ...string) string {
	var out strings.Builder
	r := NewRedactor(&out, secrets...)
	// A Builder never fails.
	_, _ = io.WriteString(r, s)
	_ = r.Close()
	return out.String()
}

// NewRedactor returns a writer that applies [Redact] to a stream. It holds back
// only bytes that could be the start of a secret, so it does not delay an event
// stream. Close writes those and leaves w open.
func NewRedactor(w io.Writer, secrets ...string) io.WriteCloser {
	r := &redactor{w: w}
	for _, secret := range secrets {
		if secret != "" {
			r.secrets = append(r.secrets, []byte(secret))
		}
	}
	// Of two secrets that start at one place, the longer is replaced.
	slices.SortFunc(r.secrets, func(a, b []byte) int { return len(b) - len(a) })
	return r
}

type redactor struct {
	w       io.Writer
	secrets [][]byte
	held    []byte
}

func (r *redactor) Write(p []byte) (int, error) {
	data := p
	if len(r.held) > 0 {
		data = slices.Concat(r.held, p)
	}
	if err := r.emit(data, false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *redactor) Close() error { return r.emit(r.held, true) }

// emit writes data with its secrets replaced. Unless the stream has ended, it
// stops where a secret may be starting and holds the rest.
func (r *redactor) emit(data []byte, ended bool) error {
	// Each secret's next place is remembered, which keeps the work linear.
	next := make([]int, len(r.secrets))
	for i, secret := range r.secrets {
		next[i] = find(data, 0, secret, ended)
	}
	var out []byte
	for from := 0; ; {
		at, length := len(data), 0
		for i, secret := range r.secrets {
			if next[i] < from {
				next[i] = find(data, from, secret, ended)
			}
			if next[i] < at {
				at, length = next[i], len(secret)
			}
		}
		if at < len(data) && at+length <= len(data) {
			out = append(append(out, data[from:at]...), Redacted...)
			from = at + length
			continue
		}
		r.held = bytes.Clone(data[at:])
		if from == 0 {
			return r.write(data[:at])
		}
		return r.write(append(out, data[from:at]...))
	}
}

func (r *redactor) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	_, err := r.w.Write(p)
	return err
}

// find returns the first place at or after from where data holds secret or, if
// more may follow, ends in the start of it. With neither it returns len(data).
func find(data []byte, from int, secret []byte, ended bool) int {
	if i := bytes.Index(data[from:], secret); i >= 0 {
		return from + i
	}
	for i := max(from, len(data)-len(secret)+1); !ended && i < len(data); i++ {
		if bytes.HasPrefix(secret, data[i:]) {
			return i
		}
	}
	return len(data)
}
