package database

import (
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

func mustOpen(t *testing.T, c Config) *DB {
	t.Helper()
	db, err := Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// answer runs a statement, and returns its values with a bar between them.
func answer(t *testing.T, db *DB, statement string) string {
	t.Helper()
	rows, err := rowsFrom(t.Context(), db.pool)(statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return strings.Join(slices.Concat(rows...), "|")
}

// tlsCase is a URL's host and parameters, and a part of the session's description or of the error.
type tlsCase struct{ host, parameters, want string }

func checkTLS(t *testing.T, address, describe string, cases []tlsCase) {
	t.Helper()
	for _, c := range cases {
		at := strings.Replace(address, "127.0.0.1", c.host, 1) + "?" + c.parameters
		db, err := Open(t.Context(), Config{URL: at, Dir: testenv.Certificates(t)})
		var got string
		if err != nil {
			got = "refused: " + err.Error()
		} else {
			got = "session: " + answer(t, db, describe) + "."
			_ = db.Close()
		}
		if !strings.Contains(got, c.want) || errors.Is(err, pipeline.ErrTransient) {
			t.Errorf("%s?%s: got %q, want %q and no retry", c.host, c.parameters, got, c.want)
		}
	}
}

// The server's certificate is for the name, and not for the number.
const (
	byName, byNumber = "localhost", "127.0.0.1"
	unknownAuthority = "unknown authority"
	wrongHost        = "for 127.0.0.1"
)

func TestPostgresTLS(t *testing.T) {
	t.Parallel()
	const describe = "SELECT concat_ws(' ', coalesce(version, 'plain'), client_dn) FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	checkTLS(t, testenv.PostgresTLS(t), describe, []tlsCase{
		{byNumber, "", "session: TLSv1.3."},
		{byNumber, "sslmode=DISABLE", "session: plain"},
		{byNumber, "ssl=FALSE", "session: plain"},
		{byNumber, "ssl=true&sslmode=require", "session: TLS"},
		{byNumber, "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", "session: TLS"},
		{byName, "ssl", unknownAuthority},
		{byName, "ssl=true&sslrootcert=authority.pem", "session: TLS"},
		{byNumber, "ssl=true&sslrootcert=authority.pem", wrongHost},
		{byNumber, "SSLMode=Verify-CA&sslRootCert=authority.pem", "session: TLS"},
		{byNumber, "sslmode=verify-ca&sslrootcert=millrace.pem", unknownAuthority},
		{byNumber, "sslrootcert=millrace.pem", unknownAuthority},
		{byNumber, "sslcert=millrace.pem&sslkey=millrace.key", "session: TLSv1.3 /CN=millrace"},
		{byNumber, "ssl_max_protocol_version=TLSv1.2", "session: TLSv1.2"},
		{byNumber, "sslmode=disable&channelBinding=require", "channel binding"},
		{byNumber, "requireAuth=md5", "require_auth"},
	})
	checkTLS(t, testenv.Postgres(t), describe, []tlsCase{
		{byNumber, "requiressl=1", "refused TLS"},
		{byNumber, "ssl=true&sslmode=prefer", "refused TLS"},
		{byNumber, "ssl_min_protocol_version=TLSv1.3", "refused TLS"},
	})
}

func TestMySQLTLS(t *testing.T) {
	t.Parallel()
	const describe = "SHOW SESSION STATUS WHERE variable_name IN ('Ssl_cipher', 'Ssl_version')"
	const plain, secure = "Ssl_version|.", "Ssl_version|TLS"
	address := testenv.MySQLTLS(t)
	authority, err := os.ReadFile(filepath.Join(testenv.Certificates(t), "authority.pem"))
	if err != nil {
		t.Fatal(err)
	}
	checkTLS(t, address, describe, []tlsCase{
		{byNumber, "", secure},
		{byNumber, "useSSL=FALSE", plain},
		{byNumber, "useSSL=true", secure},
		{byNumber, "useSSL=false&sslMode=required", secure},
		{byNumber, "sslMode=VERIFY_CA", "parameter sslCa"},
		{byNumber, "sslMode=VERIFY_CA&sslCa=authority.pem", secure},
		{byNumber, "sslMode=VERIFY_CA&sslCa=millrace.pem", unknownAuthority},
		{byNumber, "sslMode=REQUIRED&ssl-ca=millrace.pem", unknownAuthority},
		{byNumber, "useSSL=true&verifyServerCertificate=TRUE", unknownAuthority},
		{byNumber, "sslMode=VERIFY_IDENTITY&sslCa=authority.pem", wrongHost},
		{byName, "sslMode=VERIFY_IDENTITY&sslCa=authority.pem", secure},
		{byName, "tls=true", unknownAuthority},
		{byNumber, "enabledTLSProtocols=TLSv1.1,TLSv1.2", "TLSv1.2"},
		{byNumber, "tlsCiphersuites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256"},
	})
	checkTLS(t, strings.Replace(address, "mysql:", "jdbc:mariadb:", 1), describe, []tlsCase{
		{byName, "useSsl=true", unknownAuthority},
		{byName, "useSsl=true&trustServerCertificate=true", secure},
		{byName, "useSsl=true&serverSslCert=" + url.QueryEscape(string(authority)), secure},
		{byNumber, "useSsl=true&serverSslCert=authority.pem", wrongHost},
		{byNumber, "useSsl=true&serverSslCert=authority.pem&disableSslHostnameVerification=true", secure},
		{byNumber, "sslMode=verify-ca&serverSslCert=localhost.pem", secure},
	})

	admin, user := mustOpen(t, Config{URL: address}), "u"+strings.ToLower(rand.Text()[:12])
	answer(t, admin, "CREATE USER "+user+"@localhost IDENTIFIED BY 'p' REQUIRE X509")
	defer answer(t, admin, "DROP USER "+user+"@localhost")
	checkTLS(t, "mysql://"+user+":p@"+admin.server+"/", describe, []tlsCase{
		{byNumber, "sslMode=REQUIRED", "Access denied"},
		{byNumber, "sslCert=millrace.pem&sslKey=millrace.key", secure},
	})
}

func TestMySQLNeverFallsBackToPlainTextWhenTLSIsAskedFor(t *testing.T) {
	for _, url := range []string{"mariadb://h/?useSsl=true", "mysql://h/?USESSL=True", "mysql://h/?requireSSL=true",
		"mysql://h/?sslMode=PREFERRED&requireSSL=yes", "mariadb://h/?sslMode=trust", "mysql://h/?tlsVersions=TLSv1.3"} {
		config, _, err := mysqlConfig(&DB{}, Config{URL: url})
		if err != nil || config.TLS == nil || config.AllowFallbackToPlaintext {
			t.Errorf("%s allows plain text: %v", url, err)
		}
	}
}

func TestSQLModeIsAddedTo(t *testing.T) {
	t.Parallel()
	address := testenv.MySQL(t)
	modes := "NO_ZERO_DATE,ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"
	if strings.Contains(answer(t, mustOpen(t, Config{URL: address}), "SELECT VERSION()"), "MariaDB") {
		modes += ",ORACLE,EMPTY_STRING_IS_NULL,TIME_ROUND_FRACTIONAL"
	}
	c := Config{URL: address, Properties: map[string]string{"sessionVariables": "sql_mode='" + modes + "'"}}
	db := mustOpen(t, c)
	got := strings.Split(answer(t, db, "SELECT @@sql_mode"), ",")
	for _, mode := range []string{"NO_ZERO_DATE", "ANSI_QUOTES", "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"} {
		if !slices.Contains(got, mode) {
			t.Errorf("%s lacks %s", got, mode)
		}
	}
	answer(t, db, "CREATE TABLE t (a char(4), b varchar(4), c date)")
	answer(t, db, "INSERT INTO t VALUES ("+db.dialect.literal(`\`)+", '', '2024-02-29')")
	if got := answer(t, db, "SELECT a, b IS NULL, c FROM t"); got != `\|0|2024-02-29` {
		t.Errorf("got %q", got)
	}

	c.ReadOnly = true
	if got := answer(t, mustOpen(t, c), `SELECT "b" || 'a\n' FROM t`); got != `a\n` {
		t.Errorf("a query that was written for the server's mode gives %q", got)
	}
	c.Properties["sessionVariables"] = "time_zone='+05:30'"
	if _, err := Open(t.Context(), c); err == nil || !strings.Contains(err.Error(), "UTC") {
		t.Errorf("another time zone: %v", err)
	}
}

func TestSettingsHoldBehindAPoolerAndDoNotLeak(t *testing.T) {
	t.Parallel()
	direct := testenv.Postgres(t)
	pooled := testenv.Pooled(t, direct)
	admin := mustOpen(t, Config{URL: direct})
	for _, setting := range []string{"timezone = 'Asia/Kolkata'", "datestyle = 'German, DMY'", "intervalstyle = iso_8601",
		"bytea_output = escape", "extra_float_digits = -5", "standard_conforming_strings = off"} {
		answer(t, admin, "ALTER DATABASE "+admin.database+" SET "+setting)
	}
	answer(t, admin, `CREATE SCHEMA "My, Shop"`)
	answer(t, admin, `CREATE TABLE "My, Shop".t (id int)`)
	const values = `SELECT '2024-02-01 10:00+00'::timestamptz::text, '1 day'::interval::text, 'a'::bytea::text, pi()::text,
		current_schema(), current_setting('app.tenant', true)`
	properties := map[string]string{"currentSchema": `Absent, "My, Shop"`, "options": `-c app.tenant=a\ b`}
	for _, address := range []string{direct, pooled} {
		db := mustOpen(t, Config{URL: address, Properties: properties, ReadOnly: true})
		if got, want := answer(t, db, values), `2024-02-01 10:00:00+00|1 day|\x61|3.141592653589793|My, Shop|a b`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if _, err := db.pool.ExecContext(t.Context(), "DELETE FROM t"); err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("a write: %v", err)
		}
		if db.Identity() != admin.Identity() {
			t.Errorf("%s is not %s", db.Identity(), admin.Identity())
		}
	}

	// The pooler has needed only one session so far, so another client gets the same.
	other, err := pgx.Connect(t.Context(), pooled+"?default_query_exec_mode=exec")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close(t.Context())
	var left string
	err = other.QueryRow(t.Context(), `SELECT concat_ws('|', current_setting('bytea_output'), current_schema(),
		current_setting('transaction_read_only'), current_setting('app.tenant'))`).Scan(&left)
	if err != nil || left != "escape|public|off|" {
		t.Errorf("another client finds %q, %v", left, err)
	}

	config, err := PostgresConfig(Config{URL: pooled})
	if err == nil {
		_, err = ConnectPostgres(t.Context(), config)
	}
	if !errors.Is(err, ErrPooled) {
		t.Errorf("a session of its own: %v", err)
	}
}
