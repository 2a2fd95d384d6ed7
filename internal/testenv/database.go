package testenv

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
)

// server returns the URL in a variable, and a new name for a database.
func server(t testing.TB, variable string) (u *url.URL, database string) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("needs %s, the URL of a throwaway server; scripts/services starts one", variable)
	}
	u, err := url.Parse(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}
	return u, "test_" + strings.ToLower(rand.Text()[:12])
}

// Postgres makes a database of the test's own, and returns its URL. It is
// dropped afterwards, with its replication slots.
func Postgres(t testing.TB) string {
	t.Helper()
	return postgresOn(t, "MILLRACE_TEST_POSTGRES")
}

// PostgresTLS is Postgres on a server that offers TLS. Certificates has its files.
func PostgresTLS(t testing.TB) string {
	t.Helper()
	return postgresOn(t, "MILLRACE_TEST_POSTGRES_TLS")
}

// Pooled returns the URL by which PgBouncer, in transaction mode, reaches a database that Postgres made.
func Pooled(t testing.TB, direct string) string {
	t.Helper()
	pooler, _ := server(t, "MILLRACE_TEST_PGBOUNCER")
	u, err := url.Parse(direct)
	if err != nil {
		t.Fatal(err)
	}
	u.Host = pooler.Host
	return u.String()
}

// Certificates returns a folder with authority.pem, which has signed localhost.pem
// for the servers that offer TLS and millrace.pem for a client. Each has a .key file.
func Certificates(t testing.TB) string {
	t.Helper()
	folder := os.Getenv("MILLRACE_TEST_CERTIFICATES")
	if folder == "" {
		t.Skip("needs MILLRACE_TEST_CERTIFICATES, which scripts/services sets")
	}
	return folder
}

func postgresOn(t testing.TB, variable string) string {
	t.Helper()
	u, name := server(t, variable)
	admin := u.String()
	exec := func(statements ...string) error {
		ctx := context.Background() // the test's own has ended by the time of its cleanup
		conn, err := pgx.Connect(ctx, admin)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		for i := 0; err == nil && i < len(statements); i++ {
			_, err = conn.Exec(ctx, statements[i])
		}
		return err
	}
	if err := exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		slots := " FROM pg_replication_slots WHERE database = '" + name + "'"
		var err error
		for range 50 { // a slot stays active for a moment after its reader has gone
			if err = exec("SELECT pg_terminate_backend(active_pid)"+slots, "SELECT pg_drop_replication_slot(slot_name)"+slots,
				"DROP DATABASE "+name+" WITH (FORCE)"); err == nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
		t.Errorf("drop database %s: %v", name, err)
	})
	u.Path = "/" + name
	return u.String()
}

// MySQL is Postgres for MySQL or MariaDB.
func MySQL(t testing.TB) string {
	t.Helper()
	return mysqlOn(t, "MILLRACE_TEST_MYSQL")
}

// MySQLTLS is MySQL on a server that offers TLS. Certificates has its files.
func MySQLTLS(t testing.TB) string {
	t.Helper()
	return mysqlOn(t, "MILLRACE_TEST_MYSQL_TLS")
}

func mysqlOn(t testing.TB, variable string) string {
	t.Helper()
	u, name := server(t, variable)
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User = "tcp", u.Host, u.User.Username()
	config.Passwd, _ = u.User.Password()
	connector, err := mysql.NewConnector(config)
	if err != nil {
		t.Fatal(err)
	}
	db := sql.OpenDB(connector)
	t.Cleanup(func() {
		defer db.Close()
		if _, err := db.ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+name); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	if _, err := db.ExecContext(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	u.Path = "/" + name
	return u.String()
}
