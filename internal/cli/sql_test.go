package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"golang.org/x/term"
)

func TestCtrlCDropsOnlyItsLine(t *testing.T) {
	keys := &keyboard{in: bufio.NewReader(strings.NewReader("é😀\rdrop\x1b[D\x03next\r")), Writer: io.Discard}
	editor := term.NewTerminal(keys, "")
	for _, want := range []string{"é😀", "", "next"} {
		keys.cancelled = false
		if line, err := editor.ReadLine(); line != want || err != nil || keys.cancelled != (want == "") {
			t.Fatalf("got %q, %v, cancelled %v; want %q", line, err, keys.cancelled, want)
		}
	}
}
