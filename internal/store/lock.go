package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

const (
	lockPoll = 2 * time.Millisecond
	// writeWait is how long a writer waits for its turn.
	writeWait = 10 * time.Minute
)

func (s *Store) newLock(name string) (*flock.Flock, error) {
	dir := filepath.Join(s.dir, "locks")
	return flock.New(filepath.Join(dir, name)), os.MkdirAll(dir, 0o700)
}

// lock waits for a lock, which ends with the process at the latest.
func (s *Store) lock(ctx context.Context, name string) (*flock.Flock, error) {
	lock, err := s.newLock(name)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	return lock, err
}

// lockFairly waits for a lock that writers take in turns. A plain lock would starve
// a waiter, since a busy job takes it again as soon as it commits. So the writer
// that is next holds a turnstile, which the last one must pass to come back.
func (s *Store) lockFairly(ctx context.Context, name string) (*flock.Flock, error) {
	waiting, cancel := context.WithTimeout(ctx, writeWait)
	defer cancel()
	var lock *flock.Flock
	turnstile, err := s.lock(waiting, name+"-next")
	if err == nil {
		defer turnstile.Close()
		lock, err = s.lock(waiting, name)
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("another process has been committing to the store in %s for %s; resume or end it, and try again", s.dir, writeWait)
	}
	return lock, err
}

var errDisk = errors.New("the disk is full or failing")

// explainDisk says what to do about an error that comes from the disk.
func explainDisk(err error) error {
	fromDisk := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		code := e.Code() & 0xff
		fromDisk = code == sqlitelib.SQLITE_FULL || code == sqlitelib.SQLITE_IOERR
	}
	if !fromDisk || errors.Is(err, errDisk) {
		return err
	}
	return fmt.Errorf("%w (%w); what was committed is intact, so free some space and run again", errDisk, err)
}

// explain is explainDisk, with the place.
func (s *Store) explain(err error) error {
	if explained := explainDisk(err); errors.Is(explained, errDisk) && !errors.Is(err, errDisk) {
		return fmt.Errorf("the store in %s: %w", s.dir, explained)
	}
	return err
}
