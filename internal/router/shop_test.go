package router_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// shop is a source database, and a store with a catalog on it.
type shop struct {
	*testing.T
	db        *database.DB
	runner    *runner.Runner
	dir       string
	out, said bytes.Buffer
}

func newShop(t *testing.T, url string, statements ...string) *shop {
	s := &shop{T: t, dir: t.TempDir()}
	t.Setenv("SHOP_URL", url)
	var err error
	if s.db, err = database.Open(t.Context(), database.Config{URL: url}); err != nil {
		t.Fatal(err)
	}
	if s.runner, err = runner.New(runner.Options{Home: s.dir, CacheDir: testenv.Cache(), Stdout: &s.out}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.runner.Close(); s.db.Close() })
	s.exec(statements...)
	s.sql("CREATE EXTERNAL CATALOG shop PROPERTIES ('type' = 'jdbc', 'jdbc_uri' = '${SHOP_URL}', 'timeout' = '1m')")
	return s
}

func (s *shop) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		if _, err := s.db.SQL().ExecContext(s.Context(), statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
}

// copy fills a stored table from the source's table of that name, and returns the job's file.
func (s *shop) copy(table, transforms, sinkOptions string) string {
	s.Helper()
	path := filepath.Join(s.dir, table+".yaml")
	text := fmt.Sprintf("source: [Jdbc: {url: '${SHOP_URL}', table_path: %s}]\ntransform: [%s]\nsink: [Table: {table: %[1]s, %[3]s}]", table, transforms, sinkOptions)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	job, err := pipeline.LoadJob(path, nil)
	if err == nil {
		_, err = s.runner.Run(s.Context(), job)
	}
	if err != nil {
		s.Fatal(err)
	}
	return path
}

func (s *shop) try(route, format, script string) (string, error) {
	s.out.Reset()
	s.said.Reset()
	err := s.runner.SQL(s.Context(), script, runner.SQLOptions{Route: route, Notice: func(m string) { s.said.WriteString(m) },
		Output: pipeline.Plugin{Name: "LocalFile", Options: abi.Map{}.With("path", "-").With("file_format_type", format)}})
	return s.out.String(), err
}

func (s *shop) sql(script string) string {
	s.Helper()
	out, err := s.try("", "json", script)
	if err != nil {
		s.Fatal(err)
	}
	return out
}

func (s *shop) refuses(script, why string) {
	s.Helper()
	if _, err := s.try("", "json", script); err == nil || !strings.Contains(err.Error(), why) {
		s.Errorf("%s: got %v, want an error with %q", script, err, why)
	}
}

type report struct {
	Route, Reason, Plan string
	Rows                int
	Keys                int `json:"oltp_keys"`
	Spilled             int `json:"spilled_bytes"`
}

// expect runs a query, and checks its route and the reason.
func (s *shop) expect(force, query, route, reason string) (r report) {
	s.Helper()
	out, err := s.try(force, "json", "EXPLAIN ANALYZE "+query)
	if err == nil {
		err = json.Unmarshal([]byte(out), &r)
	}
	if err != nil || r.Route != route || !strings.Contains(r.Reason, reason) {
		s.Fatalf("%s: %v; want route %s and %q\n%s", query, err, route, reason, r.Plan)
	}
	return r
}

const tailJoin = `SELECT o.order_id, p.payment_id%s FROM orders o %s JOIN payment p ON p.order_id = o.order_id
  AND p.created_on BETWEEN o.created_on AND o.created_on + INTERVAL 1 DAY WITH TAIL RECOVERY %s
  WHERE o.created_on >= '%s' AND o.created_on < '%s'`
