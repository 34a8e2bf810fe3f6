// Package safetext keeps text that others wrote from acting as anything but
// text in a terminal, a spreadsheet or a shell, and takes secrets out of it.
package safetext

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// hidden reports whether r steers a terminal, reorders text or cannot be seen.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Text returns s as valid UTF-8 with no control, bidirectional or invisible
// characters other than newline and tab.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if hidden(r) {
			return -1
		}
		return r
	}, s)
}

// Line is [Text] on one line: each run of white space becomes one space, and
// none is left at the ends.
func Line(s string) string {
	var words []string
	for word := range strings.FieldsSeq(s) {
		if word = Text(word); word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// Clip returns s cut to at most n characters, the last being "…" if it was cut.
func Clip(s string, n int) string {
	if n <= 0 {
		return ""
	}
	count, lastKept := 0, 0
	for i := range s {
		if count == n {
			return s[:lastKept] + "…"
		}
		count, lastKept = count+1, i
	}
	return s
}

// Brief is [Line], cut to at most n characters.
func Brief(s string, n int) string { return Clip(Line(s), n) }

// Excerpt is [Brief] for text of any size: it reads only the start, so its cost
// does not grow with s.
func Excerpt(s string, n int) string { return Brief(Clip(s, 4*n), n) }

// NewWriter returns a writer that applies [Text] to a stream. It holds back only
// an unfinished character, which Close writes. Close leaves w open.
func NewWriter(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, runes.Remove(runes.Predicate(hidden)))
}

// Cell is [Line] for a CSV field, which a spreadsheet will not run as a formula.
func Cell(s string) string {
	s = Line(s)
	if first, _ := utf8.DecodeRuneInString(s); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + s
	}
	return s
}

// Quote returns s as one word of a POSIX shell, for a command that is printed.
// Characters that [Text] drops are dropped, and a newline or tab becomes a space.
func Quote(s string) string {
	s = strings.NewReplacer("\n", " ", "\t", " ").Replace(Text(s))
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
