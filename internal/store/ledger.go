package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/internal/executor"
)

// claimWait outlasts the moment for which IsClaimed holds a job's lock.
const claimWait = 200 * time.Millisecond

// Ledger keeps jobs' positions and state in a home. It is an executor.Ledger.
type Ledger struct{ Home *Home }

// jobDir holds a job's lock and its state files.
func (l Ledger) jobDir(job string) string {
	return filepath.Join(l.Home.Dir, "jobs", fmt.Sprintf("%.16x", sha256.Sum256([]byte(job))))
}

// Claim locks a job until release is called or this process ends.
func (l Ledger) Claim(ctx context.Context, job string) (release func(), err error) {
	if _, err := l.Home.Open(ctx); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(l.jobDir(job), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	lock := flock.New(filepath.Join(l.jobDir(job), "lock"))
	if _, err := lock.TryLockContext(ctx, claimWait/10); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the job %q is running already; stop it first, or give this one another env.job.name", job)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil // the lock goes with the process in any case
}

// Identify returns a random name for a claimed job, which is made on first use and kept beside its lock.
func (l Ledger) Identify(job string) (string, error) {
	path := filepath.Join(l.jobDir(job), "identity")
	saved, err := os.ReadFile(path)
	if len(saved) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return string(saved), err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return "", err
	}
	identity := rand.Text()
	_, err = f.WriteString(identity)
	return identity, errors.Join(err, f.Close())
}

// IsClaimed reports whether some process is running the job.
func (l Ledger) IsClaimed(job string) bool {
	lock := flock.New(filepath.Join(l.jobDir(job), "lock"))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

func (l Ledger) query(ctx context.Context, where string, args ...any) ([]executor.JobRecord, error) {
	s, err := l.Home.Existing(ctx)
	if s == nil {
		return nil, err
	}
	return queryAll(ctx, s.db, func(rows *sql.Rows) (r executor.JobRecord, err error) {
		err = rows.Scan(&r.Job, &r.Generation, &r.Checkpoint)
		return r, err
	}, "SELECT name, generation, checkpoint FROM jobs WHERE "+where+" ORDER BY name", args...)
}

// List returns the jobs that have a checkpoint.
func (l Ledger) List(ctx context.Context) ([]executor.JobRecord, error) {
	return l.query(ctx, "checkpoint IS NOT NULL")
}

// Load returns a job's record.
func (l Ledger) Load(ctx context.Context, job string) (executor.JobRecord, error) {
	records, err := l.query(ctx, "name = ?", job)
	if len(records) == 0 {
		return executor.JobRecord{}, err
	}
	return records[0], err
}

// Save replaces a job's record.
func (l Ledger) Save(ctx context.Context, r executor.JobRecord) error {
	return l.Home.Change(ctx, func(tx *Tx) error {
		return tx.exec(ctx, "INSERT OR REPLACE INTO jobs VALUES (?, ?, nullif(?, x''))", r.Job, r.Generation, r.Checkpoint)
	})
}

// Reset voids a job's checkpoints, those in other databases too, and removes its state.
func (l Ledger) Reset(ctx context.Context, job string) error {
	release, err := l.Claim(ctx, job)
	if err != nil {
		return err
	}
	defer release()
	record, err := l.Load(ctx, job)
	if err != nil {
		return err
	}
	if err := l.Save(ctx, executor.JobRecord{Job: job, Generation: record.Generation + 1}); err != nil {
		return err
	}
	removeStates(l.jobDir(job), "")
	return nil
}

// OpenState opens a job's state, or with no job a temporary one.
func (l Ledger) OpenState(_ context.Context, job, lineage string, version int64) (executor.State, error) {
	if job == "" {
		return newState(""), nil
	}
	s := newState(filepath.Join(l.jobDir(job), fmt.Sprintf("%s%.8x", statePrefix, sha256.Sum256([]byte(lineage)))))
	if err := s.openAt(version); err != nil {
		return nil, errors.Join(fmt.Errorf("the state of job %q: %w", job, explainDisk(err)), s.Close())
	}
	return s, nil
}
