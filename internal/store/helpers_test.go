package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v; want one with %q", err, part)
	}
}

func same(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// fixture is a store with shorthands that fail the test. A row is its values
// with commas between, "-" for NULL; a change has its kind and a space first.
type fixture struct {
	*Store
	t *testing.T
}

func openFixture(t *testing.T, dir string) fixture {
	home := &Home{Dir: dir}
	s, err := home.Open(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, home.Close()) })
	return fixture{s, t}
}

func schemaOf(t *testing.T, columns string) *catalog.Table {
	t.Helper()
	schema, err := catalog.Aliases(nil).ParseSchema(columns)
	check(t, err)
	return schema
}

func (f fixture) try(name string, change func(*Draft, *Table) error) error {
	d, err := f.Begin(f.t.Context())
	if err != nil {
		return err
	}
	defer d.Close()
	d.Warn = func(err error) { f.t.Error(err) }
	table, err := d.View.Table(f.t.Context(), name)
	if err != nil {
		return err
	}
	if err := change(d, table); err != nil {
		return err
	}
	return d.Commit(f.t.Context())
}

func (f fixture) begin(name string) (*Draft, *Table) {
	d, err := f.Begin(f.t.Context())
	check(f.t, err)
	f.t.Cleanup(func() { d.Close() })
	d.Warn = func(err error) { f.t.Error(err) }
	table, err := d.View.Table(f.t.Context(), name)
	check(f.t, err)
	return d, table
}

func (f fixture) drop(name string) {
	check(f.t, f.Change(f.t.Context(), func(tx *Tx) error {
		tx.Warn = func(err error) { f.t.Error(err) }
		table, err := tx.Table(f.t.Context(), name)
		check(f.t, err)
		return tx.Drop(f.t.Context(), table)
	}))
}

func (f fixture) tryCreate(name, columns string, p *Partition, retention string) error {
	return f.Change(f.t.Context(), func(tx *Tx) error {
		schema := schemaOf(f.t, columns)
		if retention != "" {
			schema.Options = map[string]string{RetentionOption: retention}
		}
		_, err := tx.Create(f.t.Context(), name, schema, p)
		return err
	})
}

func (f fixture) create(name, columns string, p *Partition) {
	f.t.Helper()
	check(f.t, f.tryCreate(name, columns, p, ""))
}

func batchOf(t *testing.T, schema *catalog.Table, changes ...string) *changelog.Batch {
	b := changelog.NewBatch(schema, 0)
	for _, change := range changes {
		kind, _ := abi.ParseRowKind(change[:2])
		for i, value := range strings.Split(change[3:], ",") {
			if value == "-" {
				b.Columns[i].AppendNull()
			} else {
				check(t, text.Parse(b.Columns[i], value))
			}
		}
		b.EndRow(kind)
	}
	return b
}

func (f fixture) tryApply(name string, changes ...string) error {
	return f.try(name, func(d *Draft, table *Table) error {
		_, err := d.Apply(f.t.Context(), table, batchOf(f.t, table.Schema, changes...))
		return err
	})
}

func (f fixture) apply(name string, changes ...string) {
	f.t.Helper()
	check(f.t, f.tryApply(name, changes...))
}

func (f fixture) alter(name, columns string, renames map[string]string) error {
	return f.try(name, func(d *Draft, table *Table) error {
		_, err := d.Alter(f.t.Context(), table, catalog.Compare(table.Schema, schemaOf(f.t, columns), renames))
		return err
	})
}

func (f fixture) checkpoint(name string) string {
	f.t.Helper()
	folder, err := f.Checkpoint(f.t.Context(), name)
	check(f.t, err)
	return folder
}

func (f fixture) view(name string) (*View, *Table) {
	f.t.Helper()
	v, err := f.View(f.t.Context())
	check(f.t, err)
	f.t.Cleanup(func() { v.Close() })
	table, err := v.Table(f.t.Context(), name)
	check(f.t, err)
	return v, table
}

func spell(columns []*abi.Vector, row int) string {
	values := make([]string, len(columns))
	for i, v := range columns {
		if values[i] = "-"; !v.IsNull(row) {
			values[i] = string(text.Append(nil, v, row))
		}
	}
	return strings.Join(values, ",")
}

func (f fixture) scan(v *View, table *Table, s Scan) (rows []string) {
	f.t.Helper()
	check(f.t, v.Scan(f.t.Context(), table, s, decoded(func(b *changelog.Batch) error {
		for i := range b.Len {
			rows = append(rows, spell(b.Columns, i))
		}
		return nil
	})))
	return rows
}

func (f fixture) rows(name string) []string {
	f.t.Helper()
	v, table := f.view(name)
	defer v.Close()
	return f.scan(v, table, Scan{BatchRows: 3})
}

// logWithin returns changes that begin with their offsets.
func (f fixture) logWithin(name string, offsets, micros Range) (changes []string) {
	f.t.Helper()
	v, table := f.view(name)
	defer v.Close()
	check(f.t, v.ScanLog(f.t.Context(), table, offsets, micros, 3, decoded(func(b *changelog.Batch) error {
		for i := range b.Len {
			changes = append(changes, fmt.Sprint(b.Columns[LogOffset].Int(i), " ", b.Columns[LogKind].Str(i), " ", spell(b.Columns[LogColumns:], i)))
		}
		return nil
	})))
	return changes
}

func (f fixture) log(name string) []string { return f.logWithin(name, Everything, Everything) }
