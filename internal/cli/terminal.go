package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/millrace-project/millrace/pipeline"
)

const progressEvery = 200 * time.Millisecond

// terminal is standard error, with a progress line if a person is watching.
// It is safe for concurrent use.
type terminal struct {
	// outIsTTY and errIsTTY say whether standard output and error are terminals.
	outIsTTY, errIsTTY bool
	out                io.Writer
	// structured is set for --log-format json, and observe for --metrics.
	structured *slog.Logger
	observe    func(pipeline.Progress)

	mu           sync.Mutex
	start, drawn time.Time
	showing      bool
}

func newTerminal(ctx context.Context) *terminal {
	now := time.Now()
	var out io.Writer = os.Stdout
	if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
		out = pipe{ctx, out}
	}
	return &terminal{outIsTTY: term.IsTerminal(int(os.Stdout.Fd())), errIsTTY: term.IsTerminal(int(os.Stderr.Fd())),
		out: out, start: now, drawn: now}
}

// say writes a message to standard error.
func (t *terminal) say(format string, args ...any) {
	t.log(slog.LevelInfo, "", fmt.Sprintf(format, args...))
}

// log writes a message after a prefix or, in structured logs, with a level and attributes.
func (t *terminal) log(level slog.Level, prefix, message string, attributes ...any) {
	if t.structured != nil {
		t.structured.Log(context.Background(), level, message, attributes...)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clear()
	fmt.Fprintln(os.Stderr, harmless(prefix+message))
}

func (t *terminal) setFormat(format string) error {
	switch strings.ToLower(format) {
	case "", "text":
	case "json":
		t.structured, t.errIsTTY = slog.New(slog.NewJSONHandler(os.Stderr, nil)), false
	default:
		return fmt.Errorf("--log-format: %q is neither text nor json", format)
	}
	return nil
}

// harmless spells out control characters, since names and messages come from files and guests.
func harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (t *terminal) clear() {
	if t.showing {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		t.showing = false
	}
}

func (t *terminal) progress(p pipeline.Progress) {
	if t.observe != nil {
		t.observe(p)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.errIsTTY || time.Since(t.drawn) < progressEvery {
		return
	}
	line := fmt.Sprintf("%s read, %s a second", count(p.Summary.RowsRead, "row"), grouped(int64(float64(p.Summary.RowsRead)/time.Since(t.start).Seconds())))
	if p.Share > 0 {
		line = fmt.Sprintf("%3.0f%%  %s", 100*p.Share, line)
	}
	if p.Summary.RowsFailed > 0 {
		line += ", " + grouped(p.Summary.RowsFailed) + " failed"
	}
	fmt.Fprint(os.Stderr, "\r", line, "\x1b[K")
	t.showing, t.drawn = true, time.Now()
}

// stdout returns standard output. On a terminal, writing to it first takes the progress line away.
func (t *terminal) stdout() io.Writer {
	if t.outIsTTY {
		return (*sharedScreen)(t)
	}
	return t.out
}

type sharedScreen terminal

func (s *sharedScreen) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	(*terminal)(s).clear()
	s.drawn = time.Now()
	return s.out.Write(b)
}

// count returns "1 row" or "1,200 rows".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
