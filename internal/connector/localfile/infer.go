package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/csv"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/units"
)

const (
	allBytes = math.MaxInt64
	// sampleRecords is the size of a sampled block. It is fixed, so that the
	// sample, and with it the schema, does not depend on the batch size.
	sampleRecords = 1024
	// sampleWait is how long a pipe may hold back the first rows for the sake of the sample.
	sampleWait = time.Second
)

func parseInferBytes(s string) (int64, error) {
	if strings.EqualFold(s, "all") {
		return allBytes, nil
	}
	if s == "0" { // the first block is sampled all the same
		return 0, nil
	}
	n, err := units.Size(s)
	if err != nil {
		return 0, fmt.Errorf(`option "infer_bytes": %w, or all`, err)
	}
	return n, nil
}

// shares divides the sample among the files: a small file is taken whole, and
// leaves more for the others.
func shares(files []*file, budget int64) map[*file]int64 {
	size := func(f *file) int64 {
		if _, _, codec := splitName(f.name); f.once || codec != "" {
			return allBytes
		}
		return f.size
	}
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *file) int { return cmp.Compare(size(a), size(b)) })
	out := make(map[*file]int64, len(files))
	for i, f := range files {
		out[f] = budget / int64(len(files)-i)
		budget -= min(out[f], size(f))
	}
	return out
}

// eachSampled visits the first blocks of an open file, up to about budget bytes,
// and reports whether that was all of it. visit calls done when it is through with a block.
func (f *file) eachSampled(ctx context.Context, budget int64, visit func(block *format.Block, done func())) (whole bool, err error) {
	wait := ctx
	for first := true; first || f.input.Offset < budget; first = false {
		block, err := f.input.Next(wait, f.reader, sampleRecords)
		if errors.Is(err, io.EOF) || err != nil && wait.Err() != nil && ctx.Err() == nil {
			return errors.Is(err, io.EOF), nil
		} else if err != nil {
			return false, err
		}
		done := block.Release
		if f.once {
			done = func() {}
			f.sample = append(f.sample, block)
		}
		if first && f.input.Live() {
			var cancel context.CancelFunc
			wait, cancel = context.WithTimeout(ctx, sampleWait)
			defer cancel()
		}
		visit(block, done)
	}
	return !f.once && f.read.Load() == f.size && f.input.Offset == f.size, nil
}

// takeSample returns the shape of the first records of an open file, up to about budget bytes.
func (f *file) takeSample(ctx context.Context, budget int64) (*format.Shape, error) {
	shape, reader := &format.Shape{Origin: f.name}, f.reader
	var pending []chan *format.Shape // observed side by side, and merged in order
	merge := func(keep int) {
		for ; len(pending) > keep; pending = pending[1:] {
			shape.Merge(<-pending[0])
		}
	}
	defer merge(0)
	_, err := f.eachSampled(ctx, budget, func(block *format.Block, done func()) {
		merge(runtime.GOMAXPROCS(0))
		result := make(chan *format.Shape, 1)
		pending = append(pending, result)
		go func() {
			seen := reader.Observe(block)
			done()
			result <- seen
		}()
	})
	if len(pending) == 0 { // a header alone still has columns
		shape.Merge(reader.Observe(new(format.Block)))
	}
	return shape, err
}

// survey looks at the start of every file and, without a schema, gathers the sample.
func (s *source) survey(ctx context.Context) error {
	budgets := shares(s.files, s.inferBytes)
	var first *file
	for _, f := range s.files {
		if err := s.open(ctx, f); err != nil {
			return f.wrap(err)
		}
		f.note()
		switch {
		case f.format == "":
		case first == nil:
			first = f
			if err := cmp.Or(s.noticeChanges(f), f.format.refuseOptions(s.setup)); err != nil {
				return f.wrap(err)
			}
		case f.format != first.format && (!f.format.delimited() || !first.format.delimited()):
			return fmt.Errorf("%s is %s, but %s is %s; one source reads one format, so narrow the path or set file_filter_pattern",
				first.name, first.format, f.name, f.format)
		}
		if err := s.learn(ctx, f, budgets[f]); err != nil {
			return f.wrap(err)
		}
		if !f.once {
			f.close()
		}
	}
	return nil
}

// learn adds to the shape from an open file, or checks the file against the declared table.
func (s *source) learn(ctx context.Context, f *file, budget int64) error {
	switch {
	case f.format == "":
	case s.declared != nil:
		t := f.stored(s.declared, s.mode)
		if f.reader != nil {
			_, err := f.reader.Decoder(t, nil)
			return err
		}
		for _, name := range without(t.Names(), f.table.Names()...) {
			if !s.strict {
				return suggest.Unknown("column", name, f.table.Names())
			}
			s.warnOnce("lacks "+name, f.wrap(fmt.Errorf("it lacks %q, which is read as NULL", name)))
		}
		if extra := without(f.table.Names(), t.Names()...); s.strict && len(extra) > 0 {
			return format.ErrNoPlace(extra[0], t)
		}
	case f.reader == nil:
		s.compareHeader(f, f.table.Names())
	default:
		if r, ok := f.reader.(*csv.Reader); ok {
			s.compareHeader(f, r.Adopt(s.shape.Names()))
		}
		shape, err := f.takeSample(ctx, budget)
		if err != nil {
			return err
		}
		for name := range f.shown {
			f.shown[name] = f.shown[name] || shape.Has(name)
		}
		s.shape.Merge(shape)
	}
	return nil
}

// compareHeader warns of the first file whose columns are not those of the files before it.
func (s *source) compareHeader(f *file, names []string) {
	if len(s.header) == 0 || len(names) == 0 {
		s.header = append(s.header, names...)
	} else if differing := append(without(names, s.header...), without(s.header, names...)...); len(differing) > 0 {
		s.warnOnce("headers", f.wrap(fmt.Errorf("its columns differ from the first file's in %s; a column is NULL in the files that lack it", suggest.List(differing))))
	}
}

// infer returns the table that the files themselves hold.
func (s *source) infer() (*catalog.Table, error) {
	t, first := &catalog.Table{}, s.files[0]
	if slices.ContainsFunc(s.files, func(f *file) bool { return f.table != nil }) {
		return s.unite()
	}
	switch n := len(s.shape.Names()); {
	case n > catalog.MaxColumns:
		return nil, first.wrap(fmt.Errorf("the records have more keys than the limit of %d columns; give --schema", catalog.MaxColumns))
	case n == 0 && s.shape.Fault != nil:
		return nil, first.wrap(fmt.Errorf("there is no readable record to infer the columns from; %w", s.shape.Fault))
	case n == 0:
		return nil, first.wrap(errors.New("there is no record with a column to infer the table from; to read it all the same, give --schema"))
	}
	t.Columns = s.shape.Columns(s.setup.Warn)
	if err := t.Validate(); err != nil {
		return nil, first.wrap(fmt.Errorf("%w; give --schema", err))
	}
	return t, nil
}

// unite returns the columns of all the Parquet files, by name. Keys hold only within one file.
func (s *source) unite() (*catalog.Table, error) {
	files := slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return f.table == nil })
	if len(files) == 1 && (s.mode != abi.Append || !files[0].shown[changelog.KindColumn]) {
		return files[0].table.Clone(), nil
	}
	t, index, holders := &catalog.Table{}, map[string]int{}, map[string][]*file{}
	for _, f := range files {
		for _, c := range f.table.Columns {
			i, known := index[c.Name]
			if holders[c.Name] = append(holders[c.Name], f); !known {
				index[c.Name], t.Columns = len(t.Columns), append(t.Columns, c)
			} else if other := t.Columns[i].Type; !other.Equal(c.Type) {
				return nil, fmt.Errorf("column %q is %s in %s, but %s in %s; give --schema", c.Name, other, holders[c.Name][0].name, c.Type, f.name)
			} else if !c.NotNull {
				t.Columns[i].NotNull = false
			}
		}
	}
	for i, c := range t.Columns {
		t.Columns[i].NotNull = c.NotNull && len(holders[c.Name]) == len(files)
	}
	return t, nil
}
