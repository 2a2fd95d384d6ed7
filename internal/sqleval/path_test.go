package sqleval

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

func TestAQualifierNamesTheTableOrAView(t *testing.T) {
	scope, _ := sampleRow(t)
	scope.Table.ID = catalog.DefaultID("orders")
	const views = " from o lateral view explode(tags) a as tag lateral view explode(split(a.tag, ',')) b as part"
	for query, unknown := range map[string]string{
		"select orders.qty":                      "",
		"select o.qty, O.qty, orders.qty from o": "",
		"select o.addr.city, addr.city from o":   "",
		"select a.tag, b.part, o.qty" + views:    "",
		"select wrong.qty":                       "wrong",
		"select adr.name from o":                 "adr",
		"select qty from o where p.qty > 1":      "p",
		"select c.tag" + views:                   "c",
	} {
		err := compileSelect(scope, query)
		if unknown == "" && err != nil {
			t.Errorf("%s: %v", query, err)
		}
		if unknown != "" && (err == nil || !strings.Contains(err.Error(), `unknown column "`+unknown+`"`)) {
			t.Errorf("%s: got %v, want an error that names %s", query, err, unknown)
		}
	}
}

func compileSelect(scope Scope, query string) error {
	statement, err := sqlsyntax.Parse(query)
	if err != nil {
		return err
	}
	q := statement.(*sqlsyntax.Select)
	scope, items, err := scope.Select(q)
	if err != nil {
		return err
	}
	var exprs []sqlsyntax.Expr
	for _, item := range items {
		exprs = append(exprs, item.Expr)
	}
	_, err = scope.Compile(exprs, q.Where)
	return err
}
