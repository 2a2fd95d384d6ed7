package localfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/text/encoding"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

var errUpsertKey = errors.New("an upsert changelog needs a primary key; give --key, or set primary_keys")

type source struct {
	setup      *pipeline.Setup
	files      []*file
	encoding   encoding.Encoding
	values     format.Values
	inferBytes int64
	// mode is what the options say, or "".
	mode abi.Mode
	// wholeLines is set for text without a schema, which is one column.
	wholeLines bool

	declared *catalog.Table
	// target is the stored table that the rows go to as they are, or nil. strict is set if it is the declared one.
	target *catalog.Table
	strict bool
	shape  *format.Shape // nil with a declared table
	// whole is the table as the files have it, before the kind column goes and read_columns applies.
	whole  *catalog.Table
	stream changelog.Stream
	// changes is set for a CDC format, and then stands for shape, whole and stream.
	changes *cdc.Reader
	// progress is nil in a job that keeps no position.
	progress *progress
	// upserted is set if every sink replaces a row that it is given twice.
	upserted bool

	// header has the names in the first file that has any.
	header []string

	warnings sync.Mutex
	warned   map[string]bool
}

func openSource(ctx context.Context, setup *pipeline.Setup) (pipeline.Source, error) {
	s := &source{setup: setup, warned: map[string]bool{}}
	name, err := s.configure()
	switch {
	case err != nil:
	case formatOption(setup.Options).isCDC():
		err = s.surveyChanges(ctx, name)
	default:
		if err = s.survey(ctx); err == nil {
			err = s.settle(name)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// configure reads the options, and returns the name of the table.
func (s *source) configure() (name string, err error) {
	o := s.setup.Options
	given := formatOption(o)
	if given != "" {
		if err := given.check(false); err != nil {
			return "", err
		}
	}
	if o.Int("skip_header_row_number") < 0 {
		return "", errors.New(`option "skip_header_row_number" cannot be negative`)
	}
	if _, err := given.delimiter(o); err != nil {
		return "", err
	}
	s.mode = abi.Mode(o.String("changelog"))
	if point := o.String("decimal_separator"); point != "" {
		s.values.Point = point[0]
	}
	if s.encoding, err = format.Encoding(o.String("encoding")); err != nil {
		return "", err
	}
	if s.values.Patterns, err = patterns(o); err != nil {
		return "", err
	}
	if s.inferBytes, err = parseInferBytes(o.String("infer_bytes")); err != nil {
		return "", err
	}
	if s.files, name, err = findFiles(s.setup); err != nil {
		return "", err
	}
	if err := s.checkStdout(); err != nil {
		return "", err
	}
	into, err := s.readTarget()
	if err != nil {
		return "", err
	}
	schema := o.Get("schema")
	if name = cmp.Or(into, name, "default"); schema == nil && s.target != nil && !given.isCDC() {
		s.declared, s.strict = s.target.Clone(), true
		s.declared.ID = s.setup.TableID(name)
		return name, nil
	}
	if s.wholeLines = schema == nil && given == textFormat && o.Get("header") == nil; s.wholeLines {
		schema = "content STRING"
	}
	if schema == nil {
		s.shape = new(format.Shape)
	} else {
		s.declared, err = s.setup.Schema(schema, name)
	}
	return name, err
}

var targetOptions = []abi.Option{
	{Name: "table", Type: abi.StringOption, Required: true},
	{Name: "direct", Type: abi.BoolOption},
	{Name: "definition", Type: abi.StringOption},
}

// readTarget returns the name of the table that the rows are loaded into, or "".
// Every file of such a job has that name, so that they share what is kept per key.
func (s *source) readTarget() (name string, err error) {
	value := s.setup.Options.Get("target")
	if value == nil {
		return "", nil
	}
	o, err := s.setup.Check(targetOptions, value)
	if definition := o.String("definition"); err == nil && definition != "" {
		s.target, err = config.DecodeTable(definition)
	}
	if err != nil {
		return "", fmt.Errorf(`option "target": %w`, err)
	}
	return o.String("table"), nil
}

// warnOnce reports the first warning with each key. It is called from many goroutines.
func (s *source) warnOnce(key string, err error) {
	s.warnings.Lock()
	defer s.warnings.Unlock()
	if !s.warned[key] {
		s.warned[key] = true
		s.setup.Warn(err)
	}
}

// settle works out the stream from what the survey found.
func (s *source) settle(name string) (err error) {
	if s.whole = s.declared; s.whole == nil {
		if s.whole, err = s.infer(); err != nil {
			return err
		}
		s.whole.ID = s.setup.TableID(name)
	}
	t, mode := s.whole.Clone(), cmp.Or(s.mode, abi.Append)
	for _, f := range s.files {
		for _, key := range f.partition.Keys() {
			if t.Index(key) < 0 {
				t.Columns = append(t.Columns, catalog.Column{Name: key, Type: catalog.TypeOf(catalog.String)})
			}
		}
		if f.shown[changelog.KindColumn] || s.whole.Index(changelog.KindColumn) >= 0 {
			mode = cmp.Or(s.mode, abi.Retract)
		}
	}
	if keys := s.setup.Options.List("primary_keys"); len(keys) > 0 {
		t.SetPrimaryKey(catalog.Key{Columns: keys})
	} else if mode != abi.Append && s.target != nil && len(t.PrimaryKey.Columns) == 0 && len(without(s.target.PrimaryKey.Columns, t.Names()...)) == 0 {
		t.SetPrimaryKey(s.target.PrimaryKey)
	}
	if err := t.Validate(); err != nil {
		return err
	}
	names := t.Names()
	if chosen := s.setup.Options.List("read_columns"); len(chosen) > 0 {
		names = chosen
	}
	if mode != abi.Append {
		names = without(names, changelog.KindColumn)
	}
	if t, _, err = choose(t, names); err != nil {
		return err
	}
	if mode == abi.Upsert && len(t.PrimaryKey.Columns) == 0 {
		return errUpsertKey
	}
	s.stream = changelog.Stream{Table: t, Mode: mode}
	for _, f := range s.files {
		if _, err := s.newLayout(f); err != nil {
			return f.wrap(err)
		}
	}
	return nil
}

// stored returns the columns of t that are read from the file's content, with its kinds if it has them.
func (f *file) stored(t *catalog.Table, mode abi.Mode) *catalog.Table {
	kinds := f.shown[changelog.KindColumn] && mode != abi.Append
	out := &catalog.Table{ID: t.ID}
	if kinds && t.Index(changelog.KindColumn) < 0 {
		out.Columns = append(out.Columns, format.KindColumn())
	}
	for _, c := range t.Columns {
		shown, doubtful := f.shown[c.Name]
		switch isKind := c.Name == changelog.KindColumn; {
		case isKind && kinds:
			out.Columns = append(out.Columns, format.KindColumn())
		case shown || !doubtful || isKind && mode == abi.Append:
			out.Columns = append(out.Columns, c)
		}
	}
	return out
}

// layout is how one file's rows become the stream's.
type layout struct {
	stored *catalog.Table
	kinds  bool
	// from has the stored column for each of the stream's, or -1 if it is constant.
	from      []int
	constants []*abi.Vector
	origin    string
}

func (s *source) newLayout(f *file) (*layout, error) {
	l := &layout{stored: f.stored(s.whole, s.mode), origin: f.name}
	l.kinds = s.stream.Mode != abi.Append && f.shown[changelog.KindColumn]
	if f.table != nil { // Parquet reads only the columns that it has, and that are wanted
		has, wanted := indexOf(f.table.Columns), indexOf(s.stream.Table.Columns)
		l.stored.Columns = slices.DeleteFunc(l.stored.Columns, func(c catalog.Column) bool {
			_, present := has[c.Name]
			_, needed := wanted[c.Name]
			return !present || !needed && c.Name != changelog.KindColumn
		})
	}
	index := indexOf(l.stored.Columns)
	for _, c := range s.stream.Table.Columns {
		i, stored := index[c.Name]
		var constant *abi.Vector
		if !stored {
			i, constant = -1, abi.NewVector(c.Type, 1)
			if err := text.ParseTree(constant, f.partition.Get(c.Name)); err != nil {
				return nil, fmt.Errorf("the folder for column %q: %w", c.Name, err)
			}
		}
		l.from, l.constants = append(l.from, i), append(l.constants, constant)
	}
	return l, nil
}

func (l *layout) finish(part changelog.Part) []changelog.Part {
	if part.Origin = l.origin; l.kinds {
		format.ReadKinds(&part, l.stored)
	}
	b, stored := part.Batch, part.Batch.Columns
	b.Columns = make([]*abi.Vector, len(l.from))
	for i, from := range l.from {
		if from >= 0 {
			b.Columns[i] = stored[from]
		} else {
			b.Columns[i] = l.constants[i].Take(make([]int32, b.Len))
		}
	}
	return []changelog.Part{part}
}

func (s *source) Streams() []changelog.Stream {
	if s.changes != nil {
		return s.changes.Streams()
	}
	return []changelog.Stream{s.stream}
}

func (s *source) Close() (err error) {
	for _, f := range s.files {
		if f.close(); f.spooled != nil {
			err = cmp.Or(err, f.spooled.Close())
			f.spooled = nil
		}
	}
	return err
}
