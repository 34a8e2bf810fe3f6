package cmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/plainjson"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/wallet"
)

// print writes a result: as JSON if that was asked for, and otherwise whatever
// text writes, cleared of anything that a terminal would act on.
func (s *streams) print(result any, text func(w io.Writer)) error {
	if s.json {
		return s.printJSON(result)
	}
	var page strings.Builder
	text(&page)
	_, err := io.WriteString(s.out, safetext.Text(page.String()))
	return err
}

// say prints a result whose text form is a few sentences.
func (s *streams) say(result any, message string) error {
	return s.print(result, func(w io.Writer) { fmt.Fprintln(w, wrap(message, s.out)) })
}

func (s *streams) printJSON(value any) error {
	var line bytes.Buffer
	if err := plainjson.NewEncoder(&line).Encode(value); err != nil {
		return err
	}
	if s.outTerminal {
		_, err := io.WriteString(s.out, escapeUnprintable(line.String()))
		return err
	}
	_, err := line.WriteTo(s.out)
	return err
}

// escapeUnprintable escapes the characters that JSON allows in a string and a
// terminal would act on. The value stays the same.
func escapeUnprintable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// note tells the person something that is no part of the result.
func (s *streams) note(format string, args ...any) {
	fmt.Fprintln(s.err, wrap(safetext.Text(fmt.Sprintf(format, args...)), s.err))
}

func (s *streams) printError(failure *fault.Error) {
	if s.json && s.printJSON(failure) == nil {
		return
	}
	s.note("vapi: %s (%s)", failure.Sentence(), failure.Code)
	if body, ok := failure.Details["body"].(json.RawMessage); ok && len(body) > len("null") {
		s.note("The seller's reply: %s", safetext.Brief(string(body), 400))
	}
	if location, ok := failure.Details["location"]; ok {
		s.note("Location: %s", location)
	}
	if failure.Receipt != "" && !strings.Contains(failure.Next, failure.Receipt) {
		s.note("Receipt: %s", failure.Receipt)
	}
	if failure.Next != "" {
		fmt.Fprintln(s.err, "Next:", safetext.Line(failure.Next)) // one line, to be pasted
	}
}

// width is how many columns f has, or zero if it is not a terminal.
func width(f *os.File) int {
	columns, _, _ := term.GetSize(int(f.Fd()))
	return max(columns, 0)
}

// wrap breaks text between words to fit the terminal that f is, if it is one.
func wrap(text string, f *os.File) string {
	limit := min(width(f), 100)
	if limit == 0 {
		return text
	}
	var wrapped strings.Builder
	for line := range strings.Lines(text) {
		column := 0
		for word := range strings.SplitAfterSeq(line, " ") {
			if column > 0 && column+utf8.RuneCountInString(strings.TrimSpace(word)) >= limit {
				wrapped.WriteByte('\n')
				column = 0
			}
			wrapped.WriteString(word)
			column += utf8.RuneCountInString(word)
		}
	}
	return strings.ReplaceAll(wrapped.String(), " \n", "\n")
}

// table writes rows in aligned columns.
func table(w io.Writer, rows ...[]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = columns.Flush() // w is a page in memory
}

// heading starts the text of a result that is about one account.
func heading(w io.Writer, id wallet.Identity) {
	fmt.Fprintf(w, "Wallet: %s (%s)\n", id.Wallet, id.Address)
}
