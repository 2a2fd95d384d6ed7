package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// To park a row is to give it spare values in place of the unique ones that it is leaving.
// It gets its last values, or is deleted, in the same transaction, so that no reader sees the spare ones.

// parkGone parks the rows that are gone, but cannot be deleted before their children have new parents.
func (t *target) parkGone(ctx context.Context, unique []int, inBulk bool) error {
	if !t.stage.hasGone {
		return nil
	}
	always := func(int) string { return "1 = 1" }
	gone, err := t.session.serials(ctx, t.joined(t.stage.gone))
	if err != nil {
		return err
	}
	if inBulk && len(gone) >= manyRows {
		_, err = t.parkAll(ctx, t.stage.gone, unique, always)
	} else {
		_, err = t.parkEach(ctx, t.stage.gone, gone, unique, always)
	}
	return err
}

// mayParkAtNull is false for a column that children refer to, since a cascade would cut them loose.
func (t *target) mayParkAtNull(c int) bool {
	return !t.layout.Load().columns[c].NotNull && !slices.Contains(t.referencedValues(t.rules.Incoming...), c)
}

// parkAll parks the rows that have a key in x, with one statement for each column. It reports whether all went through.
func (t *target) parkAll(ctx context.Context, x string, columns []int, leaves func(c int) string) (bool, error) {
	all := true
	for _, c := range columns {
		spares, err := t.spareExpressions(ctx, c)
		parked := false
		for i := 0; err == nil && !parked && i < len(spares); i++ {
			parked, err = t.session.try(ctx, t.updateFrom(x, []int{c}, func(int) string { return spares[i] }, leaves(c)))
		}
		if err != nil {
			return false, err
		}
		all = all && parked
	}
	return all, nil
}

// spareExpressions returns SQL that may give each row a value of its own in column c, which no other row has or wants.
func (t *target) spareExpressions(ctx context.Context, c int) (spares []string, err error) {
	column, dialect := t.layout.Load().columns[c], t.session.Dialect()
	if t.mayParkAtNull(c) {
		spares = append(spares, "NULL")
	}
	switch kind := column.Type.Kind; {
	case kind == catalog.Boolean:
		return append(spares, "false", "true"), nil
	case kind.IsNumeric():
		var greatest sql.NullInt64
		name := t.column("", c)
		both := "SELECT max(" + name + ") AS v FROM " + t.own() + " UNION ALL SELECT max(" + name + ") FROM " + t.stage.rows
		if err := t.session.conn.QueryRowContext(ctx, "SELECT max(v) FROM ("+both+") u").Scan(&greatest); database.IsRefusal(err) {
			return nil, err
		} else if err == nil {
			spares = append(spares, fmt.Sprintf("%d + x.%s", greatest.Int64, serial))
		}
		return append(spares, "-x."+serial), nil
	case column.SourceType == "uuid" && dialect == database.PostgreSQL:
		return append(spares, "gen_random_uuid()"), nil
	case kind == catalog.String:
		// The old value follows, so that the spare one keeps what a check may look for.
		spare := "concat('z', x." + serial + ", 'z', " + t.column("t", c) + ")"
		if column.Length > 0 {
			spare = fmt.Sprintf("substr(%s, 1, %d)", spare, column.Length)
		}
		return append(spares, spare), nil
	}
	return spares, nil
}

// parkEach parks rows of x one by one, and returns those for which it found spare values.
func (t *target) parkEach(ctx context.Context, x string, serials []int64, columns []int, leaves func(c int) string) (parked []int64, err error) {
	// A column for which several rows in a row found nothing is not tried again.
	const patience = 5
	if len(serials) == 0 {
		return nil, nil
	}
	if err := t.index(ctx, x, serial); err != nil {
		return nil, err
	}
	failures := map[int]int{}
	for _, n := range serials {
		all := true
		for _, c := range columns {
			ok := false
			if failures[c] < patience {
				if ok, err = t.parkValue(ctx, x, among([]int64{n})+" AND "+leaves(c), c); err != nil {
					return nil, err
				}
			}
			if ok {
				failures[c] = 0
			} else {
				failures[c]++
			}
			all = all && ok
		}
		if all {
			parked = append(parked, n)
		}
	}
	return parked, nil
}

// parkValue tries spare values in column c of the row that meets a condition, if there is one, until the table takes one.
func (t *target) parkValue(ctx context.Context, x, condition string, c int) (bool, error) {
	// Reading the table's checks is slow, so it waits until a few guesses have failed.
	const attempts, beforeChecks = 96, 6
	s, column := t.session, t.layout.Load().columns[c]
	var old []byte
	err := s.conn.QueryRowContext(ctx, "SELECT "+t.spelled(c, t.column("t", c))+" FROM "+t.joined(x)+" WHERE "+condition).Scan(&old)
	if errors.Is(err, sql.ErrNoRows) || err == nil && old == nil {
		return true, nil
	} else if err != nil {
		return false, err
	}
	spares, err := t.knownSpares(ctx, c)
	if err != nil {
		return false, err
	}
	statement := t.updateFrom(x, []int{c}, func(int) string { return s.Placeholder(1) }, condition)
	for attempt := range attempts {
		if attempt == beforeChecks {
			if ok, err := t.tryCheckedWords(ctx, statement, column.Name, string(old)); err != nil || ok {
				return ok, err
			}
		}
		var spare any
		switch {
		case attempt < len(spares):
			spare = spares[attempt]
		case column.Type.Kind == catalog.Bytes && s.Dialect() != database.PostgreSQL:
			spare = varyBytes(old)
		default:
			spare = varyText(string(old), attempt-len(spares))
		}
		if ok, err := s.try(ctx, statement, spare); err != nil || ok {
			return ok, err
		}
	}
	return false, nil
}

// tryCheckedWords runs a statement with each value but old that a check may list for a column, until the table takes one.
func (t *target) tryCheckedWords(ctx context.Context, statement, column, old string) (bool, error) {
	s := t.session
	words, err := s.CheckedWords(ctx, s.conn, t.into, column)
	if err != nil {
		return false, err
	}
	for _, word := range words {
		if word == old {
			continue
		}
		if ok, err := s.try(ctx, statement, word); err != nil || ok {
			return ok, err
		}
	}
	return false, nil
}

// spelled words a value of column c so that the driver gives it as the database spells it.
func (t *target) spelled(c int, value string) string {
	switch dialect := t.session.Dialect(); {
	case dialect == database.PostgreSQL:
		return value + "::text"
	case t.layout.Load().columns[c].Type.Kind == catalog.Bytes:
		return value
	}
	return "CAST(" + value + " AS CHAR)"
}

// knownSpares returns values that column c could take, where its type or a foreign key allows only few.
func (t *target) knownSpares(ctx context.Context, c int) (spares []any, err error) {
	s, column := t.session, t.layout.Load().columns[c]
	if t.mayParkAtNull(c) {
		spares = append(spares, nil)
	}
	if column.Type.Kind == catalog.Boolean {
		return append(spares, "0", "1"), nil
	}
	var choices []string
	for _, key := range t.rules.Outgoing {
		if slices.Equal(t.columnsNamed(key.Columns), []int{c}) && len(key.Columns) == 1 {
			choices = append(choices, "SELECT "+s.Quote(key.Referenced[0])+" AS v FROM "+s.QuoteTable(key.Parent))
		}
	}
	if labels := s.LabelsQuery(column); labels != "" {
		choices = append(choices, labels)
	}
	for _, choice := range choices {
		var spare string
		unused := "SELECT " + t.spelled(c, "u.v") + " FROM (" + choice + ") u WHERE u.v IS NOT NULL AND NOT EXISTS (SELECT 1 FROM " + t.own() + " t WHERE " +
			t.spelled(c, t.column("t", c)) + " = " + t.spelled(c, "u.v") + ") LIMIT 1"
		err := s.attempt(ctx, func() error { return s.conn.QueryRowContext(ctx, unused).Scan(&spare) })
		if err == nil {
			spares = append(spares, spare)
		} else if !errors.Is(err, sql.ErrNoRows) && !database.IsRefusal(err) {
			return nil, err
		}
	}
	return spares, nil
}

// varyText returns a value of much the same form as old, so that it is likely to be of the same type and to pass
// the same checks. By turns it is longer, which escapes a range that is full, and has some characters changed.
func varyText(old string, attempt int) string {
	classes := []string{"0123456789", "abcdef", "ABCDEF", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
	if attempt%4 == 3 {
		classes = slices.Delete(classes, 1, 3) // those that keep a hexadecimal digit one
	}
	alike := func(r rune) rune {
		for _, class := range classes {
			if strings.ContainsRune(class, r) {
				return rune(class[rand.N(len(class))])
			}
		}
		return r
	}
	runes := []rune(old)
	if len(runes) == 0 || !strings.ContainsFunc(old, func(r rune) bool { return strings.ContainsRune(strings.Join(classes, ""), r) }) {
		runes = []rune{'x'}
	}
	if attempt%3 == 0 {
		for range max(6-attempt/3, 1) {
			runes = slices.Insert(runes, 1, alike(runes[0]))
		}
	}
	for range 1 + attempt%2*rand.N(4) {
		i := rand.N(len(runes))
		runes[i] = alike(runes[i])
	}
	return string(runes)
}

func varyBytes(old []byte) []byte {
	spare := make([]byte, max(len(old), 1))
	for i := range spare {
		spare[i] = byte(rand.Uint32())
	}
	return spare
}
