package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// inspect reads the rules of all the session's tables.
func (s *session) inspect(ctx context.Context) error {
	ids := make([]catalog.ID, len(s.targets))
	s.byID = map[catalog.ID]*target{}
	for i, t := range s.targets {
		ids[i], s.byID[t.into] = t.into, t
	}
	if err := s.ready(ctx); err != nil {
		return err
	}
	rules, err := s.Rules(ctx, s.conn, ids...)
	if err != nil {
		return err
	}
	for i, t := range s.targets {
		t.rules = rules[i]
	}
	return nil
}

// refreshRules inspects the tables again if this one has gained or lost a child or a trigger.
func (t *target) refreshRules(ctx context.Context) error {
	s := t.session
	if err := s.ready(ctx); err != nil {
		return err
	}
	now, err := s.Rules(ctx, s.conn, t.into)
	if err != nil || len(now[0].Incoming) == len(t.rules.Incoming) && slices.Equal(now[0].Triggers, t.rules.Triggers) {
		return err
	}
	return s.inspect(ctx)
}

// link is a foreign key between two tables that the job writes, or from one to itself.
type link struct {
	database.ForeignKey
	child, parent *target
}

func (s *session) links(keys []database.ForeignKey) (links []link) {
	for _, key := range keys {
		if child, parent := s.byID[key.Child], s.byID[key.Parent]; child != nil && parent != nil {
			links = append(links, link{key, child, parent})
		}
	}
	return links
}

func (t *target) children() []link { return t.session.links(t.rules.Incoming) }

func (t *target) parents() []link { return t.session.links(t.rules.Outgoing) }

func (t *target) isLinked() bool { return len(t.children()) > 0 || len(t.parents()) > 0 }

// foreignChildren returns the foreign keys to the table from those that the job does not write.
func (t *target) foreignChildren() []database.ForeignKey {
	return slices.DeleteFunc(slices.Clone(t.rules.Incoming), func(key database.ForeignKey) bool { return t.session.byID[key.Child] != nil })
}

// columnsNamed returns those of the given columns that the stream has.
func (t *target) columnsNamed(names []string) (columns []int) {
	for c, name := range t.layout.Load().names {
		if slices.ContainsFunc(names, func(other string) bool { return sameName(t.session.DB, name, other) }) {
			columns = append(columns, c)
		}
	}
	return columns
}

// referencedValues returns the columns, outside the key, that some of these foreign keys refer to.
func (t *target) referencedValues(keys ...database.ForeignKey) []int {
	var names []string
	for _, key := range keys {
		names = append(names, key.Referenced...)
	}
	return slices.DeleteFunc(t.columnsNamed(names), func(c int) bool { return slices.Contains(t.layout.Load().match, c) })
}

// parentsFirst sorts targets so that each follows those that it refers to, as far as cycles allow.
func parentsFirst(targets []*target, parentsOf func(*target) []*target) (sorted []*target) {
	waiting := map[*target]bool{}
	for _, t := range targets {
		waiting[t] = true
	}
	var visit func(*target)
	visit = func(t *target) {
		if !waiting[t] {
			return
		}
		waiting[t] = false
		for _, parent := range parentsOf(t) {
			visit(parent)
		}
		sorted = append(sorted, t)
	}
	for _, t := range targets {
		visit(t)
	}
	return sorted
}

// childRows joins the table's rows that have a key in x to their children c.
func (t *target) childRows(x string, key database.ForeignKey) string {
	return t.joined(x) + " JOIN " + t.childTable(key) + " c ON " + refersTo(t.session.DB, key)
}

func (t *target) childTable(key database.ForeignKey) string {
	if child := t.session.byID[key.Child]; child != nil {
		return child.own()
	}
	return t.session.QuoteTable(key.Child)
}

func describeKey(key database.ForeignKey) string {
	return fmt.Sprintf("the foreign key of table %s (%s)", key.Child, strings.Join(key.Columns, ", "))
}

var errOrphan = errors.New("a row refers to one that is not there")

// checkOrphans stands in for the checks of a foreign key that were switched off. It looks at the children in one table.
func (s *session) checkOrphans(ctx context.Context, key database.ForeignKey, children string) error {
	terms := append(eachName(s.DB, key.Columns, "c.%s IS NOT NULL"), "t."+s.Quote(key.Referenced[0])+" IS NULL")
	found, err := s.joinsAny(ctx, children+" c LEFT JOIN "+s.QuoteTable(key.Parent)+" t ON "+refersTo(s.DB, key)+
		" WHERE "+strings.Join(terms, " AND "))
	if found {
		return fmt.Errorf("%w: by %s, in table %s; write that row too, or drop the foreign key", errOrphan, describeKey(key), key.Parent)
	}
	return err
}

// withoutChecks runs f with MySQL's foreign keys switched off, which any user may do. Their actions do not fire either.
func (s *session) withoutChecks(ctx context.Context, f func() error) error {
	if err := s.run(ctx, "SET foreign_key_checks = 0"); err != nil {
		return err
	}
	err := f()
	if restoreErr := s.run(ctx, "SET foreign_key_checks = 1"); err == nil {
		err = restoreErr
	}
	return err
}

// suspectKeys ends an error of SQLite, which names no foreign key, with those that have an end outside the job.
func (s *session) suspectKeys() string {
	var suspects []string
	for _, t := range s.targets {
		for _, key := range slices.Concat(t.rules.Outgoing, t.rules.Incoming) {
			if s.byID[key.Child] == nil || s.byID[key.Parent] == nil {
				suspects = append(suspects, fmt.Sprintf("%s to table %s", describeKey(key), key.Parent))
			}
		}
	}
	if s.Dialect() != database.SQLite || suspects == nil {
		return ""
	}
	return "; the job writes only one end of " + strings.Join(suspects, ", and of ")
}

// explainViolation names the tables behind SQLite's error, which names none. Its transaction is still open.
func (s *session) explainViolation(ctx context.Context, err error) error {
	if s.Dialect() != database.SQLite || !database.IsForeignKeyViolation(err) {
		return err
	}
	for _, t := range s.targets {
		for _, key := range slices.Concat(t.rules.Outgoing, t.rules.Incoming) {
			if orphan := s.checkOrphans(ctx, key, s.QuoteTable(key.Child)); orphan != nil {
				return orphan
			}
		}
	}
	return err
}
