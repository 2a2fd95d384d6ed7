package fuzz

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/text"
)

var (
	plainWords = []string{"Oak", "Elm", "Pine", "Fir", "box", "red", "paid", "new", "US", "Paris"}
	// oddTexts are whole values, and pieces of longer ones.
	oddTexts = [][]string{
		{"", "", " ", "  ", "\t", "\n", "\r\n", " a", "a ", "a  b", "\x00", "\u00a0", "\u3000", "\u200b", "\ufeff"},
		// Of 2, 3 and 4 bytes; with combining marks; and with another length in the other letter case.
		{"é", "€", "😀", "Thé Ñandú", "日本語", "é@é.é", "e\u0301", "\u0301", "👩\u200d🔬", "ß", "İ", "ı", "Ⱥ", "ﬃ", "\u212a", "שלום", "\ufffd", "\U0010ffff"},
		{",", ";", "|", ":", ".", "-", "_", "/", `\`, `"`, "'", "%", "$1", "*", "=", "&", "(", "[", "{", "<", "a,b,c", ",,", "a.b", "k=v", "../a"},
		{"@", "a@", "@b", "a@b", "a@@b", "a@b@c", "a.b+c@example.com", "A@EXAMPLE.COM", "https://example.com/a?b=c#d", "192.0.2.1", "+1 555 0100"},
		{"0", "1", "-1", "007", "1.5", "-0", "1e9", "1e999", "9223372036854775808", "NaN", "0x1F", "٣", "true", "null", "NULL",
			"2024-02-29", "2023-02-29", "2024-02-29T23:59:60Z", "10:00:00", "{}", "[]", `{"a":`, "aGk="},
		{"a", "A", "ab", "abc", "abcd", "a b c"},
	}
)

// text makes a STRING. An ordinary one suits the name of its column.
func (m *maker) text(column string, edge bool) string {
	if !edge {
		return m.ordinaryText(strings.ToLower(column))
	}
	switch n := m.IntN(100); {
	case n < 50:
		return pick(m, pick(m, oddTexts))
	case n < 60:
		return m.word()
	case n < 65:
		return m.document(3)
	case n < 75:
		s := m.ordinaryText(strings.ToLower(column))
		at := m.IntN(len(s) + 1)
		return strings.ToValidUTF8(s[:at]+pick(m, []string{"", m.piece(), m.piece() + s[at:]}), "")
	case n < 98:
		var s strings.Builder
		for range 2 + m.IntN(5) {
			s.WriteString(m.piece())
		}
		return s.String()
	}
	piece := pick(m, []string{"a", m.piece() + "a"})
	return strings.Repeat(piece, 1+pick(m, []int{16, 32, 64, 128, 256, 256, 1024, 1024, 4096, 1 << 16})/len(piece))
}

func (m *maker) piece() string {
	switch m.IntN(6) {
	case 0:
		return m.word()
	case 1:
		return pick(m, plainWords)
	case 2:
		return string(rune(m.IntN(pick(m, []int{0x80, 0x80, 0x800, 0xd800}))))
	}
	return pick(m, pick(m, oddTexts))
}

// word picks from the options or the module. The first mined words are the likeliest to be the author's.
func (m *maker) word() string {
	switch given, mined := m.given.words, m.mined.words; {
	case len(given) > 0 && (len(mined) == 0 || m.oneIn(2)):
		return pick(m, given)
	case len(mined) > 0:
		return pick(m, mined[:min(len(mined), pick(m, []int{16, 128, len(mined)}))])
	}
	return pick(m, plainWords)
}

func (m *maker) ordinaryText(column string) string {
	shape := m.IntN(12)
	for i, hint := range []string{"mail", "name", "json", "doc", "date"} {
		if strings.Contains(column, hint) && !m.oneIn(4) {
			shape = i
		}
	}
	switch shape {
	case 0:
		return fmt.Sprintf("%s%d@example.com", strings.ToLower(pick(m, plainWords)), m.IntN(100))
	case 1:
		return pick(m, plainWords) + " " + pick(m, plainWords)
	case 2, 3:
		return m.document(3)
	case 4:
		return pick(m, edgeDays)
	case 5, 6:
		return strconv.FormatInt(m.integer(false), 10)
	case 7, 8:
		return m.word()
	}
	return pick(m, plainWords)
}

// document makes JSON whose keys are words that the guest may look for.
func (m *maker) document(depth int) string {
	items := make([]string, m.IntN(5))
	isArray := depth < 3 && m.oneIn(3)
	for i := range items {
		switch m.IntN(5) {
		case 0:
			items[i] = strconv.FormatInt(m.integer(m.oneIn(2)), 10)
		case 1:
			items[i] = pick(m, []string{"null", "true", "0.5", "1e400", `""`, `"\ud800"`})
		case 2:
			items[i] = string(text.AppendQuoted(nil, m.piece()))
		default:
			if items[i] = "[]"; depth > 0 {
				items[i] = m.document(depth - 1)
			}
		}
		if !isArray {
			items[i] = string(text.AppendQuoted(nil, m.word())) + ":" + items[i]
		}
	}
	if isArray {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}
