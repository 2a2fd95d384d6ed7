package localfile

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/millrace-project/millrace/internal/units"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	defaultFileRows = 1_000_000
	// The other defaults are for streams.
	defaultFileBytes = 128 << 20
	defaultFileAge   = 30 * time.Second
	// By default, a stream that has had no row for pauseLength ends its files early, at most once in pauseSpacing.
	pauseLength  = time.Second
	pauseSpacing = 5 * time.Second
)

// rolling says when a file in a folder is ended.
type rolling struct {
	fileRows int64
	// fileBytes and fileAge are 0 for no limit.
	fileBytes int64
	fileAge   time.Duration
	// inPauses is set if files are also ended when the rows pause.
	inPauses bool

	// written is set if rows have come since the last commit, and active is the last commit that had some.
	written bool
	active  time.Time
	// rolled is when the files were last ended together.
	rolled time.Time
}

func (r *rolling) planRolling(s *pipeline.Setup) (err error) {
	o := s.Options
	r.fileRows = defaultFileRows
	if s.Endless || s.Streaming {
		r.fileBytes, r.fileAge, r.inPauses = defaultFileBytes, defaultFileAge, true
	}
	if o.Get("batch_size") != nil {
		r.fileRows = o.Int("batch_size")
	}
	if r.fileRows < 1 {
		return errors.New(`option "batch_size" must be at least 1`)
	}
	if o.Get("roll_size") != nil {
		if r.fileBytes, err = units.Size(o.String("roll_size")); err != nil {
			return fmt.Errorf(`option "roll_size": %w`, err)
		}
	}
	if o.Get("roll_interval") != nil {
		r.inPauses = false
		if r.fileAge, err = units.Duration(o.String("roll_interval")); err != nil {
			return fmt.Errorf(`option "roll_interval": %w`, err)
		}
	}
	return nil
}

// rowBytes returns the mean size of some rows, if the size of files matters.
func (r *rolling) rowBytes(e encoded, rows int) int64 {
	if r.fileBytes == 0 || rows == 0 {
		return 0
	}
	var size int
	if e.text != nil {
		size = len(*e.text)
	} else {
		size = e.batch.Size(0, rows)
	}
	return max(int64(math.Round(float64(size)/float64(rows))), 1)
}

// room returns how many more rows of that size make a file full.
func (r *rolling) room(p *part, rowBytes int64) int64 {
	rows := r.fileRows - p.rows
	if rowBytes == 0 {
		return rows
	}
	return min(rows, (r.fileBytes-p.bytes+rowBytes-1)/rowBytes)
}

// deadline is called at a commit. It returns when the files whose first row came at born are to be ended, or the zero time.
func (r *rolling) deadline(born, now time.Time) time.Time {
	if r.written {
		r.written, r.active = false, now
	}
	if r.fileAge == 0 {
		return time.Time{}
	}
	old := born.Add(r.fileAge)
	paused := r.active.Add(pauseLength)
	if spaced := r.rolled.Add(pauseSpacing); spaced.After(paused) {
		paused = spaced
	}
	if r.inPauses && paused.Before(old) {
		return paused
	}
	return old
}

// dueBy has the sink ask for a commit at a time, unless that is zero or it asks for an earlier one.
func (k *sink) dueBy(at time.Time) {
	due := k.due.Load()
	if !at.IsZero() && (due == 0 || at.UnixNano() < due) {
		k.due.Store(at.UnixNano())
	}
}
