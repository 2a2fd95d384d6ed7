package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

// A dimension is one way in which input can grow.
type dimension struct {
	what, extension string
	usual           int
	write           func(w io.Writer, size int)
}

func (b *bench) dimensions() []dimension {
	// At a million orders, each input has 10 to 25 MB at its usual size.
	repeat := func(w io.Writer, perMillion int, line string) {
		for range max(b.rows*perMillion/1e6, 1) {
			fmt.Fprintln(w, line)
		}
	}
	return []dimension{
		{"rows of JSON", "jsonl", max(b.rows/10, 1), func(w io.Writer, n int) {
			encoder := json.NewEncoder(w)
			for o := range orders(n) {
				_ = encoder.Encode(o) // Flush reports a fault
			}
		}},
		{"columns of JSON", "jsonl", 500, func(w io.Writer, n int) { repeat(w, 2000, "{"+numbered(`"c%[1]d":%[1]d`, n)+"}") }},
		{"columns of CSV", "csv", 500, func(w io.Writer, n int) {
			fmt.Fprintln(w, numbered("c%d", n))
			repeat(w, 5000, numbered("%d", n))
		}},
		{"KB to a line of JSON", "jsonl", 200, func(w io.Writer, n int) {
			repeat(w, 100, `{"id":1,"text":"`+strings.Repeat(`a \"b\"c\n`, n*100)+`"}`)
		}},
		{"KB to a record of CSV", "csv", 200, func(w io.Writer, n int) {
			fmt.Fprintln(w, "id,text")
			repeat(w, 100, `1,"`+strings.Repeat("a \"\"b\"\" c\n", n*100)+`"`)
		}},
		{"levels of JSON", "jsonl", 5, func(w io.Writer, n int) {
			repeat(w, 200_000, strings.Repeat(`{"n":1,"in":`, n)+"1"+strings.Repeat("}", n))
		}},
	}
}

// numbered joins a pattern's forms for 1 to n with commas.
func numbered(pattern string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(pattern, i+1)
	}
	return strings.Join(items, ",")
}

// growth copies inputs of a usual size and of ten times that, with their types inferred.
func (b *bench) growth() error {
	for _, d := range b.dimensions() {
		var times [2]time.Duration
		var peaks [2]int64
		for i, size := range []int{d.usual, 10 * d.usual} {
			in := "growth." + d.extension
			if err := writeFile(b.path(in), func(w io.Writer) { d.write(w, size) }); err != nil {
				return err
			}
			u, err := b.typical(b.millrace("apply", in, "-o", "growth.out."+d.extension))
			if err != nil {
				return err
			}
			times[i], peaks[i] = u.wall, u.peak
		}
		what := fmt.Sprintf("%d %s against %d: ", 10*d.usual, d.what, d.usual)
		reportTimes(what+"time", times[1], "a tenth", times[0], 12)
		report(what+"peak memory", fmt.Sprintf("%d MiB", peaks[1]>>20), fmt.Sprintf("a tenth %d MiB", peaks[0]>>20), float64(peaks[1])/float64(peaks[0]), 10)
	}
	return nil
}
