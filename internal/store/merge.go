package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// merge applies one batch to a keyed table: it reads the stored row of each key,
// plays the changes on those in memory, and writes what differs in the end.
type merge struct {
	*writer
	*Changes
	Rules
	partitionOf func([]*abi.Vector, int) int64
	// stored and now have each key's encoded row before the batch and so far, or nil.
	stored, now [][]byte
	scratch     *changelog.Batch
	changed     int64
}

func (m *merge) run(ctx context.Context) error {
	if err := m.load(ctx); err != nil {
		return err
	}
	for i := 0; i < m.batch.Len; i++ {
		var err error
		switch kind := m.batch.Kind(i); {
		case kind.Adds():
			err = m.put(i, false)
		case kind == abi.UpdateBefore && i+1 < m.batch.Len && m.batch.Kind(i+1) == abi.UpdateAfter && m.slots[i] == m.slots[i+1]:
			if err = m.checkOld(i); err == nil {
				i++
				err = m.put(i, m.CheckOld)
			}
		default:
			err = m.remove(i)
		}
		if err != nil {
			return err
		}
		if err := m.flushIfFull(); err != nil {
			return err
		}
	}
	return m.store()
}

// load reads the stored rows, in the table's present columns.
func (m *merge) load(ctx context.Context) error {
	tree, err := m.openTree(ctx)
	if err != nil {
		return err
	}
	runs, err := lookup(tree, m.keys)
	if err != nil {
		return err
	}
	m.stored = make([][]byte, len(m.keys))
	var old []run
	var slots []int
	for slot, r := range runs {
		if m.stored[slot] = r.data; r.rows > 0 && r.version != m.Version {
			old, slots = append(old, r), append(slots, slot)
		}
	}
	if old != nil {
		b, err := m.table.decode(old...)
		if err != nil {
			return err
		}
		for i, slot := range slots {
			m.stored[slot] = rowcodec.Encode(nil, b, i)
		}
	}
	m.now = slices.Clone(m.stored)
	return nil
}

// open decodes a row into scratch.
func (m *merge) open(row []byte) error {
	m.scratch.Len = 0
	m.scratch.DiscardRow()
	_, err := rowcodec.Decode(m.scratch, abi.Insert, row)
	return err
}

// overlay returns row i with the kept columns of old.
func (m *merge) overlay(i int, old []byte) (row []byte, err error) {
	if len(m.Kept) == 0 {
		return m.rows[i], nil
	}
	if err := m.open(old); err != nil {
		return nil, err
	}
	for c, v := range m.batch.Columns {
		if slices.Contains(m.Kept, c) {
			row = m.scratch.Columns[c].AppendKey(row, 0)
		} else {
			row = v.AppendKey(row, i)
		}
	}
	return row, nil
}

func (m *merge) collision(i int, what string) error {
	return rowError{m.batch, i, fmt.Errorf("(%s) is the key of table %q, but is not unique in its input: %s; "+
		"choose a key that is unique or, if the table holds rows of another load, refill it with --rebuild",
		strings.Join(m.table.Schema.PrimaryKey.Columns, ", "), m.table.Name, what)}
}

func (m *merge) checkOld(i int) error {
	old := m.now[m.slots[i]]
	if !m.CheckOld || old == nil {
		return nil
	}
	row, err := m.overlay(i, old)
	if err == nil && !bytes.Equal(row, old) {
		err = m.collision(i, fmt.Sprintf("this %s is not the row that is stored under its key", m.batch.Kind(i)))
	}
	return err
}

// logOld logs a stored row as it leaves, and returns its partition.
func (m *merge) logOld(kind abi.RowKind, old []byte) (partition int64, err error) {
	if m.table.Partition != nil {
		if err := m.open(old); err != nil {
			return 0, err
		}
		partition = m.partitionOf(m.scratch.Columns, 0)
	}
	m.log(kind, old, partition)
	return partition, nil
}

func (m *merge) remove(i int) error {
	old := m.now[m.slots[i]]
	if err := m.checkOld(i); err != nil || old == nil {
		return err
	}
	m.now[m.slots[i]] = nil
	m.changed++
	_, err := m.logOld(abi.Delete, old)
	return err
}

// put upserts row i. matched says that the stored row is known to be its earlier self.
func (m *merge) put(i int, matched bool) (err error) {
	old, row := m.now[m.slots[i]], m.rows[i]
	kind, partition := abi.Insert, m.partitionOf(m.batch.Columns, i)
	if old != nil {
		if row, err = m.overlay(i, old); err != nil || bytes.Equal(row, old) {
			return err
		}
		if m.Identity != nil && !matched {
			if err := m.open(old); err != nil {
				return err
			}
			if slices.ContainsFunc(m.Identity, func(c int) bool { return !m.batch.Columns[c].Same(i, m.scratch.Columns[c], 0) }) {
				return m.collision(i, "another row has this row's key")
			}
		}
		was, err := m.logOld(abi.UpdateBefore, old)
		if err != nil {
			return err
		}
		if kind = abi.UpdateAfter; m.table.Partition != nil && slices.Contains(m.Kept, m.table.Schema.Index(m.table.Partition.Column)) {
			partition = was
		}
	}
	m.log(kind, row, partition)
	m.now[m.slots[i]] = row
	m.changed++
	return nil
}

func (m *merge) store() (err error) {
	var value []byte
	for slot := 0; slot < len(m.keys) && err == nil; slot++ {
		switch row := m.now[slot]; {
		case bytes.Equal(row, m.stored[slot]):
		case row == nil:
			err = m.tree.Put(m.keys[slot], nil)
		default:
			value = append(binary.AppendUvarint(value[:0], uint64(m.Version)), row...)
			err = m.tree.Put(m.keys[slot], value)
		}
	}
	return err
}
