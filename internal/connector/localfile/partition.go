package localfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/text"
)

// piece is part of a subfolder's name: some text, then a column's value unless that is -1.
type piece struct {
	text   string
	column int
}

// planColumns settles the partitions, and returns the names of the columns that the files hold.
// A CDC message always has the whole row.
func (t *folder) planColumns(stream changelog.Stream, f fileFormat) ([]string, error) {
	t.partition, t.subfolder = nil, nil
	keys, err := t.planPartitions(stream)
	names := columnsToWrite(t.setup, stream.Table)
	if err != nil || t.setup.Options.Bool("is_partition_field_write_in_file") || f.isCDC() {
		return names, err
	}
	if names = without(names, keys...); len(names) == 0 {
		return nil, errors.New("every column is a partition's; set is_partition_field_write_in_file: true")
	}
	return names, nil
}

// planPartitions returns the names of the partition columns.
func (t *folder) planPartitions(stream changelog.Stream) ([]string, error) {
	o := t.setup.Options
	keys := o.List("partition_by")
	switch on := flag(o, "have_partition", len(keys) > 0 && !t.setup.SeaTunnel); {
	case !on:
		return nil, plugin.Refuse(t.setup, "a folder without have_partition: true and partition_by", "partition_by", "partition_dir_expression")
	case len(keys) == 0:
		return nil, errors.New(`option "have_partition" needs "partition_by"`)
	case stream.Mode != abi.Append:
		return nil, errors.New("a changelog cannot be partitioned, since its order would be lost; put RowKindExtractor before the sink")
	}
	pattern, columns, names := o.String("partition_dir_expression"), map[string]int{}, map[string]string{}
	for i, key := range keys {
		c, err := stream.Table.Find(key)
		if err != nil {
			return nil, fmt.Errorf("partition_by: %w", err)
		}
		t.partition, columns[fmt.Sprint("v", i)], names[fmt.Sprint("k", i)] = append(t.partition, c), c, escapeName(key)
		if o.Get("partition_dir_expression") == nil {
			pattern += fmt.Sprintf("${k%d}=${v%[1]d}/", i)
		}
	}
	at := 0
	for _, m := range plugin.Placeholder.FindAllStringSubmatchIndex(pattern, -1) {
		name := pattern[m[2]:m[3]]
		if c, ok := columns[name]; ok {
			t.subfolder, at = append(t.subfolder, piece{pattern[at:m[0]], c}), m[1]
		} else if key, ok := names[name]; ok {
			t.subfolder, at = append(t.subfolder, piece{pattern[at:m[0]] + key, -1}), m[1]
		}
	}
	t.subfolder = append(t.subfolder, piece{pattern[at:], -1})
	for i, c := range t.partition {
		if !slices.ContainsFunc(t.subfolder, func(p piece) bool { return p.column == c }) && !o.Bool("is_partition_field_write_in_file") {
			return nil, fmt.Errorf("partition_dir_expression has no ${v%d}, so column %q would be lost", i, keys[i])
		}
	}
	return keys, nil
}

// share is the rows of a batch that go to one subfolder.
type share struct {
	subfolder string
	rows      *changelog.Batch
	encoded   encoded
}

func (t *folder) divide(b *changelog.Batch) []share {
	if t.partition == nil {
		return []share{{rows: b}}
	}
	var shares []share
	var rows [][]int32
	var key []byte
	index, byName := map[string]int{}, map[string]int{}
	for i := range b.Len {
		key = b.AppendKey(key[:0], t.partition, i)
		n, ok := index[string(key)]
		if !ok {
			name := t.subfolderOf(b, i)
			if n, ok = byName[name]; !ok {
				n, shares, rows = len(shares), append(shares, share{subfolder: name}), append(rows, nil)
			}
			index[string(key)], byName[name] = n, n
		}
		rows[n] = append(rows[n], int32(i))
	}
	for n := range shares {
		shares[n].rows = b.Take(rows[n])
	}
	return shares
}

func (t *folder) subfolderOf(b *changelog.Batch, row int) (name string) {
	for _, p := range t.subfolder {
		name += p.text
		if p.column < 0 {
			continue
		}
		value := nullPartition
		if v := b.Columns[p.column]; !v.IsNull(row) {
			if value = escapeName(string(text.Append(nil, v, row))); value == nullPartition {
				value = "%5F" + value[1:]
			}
		}
		name += value
	}
	return name
}
