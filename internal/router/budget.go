package router

import (
	"errors"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/internal/units"
)

// budget is what an operator lets one query take from a source.
type budget struct {
	catalog                      string
	enabled                      bool
	maxKeys, maxRows, concurrent int64
	timeout                      time.Duration
}

func (c *externalCatalog) budget() (budget, error) {
	p, err := c.checked()
	if err != nil {
		return budget{}, err
	}
	b := budget{catalog: c.Name, enabled: p.Bool("enabled"), maxKeys: p.Int("max_keys_per_query"),
		maxRows: p.Int("max_rows_per_query"), concurrent: p.Int("max_concurrent_lookups")}
	if b.maxKeys < 0 || b.maxRows < 0 || b.maxRows > 1<<40 || b.concurrent < 1 || b.concurrent > 1024 {
		return b, errors.New("max_keys_per_query and max_rows_per_query cannot be negative, and max_concurrent_lookups is 1 to 1024")
	}
	if b.timeout, err = units.Duration(p.String("timeout")); err != nil {
		return b, fmt.Errorf("timeout: %w", err)
	}
	return b, nil
}

func (b budget) overKeys(keys int64) error {
	return fmt.Errorf("%s are over the budget of catalog %s (max_keys_per_query = %d)", count(keys, "key"), b.catalog, b.maxKeys)
}

func (b budget) overRows(rows string) error {
	return fmt.Errorf("%s rows are over the budget of catalog %s (max_rows_per_query = %d)", rows, b.catalog, b.maxRows)
}

// check refuses a lookup that is known to be too large. One of unknown size is cut off as it runs.
func (b budget) check(l *lookup) error {
	switch {
	case int64(l.keys()) > b.maxKeys:
		return b.overKeys(int64(l.keys()))
	case l.known() && l.rows > float64(b.maxRows):
		return b.overRows(fmt.Sprintf("about %.0f", l.rows))
	}
	return nil
}
