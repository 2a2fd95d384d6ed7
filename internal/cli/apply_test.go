package cli

import (
	"strings"
	"testing"
)

func TestParquetIsNotPrintedOnATerminal(t *testing.T) {
	err := newApp(&terminal{outIsTTY: true}).Run([]string{"millrace", "apply", "--to=parquet", "users.csv"})
	if err == nil || !strings.Contains(err.Error(), "give -o FILE") {
		t.Errorf("got %v", err)
	}
}
