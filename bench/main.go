// Bench measures Millrace against its yardsticks, as ratios in one run with the
// limits on. Run it with nothing else running:
//
//	bench/run [-rows N] [-runs N] [-plot FILE] [-chart FILE] [SCENARIO...]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

// A scenario is one group of measurements. Those that run in this process come
// last, because a child's peak memory counts its parent's at the start.
type scenario struct {
	name string
	run  func(*bench) error
}

var scenarios = []scenario{
	{"files", (*bench).files},
	{"sql", (*bench).sql},
	{"startup", (*bench).startup},
	{"memory", (*bench).memory},
	{"growth", (*bench).growth},
	{"cdc-scale", (*bench).cdcScale},
	{"routing", (*bench).routing},
	{"untouched", (*bench).untouched},
	{"cdc", (*bench).cdc},
	{"postgres", (*bench).postgres},
	{"server", (*bench).server},
	{"kafka", (*bench).kafka},
	{"transform", (*bench).transform},
	{"languages", (*bench).languages},
}

func main() {
	b := &bench{}
	flag.IntVar(&b.rows, "rows", 1_000_000, "rows of input")
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command; the median counts")
	flag.StringVar(&b.plot, "plot", "", "write the crossover of the routing scenario to this SVG file")
	flag.StringVar(&b.chart, "chart", "", "write all ratios against their targets to this SVG file")
	flag.Parse()
	log.SetFlags(0)
	if err := b.runAll(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) runAll(chosen []string) (err error) {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown scenario %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if b.dir, err = os.MkdirTemp("", "millrace-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.build(); err != nil {
		return err
	}
	fmt.Println("| Measurement | Millrace | Yardstick | Ratio | Target |\n|---|---|---|---|---|")
	for _, s := range scenarios {
		if len(chosen) > 0 && !slices.Contains(chosen, s.name) {
			continue
		}
		if err := s.run(b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, drawChart(results), 0o666)
}

// results has what report has printed.
var results []result

// report prints one row of the table.
func report(what, ours, theirs string, ratio, target float64) {
	results = append(results, result{what, ratio, target})
	verdict := fmt.Sprintf("%g×", target)
	if ratio > target {
		verdict += ", missed"
	}
	fmt.Printf("| %s | %s | %s | %.2f× | %s |\n", what, ours, theirs, ratio, verdict)
}
