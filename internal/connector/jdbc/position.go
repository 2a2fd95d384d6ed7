package jdbc

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

const positionsTable = "millrace_positions"

// position is what a sink stores with its rows. Its keys never change.
type position struct {
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Target is the options that name the tables, and Tables what they named.
	Target []string     `json:"target,omitempty"`
	Tables []catalog.ID `json:"tables,omitempty"`
	// Made has an entry for each of Tables, or none.
	Made []made `json:"made,omitempty"`
	// Shadow is a table that was about to be swapped in, by a statement that
	// commits on its own. If it still exists that never ran, and Before holds.
	Shadow *catalog.ID `json:"shadow,omitempty"`
	Before *position   `json:"before,omitempty"`
	// Torn says that only some of the tables were rebuilt.
	Torn bool `json:"torn,omitempty"`
}

// positions is one sink's row of the positions table.
type positions struct {
	table          catalog.ID
	id, job, label string
	target         []string
	tableExists    bool
	current        position
	// token changes with each write, which must name the one before. It is "" if there is no row.
	token string
}

func saved(ctx context.Context, setup *pipeline.Setup) ([]byte, error) {
	db, err := database.Open(ctx, sinkConfig(setup, true))
	if errors.Is(err, fs.ErrNotExist) && database.DialectOf(setup.Options.String("url")) == database.SQLite {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	p, err := newPositions(db, setup)
	if err == nil {
		err = p.load(ctx, db, setup.Rebuild)
	}
	if err != nil {
		return nil, database.Transient(err)
	}
	return p.current.Checkpoint, nil
}

// newPositions puts the table beside the sink's own or, if those are in many places, in the url's default one.
func newPositions(db *database.DB, setup *pipeline.Setup) (*positions, error) {
	path, err := tablePath(db, setup.Options)
	if err != nil {
		return nil, err
	}
	p := &positions{job: setup.Job, label: setup.Label, target: slices.Clone(path),
		id: fmt.Sprintf("%x", sha256.Sum256([]byte(setup.Job+"\x00"+setup.Label)))}
	if path[len(path)-1] = positionsTable; strings.Contains(strings.Join(path, "."), "${") {
		path = []string{positionsTable}
	}
	p.table, err = db.ResolveParts(path)
	return p, err
}

func exists(ctx context.Context, db *database.DB, id catalog.ID) (bool, error) {
	_, err := db.Describe(ctx, id)
	if errors.Is(err, database.ErrNoTable) {
		return false, nil
	}
	return err == nil, err
}

func (p *positions) load(ctx context.Context, db *database.DB, rebuild bool) (err error) {
	if p.tableExists, err = exists(ctx, db, p.table); !p.tableExists {
		return err
	}
	var state []byte
	err = db.SQL().QueryRowContext(ctx, "SELECT token, state FROM "+db.QuoteTable(p.table)+" WHERE id = "+db.Placeholder(1), p.id).Scan(&p.token, &state)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(state, &p.current)
	}
	if err != nil {
		return fmt.Errorf("read the position in %s: %w", p.table, err)
	}
	if p.current.Shadow != nil && p.current.Before != nil {
		if unswapped, err := exists(ctx, db, *p.current.Shadow); err != nil {
			return err
		} else if unswapped {
			p.current = *p.current.Before
		}
	}
	p.current.Shadow, p.current.Before = nil, nil
	var gone []catalog.ID
	for _, id := range p.current.Tables {
		if found, err := exists(ctx, db, id); err != nil {
			return err
		} else if !found {
			gone = append(gone, id)
		}
	}
	switch {
	case p.current.Torn && !rebuild:
		return errors.New("a rebuild ended with only some of its tables in place; run it again with --rebuild")
	case p.current.Torn:
	case !slices.Equal(p.current.Target, p.target), len(gone) > 0 && len(gone) == len(p.current.Tables):
		p.current = position{}
	case len(gone) > 0 && !rebuild && p.current.Checkpoint != nil:
		return fmt.Errorf("table %s is gone, and the job's other tables are not; refill them all with `run --rebuild`", gone[0])
	}
	return nil
}

// madeOf returns what the job has made of a table, or nil if that is not known.
func (p *positions) madeOf(id catalog.ID) *made {
	if i := slices.Index(p.current.Tables, id); i >= 0 && i < len(p.current.Made) {
		return new(p.current.Made[i])
	}
	return nil
}

// create makes the table, outside any transaction so that no other sink waits for it.
func (p *positions) create(ctx context.Context, s *session) error {
	if p.tableExists {
		return nil
	}
	text, options := "text", ""
	if s.Dialect() == database.MySQL {
		text, options = "longtext", " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
	}
	statement := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id varchar(64) PRIMARY KEY, job %s NOT NULL, sink %[2]s NOT NULL, "+
		"token varchar(32) NOT NULL, state %[2]s NOT NULL)%s", s.QuoteTable(p.table), text, options)
	_, err := s.conn.ExecContext(ctx, statement)
	if err != nil {
		if found, _ := exists(ctx, s.DB, p.table); !found { // another job may have just made it
			return fmt.Errorf("create %s, which keeps the job's position: %w", p.table, err)
		}
	}
	return nil
}

// store writes a position in the session's transaction, unless another process has written one since ours.
func (p *positions) store(ctx context.Context, s *session, next position) error {
	state, err := json.Marshal(next)
	if err != nil {
		return err
	}
	token, table, mark := rand.Text(), s.QuoteTable(p.table), s.Placeholder
	var rows int64
	if p.token == "" {
		rows, err = s.exec(ctx, fmt.Sprintf("INSERT INTO %s (id, job, sink, token, state) VALUES (%s, %s, %s, %s, %s)",
			table, mark(1), mark(2), mark(3), mark(4), mark(5)), p.id, p.job, p.label, token, string(state))
	} else {
		rows, err = s.exec(ctx, fmt.Sprintf("UPDATE %s SET token = %s, state = %s WHERE id = %s AND token = %s",
			table, mark(1), mark(2), mark(3), mark(4)), token, string(state), p.id, p.token)
	}
	switch {
	case err != nil && !database.IsDuplicate(err):
		return fmt.Errorf("store the position in %s: %w", p.table, err)
	case rows != 1:
		return fmt.Errorf("another process has taken over job %q, so this one stops; what it had not committed is discarded", p.job)
	}
	p.token, p.current = token, next
	return nil
}
