package fuzz

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

const maxRemembered = 64

// maker makes trials. They depend only on its seed, and on what it is told.
type maker struct {
	*rand.Rand
	table *catalog.Table
	// given are from the options, and mined from the module.
	given, mined constants
	// swept counts the rows that have tried the mined constants in turn.
	swept int
	// accepted are some rows that gave output.
	accepted []row
	// room is how many more nested values the row may have.
	room int
}

func newMaker(seed uint64, table *catalog.Table, given, mined constants) *maker {
	return &maker{Rand: rand.New(rand.NewPCG(seed, 0)), table: table, given: given, mined: mined}
}

func pick[T any](m *maker, from []T) T { return from[m.IntN(len(from))] }

func (m *maker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *maker) remember(r row) {
	if len(m.accepted) < maxRemembered {
		m.accepted = append(m.accepted, r)
	} else if m.oneIn(8) {
		m.accepted[m.IntN(maxRemembered)] = r
	}
}

func (m *maker) trial(size int) trial {
	t := make(trial, size)
	for i := range t {
		t[i] = step{action: pick(m, []action{insert, insert, insert, update, update, rekey, remove}), target: m.IntN(size), row: m.row(t[:i], size > usualRound && m.swept < len(m.mined.words))}
	}
	return t
}

// row makes an ordinary row or a wild one, or varies one that has been seen. In a hurry, most go to the sweep.
func (m *maker) row(earlier trial, hurry bool) row {
	r := make(row, len(m.table.Columns))
	m.room = 2000
	fill := func(c int, edge bool) {
		column := m.table.Columns[c]
		r[c] = m.value(column.Type, column.Name, !column.NotNull, edge)
	}
	style := m.IntN(8)
	for c := range r {
		fill(c, style == 0 || style == 1 && m.oneIn(2))
	}
	var model row
	switch {
	case style == 2 || hurry && style > 0:
		m.sweep(r)
		return r
	case style == 3 && len(earlier) > 0:
		model = pick(m, earlier).row
	case style >= 6 && len(m.accepted) > 0:
		model = pick(m, m.accepted)
	}
	// A repeated row mostly has a key of its own, so that it is let in.
	for c, keepKey := 0, m.oneIn(4); c < len(model); c++ {
		if keepKey || !slices.Contains(m.table.PrimaryKey.Columns, m.table.Columns[c].Name) {
			r[c] = model[c]
		}
	}
	for range m.IntN(3) {
		fill(m.IntN(len(r)), true)
	}
	return r
}

// sweep puts the next mined constant in a row's columns: in all at first, and later in some.
func (m *maker) sweep(r row) {
	words, numbers := m.mined.words, m.mined.numbers
	for c, column := range m.table.Columns {
		switch t := column.Type; {
		case m.swept >= len(words) && m.oneIn(2):
		case t.Kind.IsInteger() && slices.Contains(m.table.PrimaryKey.Columns, column.Name) && m.swept >= len(numbers):
			r[c] = clamp(t, int64(m.swept)) // so that no word is turned away as a repeat
		case t.Kind == catalog.String && len(words) > 0:
			r[c] = words[m.swept%len(words)]
		case t.Kind.IsInteger() && m.swept < len(numbers):
			r[c] = clamp(t, numbers[m.swept])
		}
	}
	m.swept++
}

// value makes an edge value or an ordinary one, which the column's name may suggest.
func (m *maker) value(t catalog.Type, name string, nullable, edge bool) any {
	if nullable && edge && m.oneIn(5) {
		return nil
	}
	switch k := t.Kind; {
	case k == catalog.Boolean:
		return m.oneIn(2)
	case k.IsInteger():
		return clamp(t, m.integer(edge))
	case k == catalog.Float || k == catalog.Double:
		return narrowed(t, m.float(edge))
	case k == catalog.Decimal:
		return m.decimal(t, edge)
	case k == catalog.Bytes && edge && m.oneIn(2):
		return pick(m, []string{"", "\x00", "\xff", "\xc3", "\xed\xa0\x80", "\x00\x01\xfe\xff"}) + strings.Repeat("\x80", m.IntN(2))
	case k == catalog.String || k == catalog.Bytes:
		return m.text(name, edge)
	case k.IsTemporal():
		return m.moment(t, edge)
	}
	count := 1 + m.IntN(3)
	switch {
	case t.Kind == catalog.Struct:
		count = 1
	case m.room <= 0 || edge && m.oneIn(3):
		count = 0
	case edge && m.oneIn(20):
		count = pick(m, []int{9, 65, 300})
	}
	items := make([]any, count*len(t.Fields))
	m.room -= len(items)
	for i := range items {
		f := t.Fields[i%len(t.Fields)]
		if items[i] = m.value(f.Type, f.Name, t.Kind != catalog.Map || i%2 == 1, edge && m.oneIn(2)); t.Kind == catalog.Array && m.oneIn(8) {
			items[i] = items[m.IntN(i+1)]
		}
	}
	return items
}

func clamp(t catalog.Type, n int64) int64 {
	least, greatest := abi.IntRange(t)
	return min(max(n, least), greatest)
}

// narrowed returns f as the type holds it.
func narrowed(t catalog.Type, f float64) float64 {
	if t.Kind == catalog.Float {
		return float64(float32(f))
	}
	return f
}

func (m *maker) integer(edge bool) int64 {
	if !edge {
		return 1 + m.Int64N(pick(m, []int64{10, 100, 100_000}))
	}
	nudge := m.Int64N(3) - 1
	switch known := pick(m, []constants{m.given, m.mined}).numbers; m.IntN(6) {
	case 0:
		return nudge
	case 1:
		return pick(m, []int64{math.MinInt64, math.MaxInt64})
	case 2:
		return pick(m, []int64{-1, 1})<<pick(m, []int{7, 8, 15, 16, 31, 32, 53, 62}) + nudge
	case 3:
		if len(known) > 0 {
			return pick(m, known) + nudge
		}
	case 4:
		return m.Int64N(2001) - 1000
	}
	return int64(m.Uint64()) >> m.IntN(64)
}

var edgeFloats = []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64,
	math.MaxFloat32, math.SmallestNonzeroFloat64, math.SmallestNonzeroFloat32, 0.1, 0.5, -0.5, 2.5, 1e-7, 1e21, 1 << 63}

func (m *maker) float(edge bool) float64 {
	switch {
	case !edge:
		return float64(m.integer(false)) / 100
	case m.oneIn(4):
		return float64(m.integer(true))
	case m.oneIn(4):
		return math.Ldexp(m.Float64()-0.5, m.IntN(200)-100)
	}
	return pick(m, edgeFloats)
}

func (m *maker) decimal(t catalog.Type, edge bool) catalog.Dec {
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	n, bound := big.NewInt(m.integer(edge)), power(t.Precision)
	if edge && m.oneIn(3) {
		n.Sub(bound, big.NewInt(1)).Mul(n, big.NewInt(pick(m, []int64{-1, 1})))
	} else {
		n.Mul(n, power(pick(m, []int{0, t.Scale, m.IntN(t.Scale + 1)})))
	}
	d, _ := catalog.DecFromBig(n.Rem(n, bound), t.Scale) // it fits its type
	return d
}

// edgeDays are leap days, the ends of years and eras, and days on which clocks change.
var edgeDays = []string{"1970-01-01", "1969-12-31", "2024-02-29", "2000-02-29", "1900-02-28", "2100-03-01", "2023-12-31", "2021-01-03",
	"2024-01-31", "2024-03-10", "2024-03-31", "2024-10-27", "2024-11-03", "2038-01-19", "1582-10-10", "0001-01-01", "9999-12-31"}

func (m *maker) moment(t catalog.Type, edge bool) int64 {
	least, greatest := abi.IntRange(t)
	at := time.Unix(1.5e9+m.Int64N(4e8), 0).UTC()
	if edge {
		day, _ := time.Parse(time.DateOnly, pick(m, edgeDays)) // they are well formed
		at = day.Add(pick(m, []time.Duration{0, 1, time.Millisecond, 150 * time.Minute, 12 * time.Hour, 24*time.Hour - 1}))
	}
	v := abi.NewVector(t, 1)
	if err := v.AppendTime(at); err != nil || edge && m.oneIn(6) {
		return pick(m, []int64{least, greatest})
	}
	return v.Int(0)
}
