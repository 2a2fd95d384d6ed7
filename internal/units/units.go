// Package units reads the sizes and durations of flags and options.
package units

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var sizes = map[string]float64{
	"": 1, "b": 1, "k": 1 << 10, "kib": 1 << 10, "m": 1 << 20, "mib": 1 << 20, "g": 1 << 30, "gib": 1 << 30,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
}

// Memory reads a guest's memory limit, such as 64MiB.
func Memory(text string) (int64, error) {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	n *= sizes[strings.ToLower(text[len(number):])]
	if inRange := n >= 64<<10 && n <= 4<<30; err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a size from 64KiB to 4GiB, such as 128MiB", text)
	}
	return int64(n), nil
}

// Duration reads a positive length of time, such as 2s.
func Duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a positive length of time, such as 2s or 500ms", text)
	}
	return d, nil
}
