// Package store is the home folder: one SQLite database in WAL mode, so that
// related changes commit together and other processes can read during a job.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

const (
	databaseFile = "millrace.db"
	// busyTimeout is how long SQLite waits for its own locks. Writers queue before that, in lockFairly.
	busyTimeout = time.Minute
)

// DefaultDir returns the home folder for a user who names none, or "" if there is no such place.
func DefaultDir() string {
	dir := os.Getenv("XDG_DATA_HOME")
	switch home, _ := os.UserHomeDir(); {
	case runtime.GOOS == "windows":
		dir = os.Getenv("LocalAppData")
	case dir != "" || home == "":
	case runtime.GOOS == "darwin":
		dir = filepath.Join(home, "Library", "Application Support")
	default:
		dir = filepath.Join(home, ".local", "share")
	}
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "millrace")
}

// Home opens a store when it is first needed, so that a job that needs none
// leaves none behind. It is safe for concurrent use.
type Home struct {
	Dir string

	mu    sync.Mutex
	store *Store
}

// Open returns the store, and creates it if need be.
func (h *Home) Open(ctx context.Context) (*Store, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.store != nil {
		return h.store, nil
	}
	if h.Dir == "" {
		return nil, errors.New("there is no folder for the store; pass --home DIR")
	}
	s, err := open(ctx, h.Dir)
	if err != nil {
		return nil, fmt.Errorf("the store in %s: %w", h.Dir, err)
	}
	h.store = s
	return s, nil
}

// Existing is Open, but returns nil if there is no store yet.
func (h *Home) Existing(ctx context.Context) (*Store, error) {
	if _, err := os.Stat(filepath.Join(h.Dir, databaseFile)); h.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return h.Open(ctx)
}

// Change is Store.Change, in a store that it creates if need be.
func (h *Home) Change(ctx context.Context, change func(*Tx) error) error {
	s, err := h.Open(ctx)
	if err != nil {
		return err
	}
	return s.Change(ctx, change)
}

// Read is Store.Read, but does nothing if there is no store yet.
func (h *Home) Read(ctx context.Context, read func(*View) error) error {
	s, err := h.Existing(ctx)
	if s == nil {
		return err
	}
	return s.Read(ctx, read)
}

// Close closes the store if it was opened.
func (h *Home) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.store == nil {
		return nil
	}
	db := h.store.db
	h.store = nil
	return db.Close()
}

// Store is an open home folder. It is safe for concurrent use.
type Store struct {
	dir string
	db  *sql.DB
	now func() time.Time
	// turnTime is the constant of that name, but in tests.
	turnTime time.Duration

	segments segmentCache
}

func open(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(FULL)", "foreign_keys(ON)",
		"cache_size(-16384)", "journal_size_limit(67108864)"}}
	db, err := sql.Open("sqlite", fileURL(filepath.Join(dir, databaseFile), settings))
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(4)
	s := &Store{dir: dir, db: db, now: time.Now, turnTime: turnTime}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(explainDisk(err), db.Close())
	}
	return s, nil
}

func fileURL(path string, settings url.Values) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}).String()
}

// migrate brings the database to this build's format.
func (s *Store) migrate(ctx context.Context) error {
	if version, err := s.version(ctx); err != nil || version == FormatVersion {
		return err
	}
	// SQLite does not wait for its turn to change the journal mode.
	lock := flock.New(filepath.Join(s.dir, "migrate.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	version, err := s.version(ctx)
	if err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return s.Change(ctx, func(tx *Tx) error {
		return tx.exec(ctx, fmt.Sprintf("PRAGMA user_version = %d; %s", FormatVersion, strings.Join(migrations[version:], ";")))
	})
}

func (s *Store) version(ctx context.Context) (version int, err error) {
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return 0, err
	}
	if version > FormatVersion || version < 0 {
		return 0, fmt.Errorf("it has format version %d, and this build reads up to %d; use a newer Millrace", version, FormatVersion)
	}
	return version, nil
}
