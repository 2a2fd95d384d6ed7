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
	"t": 1 << 40, "tib": 1 << 40, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
}

// Size reads a positive number of bytes, such as 64MiB. A bare K, M, G or T is a power of 1,024.
func Size(text string) (int64, error) {
	n, ok := sizeIn(text, 1, 1<<60)
	if !ok {
		return 0, fmt.Errorf("%q is not a size such as 64MiB", text)
	}
	return n, nil
}

// Memory is Size for a guest's memory limit.
func Memory(text string) (int64, error) {
	n, ok := sizeIn(text, 64<<10, 4<<30)
	if !ok {
		return 0, fmt.Errorf("%q is not a size from 64KiB to 4GiB, such as 128MiB", text)
	}
	return n, nil
}

func sizeIn(text string, least, most float64) (size int64, ok bool) {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	n *= sizes[strings.ToLower(text[len(number):])]
	return int64(n), err == nil && n >= least && n <= most
}

// Duration reads a positive length of time, such as 2s.
func Duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a positive length of time, such as 2s or 500ms", text)
	}
	return d, nil
}
