package store

import (
	"context"
	"database/sql"
)

// Position returns the checkpoint that a job's sink last committed, and those of
// its tables that have been dropped since. It is nil if all have, or if there is none.
func (v *View) Position(ctx context.Context, job, sink string) (checkpoint []byte, dropped []string, err error) {
	var name string
	var saved []byte
	rows, err := v.tx.QueryContext(ctx, "SELECT folded, checkpoint FROM positions WHERE job = ? AND sink = ?", job, sink)
	err = eachRow(rows, err, func() bool {
		if saved == nil {
			dropped = append(dropped, name)
		} else {
			checkpoint = saved
		}
		return true
	}, &name, &saved)
	return checkpoint, dropped, err
}

// savedPosition is the checkpoint of a job's sink, which writes some tables.
type savedPosition struct {
	job, sink  string
	tables     []*Table
	checkpoint []byte
}

// SavePosition replaces the checkpoint of a job's sink, which writes the given tables.
func (d *Draft) SavePosition(job, sink string, tables []*Table, checkpoint []byte) {
	d.positions = append(d.positions, savedPosition{job, sink, tables, checkpoint})
}

func (tx *Tx) savePosition(ctx context.Context, p savedPosition) error {
	if err := tx.exec(ctx, "DELETE FROM positions WHERE job = ? AND sink = ?", p.job, p.sink); err != nil {
		return err
	}
	for _, t := range p.tables {
		if _, err := tx.Extent(ctx, t); err != nil { // a position must not outlive its table
			return err
		}
		if err := tx.exec(ctx, "INSERT INTO positions VALUES (?, ?, ?, ?)", p.job, p.sink, fold(t.Name), p.checkpoint); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) dropPositions(ctx context.Context, t *Table) error {
	return tx.exec(ctx, `UPDATE positions SET checkpoint = NULL WHERE folded = :name;
		DELETE FROM positions WHERE (job, sink) NOT IN (SELECT job, sink FROM positions WHERE checkpoint IS NOT NULL)`,
		sql.Named("name", fold(t.Name)))
}
