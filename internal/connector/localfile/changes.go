package localfile

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
)

// noticeChanges speaks up about a file of CDC messages that is about to be read as plain JSON.
func (s *source) noticeChanges(f *file) error {
	if f.format != jsonFormat || formatOption(s.setup.Options) != "" {
		return nil
	}
	kind := cdc.Detect(f.has)
	if kind == "" {
		return nil
	}
	err := fmt.Errorf("it looks like a change stream, but is read as plain JSON; to read its changes, give --from %s (file_format_type)", kind)
	if s.strict && s.declared.Index("data") < 0 && s.declared.Index("after") < 0 && s.declared.Index("payload") < 0 || s.setup.Options.Get("table_pattern") != nil {
		return err // the job would fail anyway, and less clearly
	}
	s.setup.Warn(f.wrap(err))
	return nil
}

// surveyChanges works out the streams of files in a CDC format.
func (s *source) surveyChanges(ctx context.Context, name string) error {
	given, kind := s.setup.Options, formatOption(s.setup.Options)
	target := given.Map("target")
	o := cdc.Options{Format: cdc.Format(kind), Schema: s.declared, Target: s.target, Key: given.List("primary_keys"),
		Name: s.setup.TableID(name), Append: s.mode == abi.Append, PreferAppend: target != nil && s.mode == "", OneTable: target.Bool("direct"),
		Patterns: s.values.Patterns, Warn: func(err error) { s.warnOnce(err.Error(), err) }}
	if s.mode == abi.Raw {
		return fmt.Errorf("the %s format holds whole changes, so its changelog cannot be raw", kind)
	}
	if s.declared != nil && s.declared.ID == o.Name {
		s.declared.ID = catalog.ID{} // the messages know better
	}
	if err := errors.Join(o.Set(given), kind.refuseOptions(s.setup)); err != nil {
		return err
	}
	survey, budgets, all := cdc.NewSurvey(o), shares(s.files, s.inferBytes), true
	for _, f := range s.files {
		err := s.open(ctx, f)
		if err == nil && f.format != "" {
			var whole bool
			whole, err = f.eachSampled(ctx, budgets[f], func(block *format.Block, done func()) {
				for _, r := range block.Records {
					survey.Add(block.Data[r.Start:r.End])
				}
				done()
			})
			all = all && whole
		}
		if err != nil {
			return f.wrap(err)
		}
		if !f.once {
			f.close()
		}
	}
	var err error
	if s.changes, err = survey.Reader(all); err != nil && len(s.files) == 1 {
		return s.files[0].wrap(err)
	} else if err != nil {
		return err
	}
	for _, stream := range s.changes.Streams() {
		if s.mode == abi.Upsert && len(stream.Table.PrimaryKey.Columns) == 0 {
			return errUpsertKey
		}
	}
	return nil
}

// changeDecoder returns the decoding of a file's next block, and what the reader has learnt once that is done.
func (s *source) changeDecoder(f *file, block *format.Block) (decodeFunc, *cdc.State) {
	run := s.changes.Next()
	return func() ([]changelog.Part, error) {
		defer block.Release()
		records := make([]cdc.Record, len(block.Records))
		for i, r := range block.Records {
			records[i] = cdc.Record{Value: block.Data[r.Start:r.End], Position: r.Line}
		}
		return run.Decode(f.name, "line", records)
	}, &run.State
}
