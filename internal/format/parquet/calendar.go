package parquet

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// calendar says how a leaf counts early days. Spark before 3.0, later ones
// on request, and Hive count those before 15 October 1582 by the Julian calendar.
type calendar struct {
	julian bool
	// inUTC says that the writer's time zone was UTC. In any other, its times before 1900 are out by that zone's history too.
	inUTC bool
}

func markCalendars(columns []*node, entries metadata.KeyValueMetadata) {
	entry := func(key string) string {
		if value := entries.FindValue(key); value != nil {
			return *value
		}
		return ""
	}
	version, keys := entry("org.apache.spark.version"), entries.Keys()
	isBefore := func(fixed string) bool { return version != "" && version < fixed } // as Spark itself compares them
	dates := isBefore("3.0.0") || slices.Contains(keys, "org.apache.spark.legacyDateTime") || entry("writer.date.proleptic") == "false"
	int96s := dates || isBefore("3.1.0") || slices.Contains(keys, "org.apache.spark.legacyINT96")
	zone := entry("org.apache.spark.timeZone") + entry("writer.time.zone")
	inUTC := slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z"}, zone)
	var mark func([]*node)
	mark = func(nodes []*node) {
		for _, n := range nodes {
			switch {
			case n.leaf == nil:
				mark(n.children)
			case n.leaf.PhysicalType() == pq.Types.Int96:
				n.calendar = calendar{int96s, inUTC}
			case n.typ.Kind == catalog.Date || n.typ.Kind == catalog.TimestampLTZ && !n.typ.Nanos():
				n.calendar = calendar{dates, inUTC || n.typ.Kind == catalog.Date}
			}
		}
	}
	mark(columns)
}

var errLegacyTime = errors.New("the time is before 1900 and in Spark's legacy calendar, where it depends on the writer's time zone; " +
	"write the file again with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED")

// rebase returns the time that has, in our calendar, the date that t had in the writer's.
func (c calendar) rebase(t time.Time) (time.Time, error) {
	const secondsPerDay, firstGregorianDay, unixEpoch = 86400, -141427, 2440588
	if !c.julian || t.Year() >= 1900 {
		return t, nil
	}
	if !c.inUTC {
		return t, errLegacyTime
	}
	day := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	days := int(day.Unix() / secondsPerDay)
	if days >= firstGregorianDay {
		return t, nil
	}
	// Count from 1 March 4801 BC, so that a leap day ends its year.
	count := days + unixEpoch + 32082
	years := (4*count + 3) / 1461
	dayOfYear := count - 1461*years/4
	months := (5*dayOfYear + 2) / 153
	return time.Date(years-4800, time.Month(months+3), dayOfYear-(153*months+2)/5+1, 0, 0, 0, 0, time.UTC).Add(t.Sub(day)), nil
}

// readTimes reads dates, or times in a unit of some microseconds, where not all are plainly in range.
func readTimes(v *abi.Vector, n *node, microseconds int64) (*abi.Vector, faults) {
	infinity := int64(math.MaxInt64)
	if n.typ.Kind == catalog.Date {
		infinity = math.MaxInt32
	}
	least, greatest := abi.IntRange(n.typ)
	return mapValues(v, n.typ, func(out *abi.Vector, i int) error {
		var t time.Time
		switch count := v.Int(i); {
		case count == infinity && n.isColumn:
			out.AppendOpaque("infinity")
			return nil
		case count == -infinity && n.isColumn:
			out.AppendOpaque("-infinity")
			return nil
		case count < 2*least/microseconds || count > greatest/microseconds: // the first Julian days lie below our least
			return outOfRange(n.typ)
		case n.typ.Kind == catalog.Date:
			t = time.Unix(count*86400, 0)
		default:
			t = time.UnixMicro(count * microseconds)
		}
		t, err := n.calendar.rebase(t.UTC())
		if err != nil {
			return err
		}
		return out.AppendTime(t)
	})
}

// TakesOpaque reports whether a Writer stores the opaque values of a type: infinite and far dates and times.
func TakesOpaque(t catalog.Type) bool { return hasDate(t.Kind) && !t.Nanos() }

// storeOpaque puts in v's buffer the numbers for its opaque values. As with DuckDB, infinity is the greatest.
func storeOpaque(v *abi.Vector) error {
	for _, o := range v.Opaque {
		if !TakesOpaque(v.Type) {
			return fmt.Errorf("a value is not a valid %s", v.Type)
		}
		days, microseconds := int64(math.MaxInt32), int64(math.MaxInt64)
		if o.Text == "-infinity" {
			days, microseconds = -days, -microseconds
		} else if o.Text != "infinity" {
			t, err := parseFarTime(o.Text)
			days, microseconds = t.Unix()/86400, t.UnixMicro()
			if err != nil || v.Type.Kind != catalog.Date && !time.UnixMicro(microseconds).Equal(t) {
				return fmt.Errorf("a value is out of range for Parquet's %s", v.Type)
			}
		}
		if v.Type.Kind == catalog.Date {
			reinterpret[int32](v.Data)[o.Index] = int32(days)
		} else {
			reinterpret[int64](v.Data)[o.Index] = microseconds
		}
	}
	return nil
}

// parseFarTime reads PostgreSQL's text for a year that time.Parse does not, as in 0044-03-15 BC or 10000-01-01 00:00:00+00.
func parseFarTime(s string) (time.Time, error) {
	s, beforeChrist := strings.CutSuffix(s, " BC")
	digits, rest, _ := strings.Cut(strings.TrimSuffix(s, "+00"), "-")
	year, err := strconv.Atoi(digits)
	if err != nil {
		return time.Time{}, err
	}
	if beforeChrist {
		year = 1 - year
	}
	const leapYear = "2000-"
	t, err := time.Parse(time.DateTime[:min(len(leapYear+rest), len(time.DateTime))], leapYear+rest)
	return t.AddDate(year-2000, 0, 0), err
}
