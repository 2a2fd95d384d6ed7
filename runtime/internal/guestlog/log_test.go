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

func TestBufferIsBounded(t *testing.T) {
	for _, size := range []int{100, 4 * maxCallBytes} {
		var b Buffer
		for range 8 * maxCallBytes / size {
			if _, _ = b.Write(make([]byte, size)); len(b.head) > maxCallBytes || len(b.tail) > 2*maxCallBytes || cap(b.tail) > 3*maxCallBytes {
				t.Fatalf("with writes of %d bytes, it holds %d and %d", size, len(b.head), cap(b.tail))
			}
		}
	}
	var b Buffer
	_, _ = b.Write(make([]byte, maxCallBytes+1))
	if log, _ := b.Take(NewCleaner(nil), false); len(log) != maxCallBytes+1+len(cutNotice) {
		t.Errorf("one byte too many gives a log of %d", len(log))
	}
}

func TestCrashAfterAFloodKeepsNoSecret(t *testing.T) {
	var b Buffer
	_, _ = b.Write([]byte(strings.Repeat("noise\n", maxCallBytes) + "panic: swordfish\n"))
	if _, crash := b.Take(NewCleaner([]string{"swordfish"}), true); crash.Message != "panic: [secret]" {
		t.Errorf("got %q", crash.Message)
	}
}

func TestLineIsCutAfterItIsEscaped(t *testing.T) {
	if got := NewCleaner(nil).Line("\x1b\x1b\x1b", 4); got != `\x1b...` {
		t.Errorf("got %q", got)
	}
}

// A guest's error may be as long as its memory.
func TestLineReadsOnlyTheStart(t *testing.T) {
	c, short, long := NewCleaner(nil), strings.Repeat("\x1b", 100), strings.Repeat("\x1b", 10_000)
	cost := func(text string) float64 { return testing.AllocsPerRun(1, func() { c.Line(text, 10) }) }
	if cost(long) > 2*cost(short) {
		t.Errorf("%v allocations became %v", cost(short), cost(long))
	}
}

func TestFewFramesAreShown(t *testing.T) {
	if got := Choose(strings.Fields("runtime.gopanic a b b c d e f")); strings.Join(got, " ") != "a b c d e" {
		t.Errorf("got %q", got)
	}
}

func TestRustsOwnFramesAreHidden(t *testing.T) {
	if got := Choose([]string{"_RNvCs1a_7___rustc12rust_panic", "_ZN4core9panicking5panic", "mask"}); strings.Join(got, " ") != "mask" {
		t.Errorf("got %q", got)
	}
}
