package store

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Partition divides a table by a DATE or timestamp column.
type Partition struct {
	// Unit is hour, day, month or year.
	Unit, Column string
}

var partitionUnits = []string{"hour", "day", "month", "year"}

const columnPattern = "(`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\"|[^\\s(),'`\"]+)"

var (
	unitFirst  = regexp.MustCompile(`(?i)^date_trunc\s*\(\s*'([^']*)'\s*,\s*` + columnPattern + `\s*\)$`)
	unitLast   = regexp.MustCompile(`(?i)^date_trunc\s*\(\s*` + columnPattern + `\s*,\s*'([^']*)'\s*\)$`)
	bareColumn = regexp.MustCompile(`^` + columnPattern + `$`)
)

// ParsePartition reads date_trunc('day', column), with the arguments in either
// order, or a bare column, which is divided by day.
func ParsePartition(text string) (*Partition, error) {
	var p Partition
	text = strings.TrimSpace(text)
	if m := unitFirst.FindStringSubmatch(text); m != nil {
		p = Partition{fold(m[1]), m[2]}
	} else if m := unitLast.FindStringSubmatch(text); m != nil {
		p = Partition{fold(m[2]), m[1]}
	} else if bareColumn.MatchString(text) {
		p = Partition{"day", text}
	} else {
		return nil, fmt.Errorf("cannot partition by %q; give one DATE or timestamp column, or date_trunc('day', column)", text)
	}
	if quote := p.Column[:1]; quote == "`" || quote == `"` {
		p.Column = strings.ReplaceAll(p.Column[1:len(p.Column)-1], quote+quote, quote)
	}
	return &p, p.checkUnit()
}

// String returns the form that ParsePartition reads.
func (p Partition) String() string {
	return fmt.Sprintf("date_trunc('%s', %s)", p.Unit, catalog.QuoteName(p.Column))
}

func (p Partition) checkUnit() error {
	if !slices.Contains(partitionUnits, p.Unit) {
		return suggest.Unknown("partition unit", p.Unit, partitionUnits)
	}
	return nil
}

func (p Partition) check(schema *catalog.Table) error {
	i, err := schema.Find(p.Column)
	if err != nil {
		return fmt.Errorf("partition: %w", err)
	}
	switch t := schema.Columns[i].Type; {
	case !t.Kind.IsTemporal() || t.Kind == catalog.Time:
		return fmt.Errorf("cannot partition by column %q, which is %s; it must be a DATE or a timestamp", p.Column, t)
	case t.Kind == catalog.Date && p.Unit == "hour":
		return fmt.Errorf("cannot partition the DATE column %q by hour; use day, month or year", p.Column)
	}
	return p.checkUnit()
}

// A partition is known by its ordinal: its unit's count since 1970, in UTC. A
// table that is not partitioned has the one partition 0.
const nullPartition = math.MinInt64

// Range is the integers from Min to Max, both included.
type Range struct{ Min, Max int64 }

// Everything is the Range that leaves nothing out.
var Everything = Range{math.MinInt64, math.MaxInt64}

func (r Range) holds(n int64) bool { return r.Min <= n && n <= r.Max }

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func (p Partition) ordinal(t catalog.Type, n int64) int64 {
	const day = 24 * 60 * 60
	var seconds int64
	switch {
	case t.Kind == catalog.Date:
		seconds = min(max(n, math.MinInt32), math.MaxInt32) * day
	case t.Nanos():
		seconds = floorDiv(n, 1e9)
	default:
		seconds = floorDiv(n, 1e6)
	}
	switch p.Unit {
	case "hour":
		return floorDiv(seconds, 60*60)
	case "day":
		return floorDiv(seconds, day)
	}
	year, month, _ := time.Unix(seconds, 0).UTC().Date()
	if p.Unit == "year" {
		return int64(year - 1970)
	}
	return int64(year-1970)*12 + int64(month-time.January)
}

// partitioner returns what gives the partition of a row of the table's columns.
func (t *Table) partitioner() func(columns []*abi.Vector, row int) int64 {
	if t.Partition == nil {
		return func([]*abi.Vector, int) int64 { return 0 }
	}
	at := t.Schema.Index(t.Partition.Column)
	return func(columns []*abi.Vector, row int) int64 {
		if columns[at].IsNull(row) {
			return nullPartition
		}
		return t.Partition.ordinal(columns[at].Type, columns[at].Int(row))
	}
}

// partitionsWithin returns the partitions that may hold a range of the partition column.
func (t *Table) partitionsWithin(values *Range) Range {
	if t.Partition == nil || values == nil {
		return Everything
	}
	if values.Min > values.Max {
		return Range{1, 0}
	}
	typ := t.Schema.Columns[t.Schema.Index(t.Partition.Column)].Type
	return Range{t.Partition.ordinal(typ, values.Min), t.Partition.ordinal(typ, values.Max)}
}

// partitionFolder returns a name such as created_on_day=2026-06-01. Other engines
// make a column of it, so its key must not be that of a real one.
func (t *Table) partitionFolder(ordinal int64) string {
	if t.Partition == nil {
		return ""
	}
	key := plainName(t.Partition.Column) + "_" + t.Partition.Unit
	for slices.ContainsFunc(t.Schema.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, key) }) {
		key += "_"
	}
	epoch, n := time.Unix(0, 0).UTC(), int(ordinal)
	switch {
	case ordinal == nullPartition:
		return key + "=__HIVE_DEFAULT_PARTITION__"
	case t.Partition.Unit == "hour":
		return key + time.Unix(ordinal*60*60, 0).UTC().Format("=2006-01-02-15")
	case t.Partition.Unit == "day":
		return key + epoch.AddDate(0, 0, n).Format("=2006-01-02")
	case t.Partition.Unit == "month":
		return key + epoch.AddDate(0, n, 0).Format("=2006-01")
	}
	return key + epoch.AddDate(n, 0, 0).Format("=2006")
}

var (
	notPlain   = regexp.MustCompile(`[^A-Za-z0-9_]+`)
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)$`)
)

// plainName returns a file name that every system and every glob takes as it
// is: the name itself if it can, and otherwise its plain part and a hash.
func plainName(name string) string {
	const longest = 80
	plain := notPlain.ReplaceAllString(name, "_")
	if plain == name && len(name) <= longest && !deviceName.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%.*s-%.8x", longest, plain, sha256.Sum256([]byte(name)))
}
