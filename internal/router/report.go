package router

import (
	"fmt"
	"strings"
)

// Report says which route a query takes, and why.
type Report struct {
	Route  Route
	Reason string
	// The costs are estimates in milliseconds, of the read that had a choice: for
	// a tiered join, the tail. OLTPCost is nil where that route could not be costed.
	NativeCost float64
	OLTPCost   *float64
	// Index is the source's index that the OLTP route would use.
	Index string
	// Join is "plain" or "tiered", and TailRows the rows that the window left unmatched.
	Join     string
	TailRows int64
	Steps    []*Step
	// Actual is nil unless the query ran.
	*Actual
}

// Actual is what a query really did.
type Actual struct {
	Rows              int64
	Seconds           float64
	PartitionsScanned int
	OLTPKeys          int
	OLTPRows          int
	// PeakJoinBytes is the most that a join's rows and hash table held in memory.
	PeakJoinBytes int64
	// SpilledBytes of the tail went to disk.
	SpilledBytes int64
}

// Step is one node of the plan.
type Step struct {
	What  string
	Steps []*Step
}

func (r *Report) add(s *Step) *Step {
	r.Steps = append(r.Steps, s)
	return s
}

func (s *Step) add(format string, args ...any) *Step {
	s.Steps = append(s.Steps, &Step{What: fmt.Sprintf(format, args...)})
	return s.Steps[len(s.Steps)-1]
}

// Row returns the report as one row, and its columns as a schema's text.
func (r *Report) Row() (schema string, row []any) {
	var oltpCost, index, join, tail any
	if r.OLTPCost != nil {
		oltpCost = *r.OLTPCost
	}
	if r.Index != "" {
		index = r.Index
	}
	if r.Join != "" {
		join, tail = r.Join, r.TailRows
	}
	schema = "route STRING, reason STRING, native_cost DOUBLE, oltp_cost DOUBLE, index STRING, join STRING, tail_rows BIGINT, "
	row = []any{string(r.Route), r.Reason, r.NativeCost, oltpCost, index, join, tail}
	if a := r.Actual; a != nil {
		schema += "rows BIGINT, seconds DOUBLE, partitions_scanned INT, oltp_keys INT, oltp_rows INT, peak_join_bytes BIGINT, spilled_bytes BIGINT, "
		row = append(row, a.Rows, a.Seconds, a.PartitionsScanned, a.OLTPKeys, a.OLTPRows, a.PeakJoinBytes, a.SpilledBytes)
	}
	return schema + "plan STRING", append(row, r.String())
}

// String draws the report as a tree.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "route %s: %s\n", r.Route, r.Reason)
	draw(&b, r.Steps, "")
	if a := r.Actual; a != nil {
		fmt.Fprintf(&b, "actual: %s in %.1f ms; %s scanned; %s sent to the source\n",
			count(a.Rows, "row"), a.Seconds*1000, count(a.PartitionsScanned, "partition"), count(a.OLTPKeys, "key"))
	}
	return b.String()
}

func draw(b *strings.Builder, steps []*Step, indent string) {
	for i, s := range steps {
		branch, below := "├─ ", "│  "
		if i == len(steps)-1 {
			branch, below = "└─ ", "   "
		}
		b.WriteString(indent + branch + s.What + "\n")
		draw(b, s.Steps, indent+below)
	}
}

func count[T int | int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
