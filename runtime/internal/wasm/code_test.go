package wasm

import (
	"strings"
	"testing"
)

// Validate looks labels up unchecked, so Parse must refuse a wild one in any place.
func TestEveryTargetOfABranchTableExists(t *testing.T) {
	parse := func(targets string) error {
		_, err := Parse([]byte(functions(1, "\x00\x41\x00\x0e\x02"+targets+"\x0b")))
		return err
	}
	if err := parse("\x00\x00\x00"); err != nil {
		t.Fatal(err)
	}
	for _, targets := range []string{"\x01\x00\x00", "\x00\x01\x00", "\x00\x00\x01"} {
		if err := parse(targets); err == nil || !strings.Contains(err.Error(), "no label 1") {
			t.Errorf("%q: got %v", targets, err)
		}
	}
}
