package guestlog

import (
	"strings"
	"testing"
)

func TestCutTextKeepsNoPartOfASecret(t *testing.T) {
	const secret = "QQQQQQQQQQQQ"
	c := NewCleaner([]string{secret})
	for shift := range 2 * len(secret) {
		var b Buffer
		_, _ = b.Write([]byte(strings.Repeat(".", maxCallBytes-shift) + secret + strings.Repeat(".", 3*maxCallBytes)))
		log, _ := b.Take(c, false)
		line := c.Line(strings.Repeat(".", 100-shift)+strings.Repeat(secret, 20), 100)
		if strings.Contains(log+line, "Q") || !strings.HasSuffix(log, cutNotice) || len(line) > 103 {
			t.Fatalf("shift %d: got %q and %q", shift, log[len(log)-80:], line)
		}
	}
}

func TestLine(t *testing.T) {
	got := NewCleaner([]string{`a"b`}).Line("é\t\n\x1b\u009b\u202e\xff "+`"a\"b"`, 100)
	if want := "é\t" + `\n\x1b\u009b\u202e\xff "[secret]"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSinkPauses(t *testing.T) {
	var lines []string
	s := Sink{Line: func(line string) { lines = append(lines, line) }}
	s.Emit(strings.Repeat("\n", maxMinuteBytes))
	if len(lines) != maxMinuteBytes/lineWeight+1 || lines[len(lines)-1] != pauseNotice {
		t.Errorf("got %d lines, ending with %q", len(lines), lines[len(lines)-1])
	}
}
