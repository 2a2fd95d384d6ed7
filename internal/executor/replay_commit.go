package executor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/pipeline"
)

// A replay changes both the sinks and the dead-letter file, and may be killed in between:
//
//  1. The letters that still fail go to a file beside the dead letters, under a new id.
//  2. Each sink commits the rows, with that id in its checkpoint.
//  3. The file takes the place of the dead letters.
//
// A file whose id no sink holds is void. One that all hold lacks only step 3.

// remainderPath returns where a replay keeps the letters that still fail.
func (p *Plan) remainderPath(id string) string {
	path := p.deadLetter()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path + remainderInfix + id
}

const remainderInfix = ".replay-"

// recoverReplay deals with what a killed replay has left. If only some sinks have its rows, it returns its id.
func (p *Plan) recoverReplay() (unfinished string, err error) {
	if p.deadLetter() == "" || !p.resumable {
		return "", nil
	}
	folder, prefix := filepath.Split(p.remainderPath(""))
	files, _ := os.ReadDir(filepath.Clean(folder)) // opening the dead letters says what is wrong, if anything
	for _, file := range files {
		id, ok := strings.CutPrefix(file.Name(), prefix)
		if !ok || len(id) != len(rand.Text()) {
			continue
		}
		switch {
		case p.afresh || !slices.ContainsFunc(p.loaded, func(c checkpoint) bool { return c.Replay == id }):
			err = os.Remove(p.remainderPath(id))
		case slices.ContainsFunc(p.loaded, func(c checkpoint) bool { return c.Replay != id }):
			unfinished = id
		default:
			err = p.adoptRemainder(id)
		}
		if err != nil {
			return "", fmt.Errorf("dead-letter file: %w", err)
		}
	}
	return unfinished, nil
}

// checkNoReplay refuses to run a job while a replay has reached only some of its sinks.
func (p *Plan) checkNoReplay() error {
	unfinished, err := p.recoverReplay()
	if unfinished != "" {
		return errors.New("a replay of the dead letters ended before every sink had its rows; finish it with `millrace job replay`")
	}
	return err
}

func (p *Plan) adoptRemainder(id string) error {
	return os.Rename(p.remainderPath(id), strings.TrimSuffix(p.remainderPath(""), remainderInfix))
}

// commitReplay has the sinks commit a replay's rows. Their positions stay as they are.
func (p *Plan) commitReplay(ctx context.Context, id string) error {
	stamp := func(c checkpoint) []byte {
		c.Serial, c.Replay = c.Serial+1, id
		saved, _ := json.Marshal(c) // it was read from JSON
		return saved
	}
	stored := p.from
	for i, s := range p.sinks() {
		var err error
		if keeper, ok := s.sink.(pipeline.Checkpointer); ok {
			err = keeper.Checkpoint(ctx, stamp(p.loaded[i]))
		} else {
			err = s.sink.Commit(ctx)
		}
		if err != nil {
			return s.named(err)
		}
		if s.sinkPlugin.Saved == nil {
			stored = p.loaded[i]
		}
	}
	if err := p.config.Ledger.Save(ctx, JobRecord{p.job.ID(), stored.Generation, stamp(stored)}); err != nil {
		return err
	}
	return p.adoptRemainder(id)
}
