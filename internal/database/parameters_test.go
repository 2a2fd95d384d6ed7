package database

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// configure reads a URL as Open does, without connecting.
func configure(c Config) (err error) {
	switch DialectOf(c.URL) {
	case PostgreSQL:
		_, err = PostgresConfig(c)
	case MySQL:
		_, _, err = mysqlConfig(&DB{}, c)
	default:
		_, err = sqliteParameters(c)
	}
	return err
}

func TestParametersAreObeyedOrRefused(t *testing.T) {
	const pg, my, maria = "jdbc:postgresql://localhost/db?", "jdbc:mysql://localhost/db?", "jdbc:mariadb://localhost/db?"
	file := "jdbc:sqlite:" + filepath.Join(t.TempDir(), "absent.db") + "?"
	for url, want := range map[string]string{
		my + "useSSL=false&serverTimezone=Asia/Shanghai&rewriteBatchedStatements=true&useUnicode=true&characterEncoding=UTF-8": "",
		my + "allowPublicKeyRetrieval=true&autoReconnect=true&allowMultiQueries=true&useCursorFetch=true&useServerPrepStmts=1": "",
		my + "zeroDateTimeBehavior=convertToNull&tinyInt1isBit=false&serverTimezone=GMT%2B8&useLegacyDatetimeCode=false":       "",
		my + "useSSL=false&requireSSL=false&verifyServerCertificate=false":                                                     "",
		pg + "loggerLevel=OFF&reWriteBatchedInserts=true&stringtype=unspecified&prepareThreshold=0&tcpKeepAlive=true":          "",
		pg + "gssencmode=disable&sslcompression=0&keepalives_idle=5&options=-c%20timezone=UTC&sslResponseTimeout=5":            "",
		file + "journal_mode=WAL&busy_timeout=100&_pragma=synchronous(0)&foreign_keys=on":                                      "",

		my + "sslMode=DISABLED&useSSL=true":                          "contradict",
		my + "useSSL=false&requireSSL=true":                          "contradict",
		my + "sslMode=REQUIRED&SSLMODE=DISABLED":                     "contradict",
		my + "sslMode=REQUIRED&ssl-mode=DISABLED":                    "contradict",
		maria + "sslMode=verify-full&trustServerCertificate=true":    "contradict",
		maria + "sslMode=verify-full&disableSslHostnameVerification": "contradict",
		my + "useSSL=maybe":                                          "true or false",
		my + "sslMode=verify":                                        "VERIFY_CA",
		my + "tls=custom":                                            "VERIFY_CA",
		my + "sslMod=REQUIRED":                                       "sslMod cannot be obeyed",
		my + "trustCertificateKeyStoreUrl=file:store.jks":            "as sslCa",
		my + "clientCertificateKeyStorePassword=hunter2":             "as sslCert and sslKey",
		maria + "keyStore=store.p12":                                 "as sslCert and sslKey",
		my + "enabledTLSProtocols=TLSv1,TLSv1.1":                     "neither",
		my + "tlsCiphersuites=TLS_RSA_WITH_RC4_128_SHA":              "no cipher suite",
		my + "sslCa=absent.pem":                                      "absent.pem",
		my + "ssl-crl=revoked.pem":                                   "cannot be obeyed",
		my + "serverRSAPublicKeyFile=key.pem":                        "cannot be obeyed",
		my + "allowPublicKeyRetrieval=false":                         "sslMode=REQUIRED",
		my + "socksProxyHost=localhost":                              "cannot be obeyed",
		my + "maxRows=10":                                            "LIMIT",
		my + "zeroDateTimeBehavior=round":                            "CONVERT_TO_NULL",
		my + "foreign_key_checks=0":                                  "sessionVariables",
		maria + "timezone=Asia/Kolkata":                              "UTC",

		pg + "ssl=true&sslmode=disable":                                             "contradict",
		pg + "requiressl=1&sslmode=disable":                                         "contradict",
		pg + "sslnegotiation=direct&sslmode=disable":                                "contradict",
		pg + "sslmode=verify-ca&sslfactory=org.postgresql.ssl.NonValidatingFactory": "contradict",
		pg + "sslfactory=com.example.Factory":                                       "sslrootcert",
		pg + "sslhostnameverifier=com.example.Verifier":                             "cannot be obeyed",
		pg + "sslcrl=revoked.pem":                                                   "cannot be obeyed",
		pg + "gssEncMode=require":                                                   "cannot be obeyed",
		pg + "requirepeer=postgres":                                                 "cannot be obeyed",
		pg + "ssl_max_protocol_version=TLSv1.1":                                     "neither",
		pg + "options=-c%20TimeZone=Asia/Kolkata":                                   "UTC",
		pg + "role=reader":                                                          "options=-c role",
		pg + "app.tenant=7":                                                         "options=-c",

		file + "mode=ro":              "read-only",
		file + "mode=memory":          "ro, rw or rwc",
		file + "mode=rw":              "absent.db",
		file + "password=hunter2":     "cannot be obeyed",
		file + "_pragma=key(hunter2)": "cannot be obeyed",
		file + "date_class=INTEGER":   "cannot be obeyed",
	} {
		err := configure(Config{URL: url})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
	err := configure(Config{URL: my + "sslMode=REQUIRED", Properties: map[string]string{"sslmode": "DISABLED"}})
	if err == nil || !strings.Contains(err.Error(), "contradict") {
		t.Errorf("a property that weakens the url: %v", err)
	}
}

func TestNamedTables(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT a, b FROM t, `d`.`u v` x JOIN (w, y) ON t.order = x.from, z ORDER BY a, b":        "t|d.u v|w|y|z",
		"SELECT 'FROM s', EXTRACT(YEAR FROM d) /* FROM c */ FROM (SELECT * FROM t) q # FROM h":    "t",
		"WITH t AS (SELECT * FROM t), u AS (SELECT 1) SELECT * FROM u, t UNION SELECT * FROM v":   "t|v",
		"select `t`.`a` AS `a` from ((`d`.`t` join `d`.`u` on(1)) left join `d`.`v` on(a = b))":   "d.t|d.u|d.v",
		"SELECT (SELECT max(a) FROM u), a FROM t FORCE INDEX (i, j) WHERE a IN (SELECT 1 FROM v)": "u|t|v",
	} {
		var got []string
		for _, path := range namedTables(MySQL, query) {
			got = append(got, strings.Join(path, "."))
		}
		if !slices.Equal(got, strings.Split(want, "|")) {
			t.Errorf("%s: got %q, want %s", query, got, want)
		}
	}
}

func TestUnsteady(t *testing.T) {
	for condition, want := range map[string]string{
		"(status IN ('new', 'nowhere') AND lower(a) <> 'b')": "",
		"day > '2024-01-01' -- before now()":                 "",
		"day > now() - interval '1 day'":                     "now",
		"day = CURRENT_DATE":                                 "CURRENT_DATE",
		"day = date('now')":                                  "'now'",
		"day = date()":                                       "date",
		"owner = current_user":                               "current_user",
		"id IN (SELECT id FROM chosen)":                      "SELECT",
		"is_wanted(id)":                                      "is_wanted",
	} {
		if got := Unsteady(PostgreSQL, condition); got != want {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}
