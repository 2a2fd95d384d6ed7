package executor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// maxWarnings is how many skipped rows are reported one by one.
const maxWarnings = 5

func skips(p pipeline.ErrorPolicy) bool { return p.Skip || p.DeadLetter != "" }

// errorLog applies a job's error policy to failed rows, in order.
type errorLog struct {
	policy pipeline.ErrorPolicy
	warn   func(error)
	file   *os.File
	out    *bufio.Writer
	box    letterbox
	// commit numbers the commit that the letters now written will belong to, in a job that resumes.
	commit   int64
	unsynced bool
}

// letter is one line of a dead-letter file.
type letter struct {
	// Row is the input of the stage that failed or, as a string, a record that could not be read.
	Row any `json:"row"`
	// Bytes has a record that is not UTF-8, and so cannot be whole in Row.
	Bytes    []byte         `json:"row_base64,omitempty"`
	Kind     string         `json:"kind,omitempty"`
	Table    string         `json:"table"`
	Position map[string]any `json:"position"`
	Stage    string         `json:"stage"`
	// Sink is set if the stage is a sink, whose label a source may share.
	Sink   bool   `json:"sink,omitempty"`
	Reason string `json:"reason"`
	Module string `json:"module_sha256,omitempty"`
	Commit int64  `json:"commit,omitempty"`
}

func (p *Plan) deadLetter() string {
	return (&pipeline.Setup{Dir: p.dir()}).Path(p.job.Errors.DeadLetter)
}

func openErrorLog(p *Plan) (*errorLog, error) {
	l := &errorLog{policy: p.job.Errors, warn: p.config.Warn, box: p.letterbox}
	if l.policy.DeadLetter == "" {
		return l, nil
	}
	if p.resumable {
		l.commit = p.furthest.Serial + 1
	}
	// A load of its own does not inherit the letters of the one before.
	keep := p.Resumed() && (!p.job.Additive || p.from.DeadLetter == absolute(p.deadLetter()))
	if keep {
		if err := dropUncommitted(p.deadLetter(), p.from.Serial); err != nil {
			return nil, fmt.Errorf("dead-letter file: %w", err)
		}
	}
	var err error
	if l.file, err = openPrivate(p.deadLetter(), keep); err != nil {
		return nil, fmt.Errorf("dead-letter file: %w", err)
	}
	l.out = bufio.NewWriter(l.file)
	return l, nil
}

// dropUncommitted cuts off the letters after a commit, since a resumed job meets those rows again.
func dropUncommitted(path string, commit int64) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // opening it says what is wrong, if anything
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	for lines, kept := bufio.NewReader(f), int64(0); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var l struct{ Commit int64 }
		if parseErr := json.Unmarshal(line, &l); l.Commit > commit || err != nil && parseErr != nil {
			return f.Truncate(kept)
		} else if err != nil {
			_, err = f.WriteString("\n") // an editor left the last line open
			return err
		}
		kept += int64(len(line))
	}
}

// openPrivate opens a file that only its owner can read, since it holds rows
// that were never masked, empty unless keep is set.
func openPrivate(path string, keep bool) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !keep {
		flags |= os.O_TRUNC
	}
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		if err := f.Chmod(0o600); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

// record counts a failed row, and returns an error if it ends the job.
func (l *errorLog) record(ctx context.Context, f failure, s *pipeline.Summary) error {
	s.RowsFailed++
	s.Stages[f.stage.index].RowsFailed++
	if !skips(l.policy) && !f.stage.skipsOwn() {
		return fault.Mark(f.error(), pipeline.ErrRow)
	}
	if f.Deletes {
		s.UpdatesDeleted++
	}
	if l.box != nil {
		if err := l.post(ctx, f); err != nil {
			return fmt.Errorf("dead-letter topic: %w; the letter was for %w", err, f.error())
		}
	}
	switch {
	case l.file != nil:
		if err := l.write(f); err != nil {
			return fmt.Errorf("dead-letter file: %w", err)
		}
	case l.box != nil:
	case s.RowsFailed <= maxWarnings:
		l.warn(fmt.Errorf("skipped %w", f.error()))
	case s.RowsFailed == maxWarnings+1:
		l.warn(errors.New("further skipped rows are only counted; a dead-letter file keeps them all"))
	}
	if limit := l.policy.Max; limit != nil && !limit.Percent && float64(s.RowsFailed) > limit.Value {
		return fmt.Errorf("more rows failed than the maximum of %s errors; the last: %w", limit, f.error())
	}
	return nil
}

// checkShare applies a limit in percent. It is judged on the whole input, so
// that a few bad rows at the start do not end the job.
func (l *errorLog) checkShare(s *pipeline.Summary) error {
	if limit := l.policy.Max; limit != nil && limit.Percent && float64(s.RowsFailed)*100 > limit.Value*float64(s.RowsRead) {
		return fmt.Errorf("%d of %d rows failed, more than the maximum of %s errors", s.RowsFailed, s.RowsRead, limit)
	}
	return nil
}

func (l *errorLog) write(f failure) error {
	entry := letter{Row: f.Record, Table: f.table.ID.String(), Stage: f.stage.Label, Reason: f.Err.Error(), Commit: l.commit,
		Position: map[string]any{cmp.Or(f.origin.unit, "row"): f.Position}}
	entry.Sink = f.stage.Role == pipeline.SinkRole
	if f.origin.name != "" {
		entry.Position["file"] = f.origin.name
	}
	if f.Batch != nil {
		entry.Row, entry.Kind = json.RawMessage(text.AppendRowJSON(nil, f.table, f.Batch.Columns, f.Row)), f.Batch.Kind(f.Row).String()
	} else if !utf8.ValidString(f.Record) {
		entry.Bytes = []byte(f.Record)
	}
	if f.stage.Guest != nil {
		entry.Module = f.stage.Guest.Hash
	}
	l.unsynced = true
	encoder := json.NewEncoder(l.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(entry)
}

func (l *errorLog) post(ctx context.Context, f failure) error {
	row, module := []byte(f.Record), ""
	if f.Batch != nil {
		row = text.AppendRowJSON(nil, f.table, f.Batch.Columns, f.Row)
	}
	if f.stage.Guest != nil {
		module = f.stage.Guest.Hash
	}
	return l.box.WriteLetter(ctx, f.origin.name, f.Position, fmt.Sprintf("%s %s", f.stage.Role, f.stage.Label), module, f.Err.Error(), row)
}

func (l *errorLog) flush() error {
	if l.file == nil {
		return nil
	}
	if err := l.out.Flush(); err != nil {
		return fmt.Errorf("dead-letter file: %w", err)
	}
	return nil
}

// sync puts the letters on the disk before the rows around them are committed.
func (l *errorLog) sync(ctx context.Context) error {
	if l.box != nil {
		if err := l.box.SyncLetters(ctx); err != nil {
			return fmt.Errorf("dead-letter topic: %w", err)
		}
	}
	if err := l.flush(); err != nil || !l.unsynced {
		return err
	}
	if info, err := l.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	l.unsynced = false
	return l.file.Sync()
}

// close keeps the dead letters also when the job has failed: they say why.
func (l *errorLog) close() error {
	if l.file == nil {
		return nil
	}
	return errors.Join(l.flush(), l.file.Close())
}
