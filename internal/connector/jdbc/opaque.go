package jdbc

import (
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

var _ pipeline.OpaqueTaker = (*sink)(nil)

// TakesOpaque implements pipeline.OpaqueTaker.
func (s *sink) TakesOpaque(stream, column int) bool {
	if s.session.Dialect() != database.PostgreSQL || s.query != "" {
		return false
	}
	t := s.byStream[stream]
	l := t.layout.Load()
	if l.misfit != nil {
		return true // so that the misfit is what the job reports
	}
	return readsExactly(l.columns[column].Type, t.table.Columns[column].Type)
}

// readsExactly reports whether a column of one type reads the text of another's values without loss.
func readsExactly(to, from catalog.Type) bool {
	switch {
	case to.Kind == catalog.Array && from.Kind == catalog.Array:
		return readsExactly(to.Fields[0].Type, from.Fields[0].Type)
	case to.Kind == from.Kind && to.Kind.IsTemporal():
		return database.Digits(to) >= database.Digits(from)
	}
	return to.Holds(from)
}
