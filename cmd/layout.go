package cmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/vapi/vapi/internal/safetext"
)

// hang writes text after prefix, wrapped for the terminal that f is, with each
// further line indented as far as the first.
func hang(w io.Writer, f *os.File, prefix, text string) {
	indent := utf8.RuneCountInString(prefix)
	for text = safetext.Line(text); ; prefix = strings.Repeat(" ", indent) {
		// The filler takes up the prefix's columns, and has no space to break at.
		line, _, more := strings.Cut(wrap(strings.Repeat("_", indent)+text, f)[indent:], "\n")
		fmt.Fprintln(w, strings.TrimRight(prefix+line, " "))
		if !more {
			return
		}
		text = text[len(line)+1:]
	}
}

// labelled writes each value that is not empty beside its label.
func labelled(w io.Writer, f *os.File, rows [][2]string) {
	widest := 0
	for _, row := range rows {
		widest = max(widest, len(row[0]))
	}
	for _, row := range rows {
		if row[1] != "" {
			hang(w, f, fmt.Sprintf("%-*s  ", widest, row[0]), row[1])
		}
	}
}

// fitTable writes a table, unless it is too wide for the terminal that f is.
func fitTable(w io.Writer, f *os.File, rows [][]string) bool {
	var page strings.Builder
	table(&page, rows...)
	for line := range strings.SplitSeq(page.String(), "\n") {
		if columns := width(f); columns > 0 && utf8.RuneCountInString(line) > columns {
			return false
		}
	}
	fmt.Fprint(w, page.String())
	return true
}
