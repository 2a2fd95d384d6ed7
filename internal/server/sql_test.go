package server_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestReaderOnSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "private-shop.db")
	r, reader := checkReader(t, "jdbc:sqlite:"+path, "", "shop.main.payment")
	r.ok(os.Remove(path))
	const query = "SELECT k FROM payment WHERE order_id = 1002"
	notice := r.do(reader, "POST /v1/sql?route=oltp", query).is(200, `{"k":2}`).Header.Get("Millrace-Notice")
	if notice != "route native: the source shop is unavailable" {
		t.Errorf("a reader is told %q", notice)
	}
	has(t, r.do(admin, "POST /v1/sql?route=oltp", query).is(200).Header.Get("Millrace-Notice"), "private-shop.db")
}

func TestReaderOnPostgres(t *testing.T) {
	u, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	u.User = url.User(u.User.Username())
	checkReader(t, u.String(), password, "shop.public.payment")
}

func checkReader(t *testing.T, address, password, source string) (r *rig, reader string) {
	r = newRig(t)
	db, err := database.Open(t.Context(), database.Config{URL: address, Password: password})
	r.ok(err)
	var rows []string
	for k := 1; k <= 50; k++ {
		rows = append(rows, fmt.Sprintf("(%d, %d)", k, 1000+k))
	}
	values := strings.Join(rows, ", ")
	for _, statement := range []string{"CREATE TABLE payment (k BIGINT PRIMARY KEY, order_id BIGINT UNIQUE)", "INSERT INTO payment VALUES " + values + ", (51, 2000)", "ANALYZE"} {
		_, err := db.SQL().ExecContext(t.Context(), statement)
		r.ok(err)
	}
	r.ok(db.Close())
	r.env = append(r.env, "SHOP_PASSWORD="+password)
	r.local("sql", fmt.Sprintf(`CREATE TABLE payment (k BIGINT, order_id BIGINT, PRIMARY KEY (k)); INSERT INTO payment VALUES %s;
		CREATE EXTERNAL CATALOG shop PROPERTIES ('jdbc_uri' = '%s', 'password' = '${SHOP_PASSWORD}', 'max_keys_per_query' = '2', 'timeout' = '1m');
		CREATE MAPPING FOR payment FROM %s`, values, address, source))
	r.start()
	reader = r.token("viewer", "reader")
	r.env = append(r.env, "SHOP_PASSWORD=", "MILLRACE_TOKEN="+reader)

	// Only the source has this row.
	out, said := r.exits(0, "sql", "SELECT k FROM payment WHERE order_id = 2000", "--route", "oltp", "--to", "csv", "--server", r.url)
	if out != "k\n51\n" || !strings.HasPrefix(said, "route oltp: ") {
		t.Errorf("got %q, and %q", out, said)
	}
	over := r.do(reader, "POST /v1/sql", `{"sql": "SELECT count(*) AS n FROM payment WHERE order_id IN (1001, 1002, 2000)", "route": "oltp"}`).is(200, `{"n":2}`)
	has(t, over.Header.Get("Millrace-Notice"), "route native", "max_keys_per_query = 2")
	shown := r.do(reader, "POST /v1/sql", "SHOW CATALOGS; SHOW MAPPINGS; DESCRIBE payment; EXPLAIN ANALYZE SELECT k FROM payment WHERE order_id = 1").is(200, `"jdbc_uri":null`)
	if lacks(t, shown.text, address, r.dir); password != "" {
		lacks(t, shown.text, password)
	}
	for _, statement := range []string{"ALTER CATALOG shop SET ('max_keys_per_query' = '99')", "DROP MAPPING FOR payment", "DROP TABLE payment",
		"CHECKPOINT payment", "DELETE FROM payment", "INSERT INTO payment VALUES (0, 0)", "CREATE TYPE T AS INT", "ALTER TABLE payment ADD b INT",
		"CREATE EXTERNAL CATALOG c PROPERTIES ('jdbc_uri' = 'jdbc:sqlite:other.db')", "CREATE MAPPING FOR payment FROM " + source} {
		r.do(reader, "POST /v1/sql", "SELECT 1; "+statement).is(403, "only SELECT")
		r.do(admin, "POST /v1/sql", statement).is(403)
	}
	r.do(reader, "POST /v1/sql", "SELECT count(*) AS n FROM payment").is(200, `{"n":50}`)
	return r, reader
}

func TestStatementsOnAServer(t *testing.T) {
	r := serve(t)
	r.local("sql", "CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (0)")
	for _, flag := range []string{"--to=json", "--to=csv", "--to=table", "--route=auto"} {
		const script = "SELECT k FROM t; SHOW TABLES; EXPLAIN SELECT * FROM t"
		if here, there := r.local("sql", script, flag), r.remote("sql", script, flag); here != there {
			t.Errorf("here:\n%s\non the server:\n%s", here, there)
		}
	}
	r.remote("sql", "SELECT k FROM t", "-o", "t.parquet")
	has(t, r.local("apply", "t.parquet", "--to", "csv"), "k\n1\n0\n")
	r.exits(2, "sql", "SELECT 1; SELECT 2", "-o", "two.csv", "--server", r.url)
	r.exits(2, "sql", "SELECT FROM", "--server", r.url)
	r.exits(1, "sql", "SELECT 1 / k FROM t", "-o", "two.csv", "--server", r.url)
	if _, err := os.Stat(r.path("two.csv")); err == nil {
		t.Error("a failed query left a file")
	}
	_, said := r.exits(1, "sql", "SELECT repeat('x', 2000000); SELECT 1 / k FROM t", "--server", r.url)
	has(t, said, "the output is incomplete", "1 / k")
	r.do(admin, "POST /v1/sql", "SELECT WASM('m.wasm', k) FROM t").is(400)
	r.do(admin, "POST /v1/sql", "SELECT '${MILLRACE_HOME}'").is(200, "${MILLRACE_HOME}")
	r.do(admin, "POST /v1/sql", "").is(400)
	r.do(admin, "POST /v1/sql", `{"query": "SELECT 1"}`).is(400, "query")
	r.do(admin, "POST /v1/sql?route=fast", "SELECT 1").is(400, "auto, native or oltp")
}
