package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	statePrefix = "state-"
	// maxDirtyBytes is how much is changed in memory before it is written out.
	maxDirtyBytes = 8 << 20
	// entryOverhead is about what a map entry takes beyond its bytes.
	entryOverhead = 80
	rowsPerInsert = 64
	rowsPerScan   = 1024
	filterBits    = 1 << 26
)

// Each job's state is a database of its own, so that it never waits for a table.
// A row has its value, and the one from before the commit that last changed it.
// So the last commit can be undone, if the sinks never made theirs.
const stateSchema = `
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, previous BLOB, epoch INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS versions (epoch INTEGER NOT NULL, current INTEGER NOT NULL, previous INTEGER NOT NULL);
INSERT INTO versions SELECT 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM versions)`

// state is per-key state: in memory while it is small, and then in SQLite.
type state struct {
	ctx context.Context
	// path is "" for a temporary state, which SQLite removes by itself.
	path string

	// dirty has the changes that are not written out, and recent those written out last.
	dirty, recent map[string][]byte
	dirtyBytes    int
	// written is a Bloom filter of the keys written out. It spares a new key its
	// lookup, and is nil if the database held keys before.
	written []uint64
	seed    maphash.Seed

	db          *sql.DB
	conn        *sql.Conn
	get, insert *sql.Stmt
	// epoch is that of the changes since the last commit, whose version this is.
	epoch, version int64
	inTransaction  bool
	settled        bool
}

func newState(ctx context.Context) *state {
	return &state{ctx: ctx, dirty: map[string][]byte{}, seed: maphash.MakeSeed()}
}

func (s *state) exec(query string, args ...any) error {
	_, err := s.conn.ExecContext(s.ctx, query, args...)
	return err
}

func (s *state) open() (err error) {
	name, settings := "", "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
	if s.path != "" {
		name, settings = fileURL(s.path, nil), "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
	}
	if s.db, err = sql.Open("sqlite", name); err != nil {
		return err
	}
	if s.conn, err = s.db.Conn(s.ctx); err != nil {
		return err
	}
	if err := s.exec("PRAGMA page_size = 16384; PRAGMA cache_size = -16384;" + settings + stateSchema); err != nil {
		return err
	}
	if s.get, err = s.conn.PrepareContext(s.ctx, "SELECT value FROM entries WHERE key = ?"); err != nil {
		return err
	}
	s.insert, err = s.conn.PrepareContext(s.ctx, upsertEntries(rowsPerInsert))
	return err
}

// upsertEntries takes a key, a value and the epoch for each row.
func upsertEntries(rows int) string {
	return "INSERT INTO entries (key, value, epoch) VALUES (?, ?, ?)" + strings.Repeat(", (?, ?, ?)", rows-1) +
		" ON CONFLICT DO UPDATE SET previous = iif(epoch = excluded.epoch, previous, value), value = excluded.value, epoch = excluded.epoch"
}

// openAt opens the state as it was committed with a version.
func (s *state) openAt(version int64) error {
	if version == 0 {
		s.written = make([]uint64, filterBits/64)
		for _, suffix := range []string{"-wal", ""} {
			if err := os.Remove(s.path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	if err := s.open(); err != nil {
		return err
	}
	var previous int64
	if err := s.conn.QueryRowContext(s.ctx, "SELECT epoch, current, previous FROM versions").Scan(&s.epoch, &s.version, &previous); err != nil {
		return err
	}
	switch s.epoch++; version {
	case s.version:
		return nil
	case previous:
		s.version = version
		return s.exec(fmt.Sprintf("BEGIN; UPDATE entries SET value = previous WHERE epoch = %d; UPDATE versions SET current = previous; COMMIT", s.epoch-1))
	}
	return errors.New("it is missing, or is not that of the sinks' position; use the same --home as before, " +
		"or refill the target with `run --rebuild`")
}

// filter tests a key's bits, and sets them if asked.
func (s *state) filter(hash uint64, set bool) (mayHold bool) {
	// All three bits lie in one word, so a key costs one cache miss.
	word, bits := &s.written[hash>>18%(filterBits/64)], uint64(1)<<(hash&63)|1<<(hash>>6&63)|1<<(hash>>12&63)
	if mayHold = *word&bits == bits; set {
		*word |= bits
	}
	return mayHold
}

func (s *state) Get(key []byte) (value []byte, err error) {
	if value, ok := s.dirty[string(key)]; ok {
		return value, nil
	}
	if s.conn == nil || s.written != nil && !s.filter(maphash.Bytes(s.seed, key), false) {
		return nil, nil
	}
	if value, ok := s.recent[string(key)]; ok {
		return value, nil
	}
	if err = s.get.QueryRowContext(s.ctx, key).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, s.explain(err)
}

func (s *state) Put(key, value []byte) error {
	s.dirty[string(key)] = slices.Clone(value)
	if s.dirtyBytes += len(key) + len(value) + entryOverhead; s.dirtyBytes < maxDirtyBytes {
		return nil
	}
	return s.explain(s.flush())
}

func (s *state) flush() error {
	if s.conn == nil {
		s.written = make([]uint64, filterBits/64)
		if err := s.open(); err != nil {
			return err
		}
	}
	if !s.inTransaction {
		if err := s.exec("BEGIN"); err != nil {
			return err
		}
		s.inTransaction = true
	}
	args := make([]any, 0, 3*rowsPerInsert)
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(s.dirty)), rowsPerInsert) {
		args = args[:0]
		for _, key := range keys {
			var value any
			if v := s.dirty[key]; v != nil {
				value = v
			}
			if args = append(args, []byte(key), value, s.epoch); s.written != nil {
				s.filter(maphash.String(s.seed, key), true)
			}
		}
		var err error
		if len(keys) == rowsPerInsert {
			_, err = s.insert.ExecContext(s.ctx, args...)
		} else {
			err = s.exec(upsertEntries(len(keys)), args...)
		}
		if err != nil {
			return err
		}
	}
	if len(s.dirty) > 0 {
		s.recent, s.dirty, s.dirtyBytes = s.dirty, make(map[string][]byte, len(s.dirty)), 0
	}
	return nil
}

func (s *state) Scan(prefix []byte, visit func(key, value []byte) error) error {
	if err := s.flush(); err != nil {
		return s.explain(err)
	}
	end := slices.Clone(prefix)
	end[len(end)-1]++ // prefixes end in a letter
	for from := prefix; ; {
		page, err := queryAll(s.ctx, s.conn, func(rows *sql.Rows) (e [2][]byte, err error) {
			err = rows.Scan(&e[0], &e[1])
			return e, err
		}, "SELECT key, value FROM entries WHERE key >= ? AND key < ? AND value IS NOT NULL ORDER BY key LIMIT ?", from, end, rowsPerScan)
		if err != nil || len(page) == 0 {
			return s.explain(err)
		}
		for _, e := range page {
			if err := visit(e[0], e[1]); err != nil {
				return err
			}
		}
		from = append(page[len(page)-1][0], 0)
	}
}

func (s *state) Commit(version int64) error {
	if s.path == "" {
		err := s.Close()
		*s = *newState(s.ctx)
		return err
	}
	if version == s.version && len(s.dirty) == 0 && !s.inTransaction {
		return nil
	}
	err := s.flush()
	if err == nil {
		err = s.exec(fmt.Sprintf("UPDATE versions SET epoch = %d, previous = current, current = %d; COMMIT", s.epoch, version))
	}
	s.epoch, s.version, s.inTransaction = s.epoch+1, version, false
	return s.explain(err)
}

func (s *state) Settled() {
	if s.path != "" && !s.settled {
		s.settled = true
		removeStates(filepath.Split(s.path))
	}
}

// removeStates removes a job's state files, but for those of one name. What it cannot remove only takes room.
func removeStates(dir, keep string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), statePrefix) && (keep == "" || !strings.HasPrefix(e.Name(), keep)) {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

func (s *state) explain(err error) error {
	if err != nil {
		return fmt.Errorf("the job's state: %w", explainDisk(err))
	}
	return nil
}

func (s *state) Close() (err error) {
	for _, stmt := range []*sql.Stmt{s.get, s.insert} {
		if stmt != nil {
			err = errors.Join(err, stmt.Close())
		}
	}
	if s.conn != nil {
		err = errors.Join(err, s.conn.Close())
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}
