package router

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/store"
)

const (
	slotPoll  = 5 * time.Millisecond
	batchRows = 4096
	// latencyProbes is how many round trips are timed. The quickest counts, since noise only adds.
	latencyProbes = 3
)

// source is one query's use of a catalog. It holds one of the catalog's slots,
// and all that it does must fit in the budget's timeout.
type source struct {
	ctx     context.Context
	cancel  context.CancelFunc
	budget  budget
	slot    *flock.Flock
	db      *database.DB
	latency time.Duration
}

func connect(ctx context.Context, c *externalCatalog, b budget, view *store.View) (_ *source, err error) {
	s := &source{budget: b}
	s.ctx, s.cancel = context.WithTimeout(ctx, s.budget.timeout)
	if err = s.takeSlot(view); err == nil {
		s.db, err = c.open(s.ctx)
		err = s.explain(err)
	}
	for i := 0; err == nil && i < latencyProbes; i++ {
		start := time.Now()
		if err = s.explain(s.db.SQL().PingContext(s.ctx)); i == 0 || time.Since(start) < s.latency {
			s.latency = time.Since(start)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// takeSlot waits for one of the catalog's lock files, which all processes of a home share.
func (s *source) takeSlot(view *store.View) error {
	for {
		for n := range int(s.budget.concurrent) {
			path := catalogs.LockPath(view, s.budget.catalog, n)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			slot := flock.New(path)
			if free, err := slot.TryLock(); free || err != nil {
				s.slot = slot
				return err
			}
		}
		select {
		case <-time.After(slotPoll):
		case <-s.ctx.Done():
			return fmt.Errorf("catalog %s is busy (max_concurrent_lookups = %d)", s.budget.catalog, s.budget.concurrent)
		}
	}
}

// close may be called twice. What it fails to free goes with the process.
func (s *source) close() {
	s.cancel()
	if s.db != nil {
		_ = s.db.Close()
	}
	if s.slot != nil {
		_ = s.slot.Close()
	}
	s.db, s.slot = nil, nil
}

func (s *source) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(s.ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the source %s is too slow: no answer within its timeout of %s", s.budget.catalog, s.budget.timeout)
	}
	return detailed{fmt.Sprintf("the source %s is unavailable", s.budget.catalog), err}
}

// checkValues refuses a lookup in SQLite that might miss a row for the way in which its value is stored.
func (s *source) checkValues(l *lookup, trip int) error {
	if s.db.Dialect() != database.SQLite {
		return nil
	}
	for i, t := range l.terms {
		if i == 0 && trip > 0 { // the first trip has checked all of that column
			continue
		}
		earlier, args := l.conditions(s.db, trip, i)
		query := strays(s.db.QuoteTable(l.mapping.Source), s.db.Quote(t.column.Name), t.column.Type, earlier)
		var found bool
		if err := s.db.SQL().QueryRowContext(s.ctx, "SELECT EXISTS ("+query+")", args...).Scan(&found); err != nil {
			return s.explain(err)
		}
		if found {
			return fmt.Errorf("column %s of the source holds values that SQLite does not compare as %s", t.column.Name, t.column.Type)
		}
	}
	return nil
}

// fetch returns the rows of a lookup, with the given columns of the source table.
func (s *source) fetch(l *lookup, columns []int) (out []*changelog.Batch, err error) {
	// The index's first column comes last, to tell which statement a row belongs to.
	selected := &catalog.Table{}
	for _, i := range columns {
		selected.Columns = append(selected.Columns, l.table.Columns[i])
	}
	selected.Columns = append(selected.Columns, l.terms[0].column)
	left := s.budget.maxRows
	for trip := range l.trips() {
		if err := s.checkValues(l, trip); err != nil {
			return nil, err
		}
		statement, args, owns := l.statement(s.db, selected, trip, left+1)
		var refused error
		err := s.db.Query(s.ctx, statement, args, selected, batchRows, func(decode func() (changelog.Part, error)) error {
			part, err := decode()
			if err != nil {
				return err
			}
			if left -= int64(part.Records()); left < 0 {
				refused = s.budget.overRows("the lookup's")
			} else if len(part.Rejects) > 0 {
				refused = detailed{"a row of the source cannot be read", part.Rejects[0].Err}
			}
			b := owns(part.Batch)
			out = append(out, &changelog.Batch{Len: b.Len, Columns: b.Columns[:len(columns)]})
			return refused
		})
		if refused != nil {
			return nil, refused
		} else if err != nil {
			return nil, s.explain(err)
		}
	}
	return out, nil
}
