package safetext

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCleaning(t *testing.T) {
	t.Parallel()
	clip := func(s string) string { return Clip(s, 3) }
	for _, test := range []struct {
		clean       func(string) string
		input, want string
	}{
		{Text, "a\x1b[2J\r\n\tb\x00\x7f\u009b", "a[2J\n\tb"},
		{Text, "a\u202eb\u200b\ufeff\U000e0041\ufe0f\u3164\u2028c", "abc"},
		{Text, "é 日本 🙂 \x9b", "é 日本 🙂 \ufffd"},
		{Line, " a\r\n\tb \u200b c\u2028d\x1b ", "a b c d"},
		{clip, "日本語", "日本語"},
		{clip, "日本語だ", "日本…"},
		{Cell, "=1+1", "'=1+1"},
		{Cell, "\t\u200b @SUM(A1)", "'@SUM(A1)"},
		{Cell, "＝1", "'＝1"},
		{Cell, "a-b\n=c", "a-b =c"},
		{Cell, "", ""},
		{Quote, "https://a.test/b", "https://a.test/b"},
		{Quote, "https://a.test/?b=c&d", "'https://a.test/?b=c&d'"},
		{Quote, "it's $(x)\n\x1b", `'it'\''s $(x) '`},
		{Quote, "", "''"},
	} {
		if got := test.clean(test.input); got != test.want {
			t.Errorf("%q became %q, want %q", test.input, got, test.want)
		}
	}
}

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func writeInPieces(t *testing.T, random *rand.Rand, w io.WriteCloser, text string) {
	t.Helper()
	for text != "" {
		size := 1 + random.IntN(min(len(text), 9))
		if n, err := io.WriteString(w, text[:size]); n != size || err != nil {
			t.Fatalf("wrote %d of %d: %v", n, size, err)
		}
		text = text[size:]
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestWriterMatchesTextHoweverItIsSplit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := randomText(random, "a\n\x1b\u009b\u202eé", 30)
		var got strings.Builder
		writeInPieces(t, random, NewWriter(&got), text)
		if got.String() != Text(text) {
			t.Fatalf("%q became %q, want %q", text, got.String(), Text(text))
		}
	}
}

func TestRedactorMatchesAReplacerHoweverItIsSplit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		text, long, short := randomText(random, "xy", 40), randomText(random, "xy", 5), randomText(random, "xy", 3)
		want := strings.NewReplacer(long, Redacted, short, Redacted).Replace(text)
		var got strings.Builder
		writeInPieces(t, random, NewRedactor(&got, short, "", long), text)
		if whole := Redact(text, short, long); got.String() != want || whole != want {
			t.Fatalf("%s less %s and %s: streamed %s, whole %s, want %s", text, long, short, got.String(), whole, want)
		}
	}
}

func TestRedactorHoldsBackOnlyThePossibleStartOfASecret(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	w := NewRedactor(&got, "0xsecret")
	for _, step := range [][2]string{
		{"data: 1\n\n", "data: 1\n\n"}, {"a 0xse", "a "}, {"a\n", "0xsea\n"}, {"0xsec", ""}, {"ret", Redacted},
	} {
		got.Reset()
		if _, err := io.WriteString(w, step[0]); err != nil || got.String() != step[1] {
			t.Errorf("%q let through %q, %v; want %q", step[0], got.String(), err, step[1])
		}
	}
}
