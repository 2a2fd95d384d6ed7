package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format/parquet"
)

// file is one Parquet file of a table. It is never changed, and its path is never used again.
type file struct {
	partition int64
	// path is within the table's folder, with slashes.
	path       string
	rows, size int64
	sum        sql.NullInt64
}

// matches reports whether some bytes are those that were written as the file.
func (f file) matches(content io.ReaderAt) bool {
	if !f.sum.Valid {
		return true
	}
	sum := crc32.New(castagnoli)
	_, err := io.Copy(sum, io.NewSectionReader(content, 0, f.size))
	return err == nil && int64(sum.Sum32()) == f.sum.Int64
}

func (f file) isIntact(folder string) bool {
	handle, err := os.Open(f.in(folder))
	if err != nil {
		return false
	}
	defer handle.Close()
	return f.matches(handle)
}

// folder returns where a table's Parquet files are.
func (s *Store) folder(table string) string {
	return filepath.Join(s.dir, "tables", plainName(fold(table)))
}

func (f file) in(folder string) string { return filepath.Join(folder, filepath.FromSlash(f.path)) }

// hidden is the path of a file until the database lists it. Other engines pass over such names.
func hidden(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
}

// files lists a table's files by partition, and within one from the oldest.
func (v *View) files(ctx context.Context, t *Table, partitions Range) ([]file, error) {
	return queryAll(ctx, v.tx, func(rows *sql.Rows) (f file, err error) {
		err = rows.Scan(&f.partition, &f.path, &f.rows, &f.size, &f.sum)
		return f, err
	}, "SELECT ordinal, path, row_count, size, sum FROM files WHERE table_id = ? AND ordinal BETWEEN ? AND ? ORDER BY ordinal, path",
		t.id, partitions.Min, partitions.Max)
}

func byPartition(files []file) (groups [][]file) {
	for i, f := range files {
		if i == 0 || files[i-1].partition != f.partition {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

var errLost = errors.New("a Parquet file is missing or damaged")

// readFiles hands over the rows that a tail leaves of one partition's files. It
// opens and verifies them all first, so that after an errLost it has given no row.
func readFiles(ctx context.Context, folder string, files []file, tail *tail, s Scan, emit func(Piece) error) error {
	opened := make([]*parquet.File, len(files))
	for i, f := range files {
		handle, err := os.Open(f.in(folder))
		if err != nil {
			return fmt.Errorf("%w: %w", errLost, err)
		}
		defer handle.Close()
		if !f.matches(handle) {
			return fmt.Errorf("%w: %s", errLost, f.in(folder))
		}
		if opened[i], err = parquet.Open(handle, f.size); err != nil || opened[i].Rows() != f.rows {
			return fmt.Errorf("%w: %s", errLost, f.in(folder))
		}
	}
	schema, want := tail.table.Schema, &catalog.Table{}
	read := func(columns []int) (places []int) {
		for _, c := range columns {
			if want.Index(schema.Columns[c].Name) < 0 {
				want.Columns = append(want.Columns, schema.Columns[c])
			}
			places = append(places, want.Index(schema.Columns[c].Name))
		}
		return places
	}
	var key []int
	columns := read(s.Columns)
	if len(files) > 0 && tail.shrunk[files[0].partition] {
		key = read(schema.KeyIndexes())
	}
	for i, f := range opened {
		explain := func(err error) error {
			return fmt.Errorf("%s: %w; delete the file, and the store will make it again", files[i].in(folder), err)
		}
		var stopped error
		err := f.Read(ctx, want, s.BatchRows, func(decode func() (changelog.Part, error)) error {
			stopped = emit(func() (*changelog.Batch, error) {
				part, err := decode()
				if err == nil && len(part.Rejects) > 0 {
					err = part.Rejects[0].Err
				}
				if err != nil {
					return nil, explain(err)
				}
				b := &changelog.Batch{Len: part.Batch.Len, Columns: part.Batch.Columns}
				if key != nil {
					b = tail.surviving(b, key)
				}
				return b.Project(columns), nil
			})
			return stopped
		})
		if err != nil && stopped == nil && ctx.Err() == nil {
			return explain(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// sweep makes a folder hold just the listed files, and reports whether it has
// them all. Whatever a crash left half done, this finishes or undoes.
//
// Every old file goes before any new one appears, since a row may have moved to another
// partition. So wherever this is cut short, the files that other engines see hold no row twice.
func sweep(folder string, listed []file) (complete bool, err error) {
	keep := map[string]bool{}
	for _, f := range listed {
		keep[f.in(folder)], keep[hidden(f.in(folder))] = true, true
	}
	if err := removeOthers(folder, keep); err != nil {
		return false, err
	}
	complete = true
	for _, f := range listed {
		path := f.in(folder)
		if err := os.Rename(hidden(path), path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		info, err := os.Stat(path)
		complete = complete && err == nil && info.Size() == f.size
	}
	return complete, nil
}

// removeOthers removes the Parquet and temporary files that are not to be kept, and the folders that it empties.
func removeOthers(folder string, keep map[string]bool) error {
	var folders []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			folders = append(folders, path)
		case !keep[path] && (strings.HasSuffix(path, ".parquet") || strings.HasSuffix(path, ".tmp")):
			return os.Remove(path)
		}
		return nil
	})
	for _, dir := range slices.Backward(folders) {
		_ = os.Remove(dir) // only an empty one goes
	}
	return err
}
