package store

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
)

const (
	// LogSuffix after a table's name stands for its log.
	LogSuffix = "$changelog"
	// RetentionOption is the table option for how long its log is kept.
	RetentionOption = "changelog.retention"
)

// The errors for a name that is not in use, and for one that is.
var (
	ErrNoTable     = errors.New("there is no table")
	ErrTableExists = errors.New("there is already a table")
)

// The indexes of the columns that lead a log's row, and their count.
const (
	LogKind = iota
	LogOffset
	LogTime
	LogColumns
)

var logColumns = [LogColumns]catalog.Column{
	{Name: changelog.KindColumn, Type: catalog.TypeOf(catalog.String), NotNull: true},
	{Name: "_log_offset", Type: catalog.TypeOf(catalog.BigInt), NotNull: true},
	{Name: "_commit_timestamp", Type: catalog.TypeOf(catalog.TimestampLTZ), NotNull: true},
}

// Table is a stored table's definition at some moment. It is never changed.
type Table struct {
	Name string
	// Schema has the id default.default.Name, and the table's options.
	Schema *catalog.Table
	// Partition is nil if the table has none.
	Partition *Partition
	// UID tells the table from any other that has had its name.
	UID string
	// Derived is set if a job made the table to fit its rows.
	Derived bool

	id int64
	// versions are all the schemas that it has had; the last is Schema.
	versions []version
}

// version is a schema, with an id for each column that lasts through renames.
type version struct {
	schema *catalog.Table
	ids    []int
	first  int64
}

// Version counts the changes to the table's definition.
func (t *Table) Version() int { return len(t.versions) - 1 }

// At returns the table as it was at an earlier version, for reading its log up to that version's end.
func (t *Table) At(version int) *Table {
	return &Table{Name: t.Name, Schema: t.versions[version].schema, UID: t.UID, id: t.id, versions: t.versions[:version+1]}
}

// VersionStart returns the log's first offset under a version.
func (t *Table) VersionStart(version int) int64 { return t.versions[version].first }

// Step returns how a version, above 0, differs from the one before.
func (t *Table) Step(version int) catalog.Diff {
	from, to := t.versions[version-1], t.versions[version]
	d := catalog.Diff{From: from.schema, To: to.schema, Sources: make(catalog.Lineage, len(to.ids))}
	for i, id := range to.ids {
		if d.Sources[i] = i; i < len(from.ids) && from.ids[i] == id {
			continue
		}
		if d.Sources[i] = slices.Index(from.ids, id); d.Sources[i] < 0 {
			d.Sources[i] = catalog.Computed
		}
	}
	return d
}

// LogSchema returns the columns of the table's log: _change_type, _log_offset,
// _commit_timestamp, then the table's own. It has no key.
func (t *Table) LogSchema() *catalog.Table {
	columns := slices.Clone(t.Schema.Columns)
	for i, id := range t.versions[t.Version()].ids {
		// Older rows may hold a NULL that the table no longer allows.
		for v := t.Version(); v > 0 && columns[i].NotNull; v-- {
			at := slices.Index(t.versions[v-1].ids, id)
			if at < 0 {
				added := t.versions[v].schema.Columns[slices.Index(t.versions[v].ids, id)]
				columns[i].NotNull = added.Default != nil || t.versions[v].first == 0
				break
			}
			columns[i].NotNull = t.versions[v-1].schema.Columns[at].NotNull
		}
	}
	return &catalog.Table{ID: catalog.DefaultID(t.Name + LogSuffix), Columns: append(logColumns[:], columns...)}
}

func (t *Table) keyed() bool { return len(t.Schema.PrimaryKey.Columns) > 0 }

func (t *Table) changedMeanwhile() error {
	return fmt.Errorf("table %q was altered by another process meanwhile; run this again", t.Name)
}

// CutLogSuffix returns a name without LogSuffix, in any letter case, and whether it had it.
func CutLogSuffix(name string) (table string, found bool) {
	if at := len(name) - len(LogSuffix); at >= 0 && strings.EqualFold(name[at:], LogSuffix) {
		return name[:at], true
	}
	return name, false
}

func fold(name string) string { return strings.ToLower(name) }

// Define returns the schema that Create would store, or the reason why it would refuse.
func Define(name string, schema *catalog.Table, p *Partition) (*catalog.Table, error) {
	switch _, isLog := CutLogSuffix(name); {
	case isLog:
		return nil, fmt.Errorf("%q names a table's log, which is read-only; a table's name cannot contain $", name)
	case strings.Contains(name, "$"):
		return nil, fmt.Errorf("the table name %q contains $, which is reserved for names such as t%s; choose another", name, LogSuffix)
	case strings.TrimSpace(name) == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return nil, fmt.Errorf("%q cannot be a table's name", name)
	}
	schema = schema.Clone()
	schema.ID, schema.PartitionKeys = catalog.DefaultID(name), nil
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	schema.SetPrimaryKey(schema.PrimaryKey)
	for _, c := range schema.Columns {
		if slices.ContainsFunc(logColumns[:], func(r catalog.Column) bool { return strings.EqualFold(r.Name, c.Name) }) {
			return nil, fmt.Errorf("the column name %q is reserved for %s%s; rename the column", c.Name, name, LogSuffix)
		}
		if err := CheckDefault(c); err != nil {
			return nil, err
		}
	}
	if p != nil {
		if err := p.check(schema); err != nil {
			return nil, err
		}
		schema.PartitionKeys = []string{p.Column}
	}
	for _, option := range slices.Sorted(maps.Keys(schema.Options)) {
		if strings.HasPrefix(fold(option), "changelog.") && option != RetentionOption {
			return nil, suggest.Unknown("option", option, []string{RetentionOption})
		}
	}
	_, err := retentionOf(schema)
	return schema, err
}

// CheckDefault reports a default that is not a value of its column's type.
func CheckDefault(c catalog.Column) error {
	if c.Default == nil {
		return nil
	}
	if err := text.ParseDefault(abi.NewVector(c.Type, 1), *c.Default); err != nil {
		return fmt.Errorf("the default of column %q: %w", c.Name, err)
	}
	return nil
}

var (
	retentionPart  = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) *([a-z]+) *`)
	retentionUnits = map[time.Duration][]string{
		time.Millisecond:   {"ms"},
		time.Second:        {"s", "sec", "second", "seconds"},
		time.Minute:        {"m", "min", "minute", "minutes"},
		time.Hour:          {"h", "hour", "hours"},
		24 * time.Hour:     {"d", "day", "days"},
		7 * 24 * time.Hour: {"w", "week", "weeks"},
	}
)

// retentionOf returns how long a table's log is kept, or 0 for ever.
func retentionOf(schema *catalog.Table) (time.Duration, error) {
	const longest = 200 * 365 * 24 * time.Hour
	given, ok := schema.Options[RetentionOption]
	rest := strings.TrimSpace(strings.ToLower(given))
	if !ok || rest == "forever" {
		return 0, nil
	}
	var total float64
	for known := true; known && rest != ""; {
		part := retentionPart.FindStringSubmatch(rest)
		known = false
		for unit, names := range retentionUnits {
			if part != nil && slices.Contains(names, part[2]) {
				n, _ := strconv.ParseFloat(part[1], 64) // too many digits give +Inf, which is capped
				total, rest, known = total+n*float64(unit), rest[len(part[0]):], true
			}
		}
	}
	if rest != "" || total < 1 {
		return 0, fmt.Errorf("the retention %q is not a length of time such as 7d or 12h, or the word forever", given)
	}
	return time.Duration(min(total, float64(longest))), nil
}
