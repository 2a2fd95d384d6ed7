package supervisor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
)

// DeadLetters calls each with the lines of a job's dead-letter file, in order, until it returns false.
func (s *Supervisor) DeadLetters(name string, each func(letter json.RawMessage) bool) error {
	j, err := s.find(name)
	if err != nil {
		return err
	}
	d := j.current()
	parsed, err := d.parse(d.Variables)
	if err != nil {
		return err
	}
	if parsed.Errors.DeadLetter == "" {
		return fault.Newf(ErrConflict, "the job has no env.dead_letter file")
	}
	f, err := os.Open((&pipeline.Setup{Dir: d.Dir}).Path(parsed.Errors.DeadLetter))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	for lines := bufio.NewReader(f); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // a line with no end is still being written
			return nil
		}
		if err != nil || json.Valid(line) && !each(line[:len(line)-1]) {
			return err
		}
	}
}

// Replay takes a job's dead letters through the versions that it has pinned, so
// Swap comes first after a fix. A running job pauses at a commit meanwhile.
func (s *Supervisor) Replay(ctx context.Context, name string) (summary *pipeline.Summary, err error) {
	_, err = s.change(ctx, name, func(j *job) error {
		d := j.current()
		plan, err := s.plan(ctx, d)
		if err == nil {
			err = errors.Join(plan.CheckReplay(), plan.Close())
		}
		if err != nil {
			return fault.Mark(err, ErrConflict)
		}
		j.halt()
		summary, err = j.replay(ctx)
		if d = j.current(); d.State == Running {
			err = errors.Join(err, j.start(ctx, d))
		}
		return err
	})
	return summary, err
}

func (j *job) replay(ctx context.Context) (*pipeline.Summary, error) {
	d := j.current()
	parsed, err := d.parse(d.Variables)
	if err != nil {
		return nil, err
	}
	plan, err := j.runner().Plan(ctx, parsed)
	if err != nil {
		return nil, err
	}
	summary, err := plan.Replay(ctx)
	return summary, errors.Join(err, plan.Close())
}
