package jdbc

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// reads reports whether one of the job's sources seems to read a table.
func (s *sink) reads(id catalog.ID) bool {
	named := regexp.MustCompile(`(?is)\bfrom\b.*[\s.,"` + "`]" + regexp.QuoteMeta(id.Name) + `($|[\s,)"` + "`])")
	elsewhere := func(query string) bool { // a whole table, whose place is spelled out
		return id.Schema != "" && strings.Contains(query, `"."`+id.Name+`"`) && !strings.Contains(query, `"`+id.Schema+`"."`+id.Name+`"`) ||
			strings.Contains(query, "`.`"+id.Name+"`") && !strings.Contains(query, "`"+id.Database+"`.`"+id.Name+"`")
	}
	return slices.ContainsFunc(s.usage.queries, func(query string) bool { return named.MatchString(query) && !elsewhere(query) })
}

// checkOverlap refuses a target that one of the job's sources reads.
func (s *sink) checkOverlap(ctx context.Context, db *database.DB, id catalog.ID) error {
	if s.schemaMode == recreateSchema && s.reads(id) {
		return fmt.Errorf("the job reads table %s, so it cannot drop it first; write to another table", id)
	}
	return nil
}
