package jdbc

import (
	"context"
	"fmt"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// checkOverlap refuses a target that one of the job's sources reads. A source may only consult
// a table that is added to, as in: where id > (SELECT max(id) FROM target).
func (s *sink) checkOverlap(ctx context.Context, db *database.DB, id catalog.ID) error {
	keepsRows := s.schemaMode != recreateSchema && s.dataMode != dropData && s.dataMode != customData && !s.setup.Rebuild
	for _, source := range database.Readers(s.setup) {
		switch use, err := source.Use(ctx, db, id); {
		case err != nil:
			return fmt.Errorf("find out whether source %s reads table %s: %w", source.Label(), id, err)
		case use == database.Copied:
			return fmt.Errorf("source %s reads the rows of table %s, so the job would overwrite its own source; "+
				"give the sink another table or url, or an UPDATE as its query if you mean to change rows in place", source.Label(), id)
		case use == database.Consulted && !keepsRows:
			return fmt.Errorf("a condition of source %s reads table %s, so the job cannot empty it first; "+
				"use %s, or write to another table", source.Label(), id, appendData)
		}
	}
	return nil
}
