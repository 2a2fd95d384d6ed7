package kafka_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestSASLAndTLS(t *testing.T) {
	t.Parallel()
	const password = "millrace-test-password"
	login := func(mechanism, password string) string {
		return fmt.Sprintf(`sasl.mechanism: %s, sasl.jaas.config: 'some.LoginModule required username="millrace" password="%s";'`, mechanism, password)
	}
	const trust = "ssl.truststore.type: PEM, ssl.truststore.location: own.pem"
	for name, c := range map[string]struct{ listener, config, fault string }{
		"PLAIN":            {"_SASL", "security.protocol: SASL_PLAINTEXT, " + login("PLAIN", password), ""},
		"SCRAM-SHA-256":    {"_SASL", "security: {protocol: SASL_PLAINTEXT}, " + login("SCRAM-SHA-256", password), ""},
		"SCRAM over TLS":   {"_SASL_TLS", "security.protocol: SASL_SSL, " + trust + ", " + login("SCRAM-SHA-512", password), ""},
		"mutual TLS":       {"_TLS", "security.protocol: SSL, ssl.keystore.location: own.pem, " + trust, ""},
		"wrong password":   {"_SASL", "security.protocol: SASL_PLAINTEXT, " + login("SCRAM-SHA-512", password+"2"), "refused the login"},
		"stray comma":      {"_SASL", "security.protocol: SASL_PLAINTEXT, sasl.password: a," + password, "holds a comma"},
		"no login":         {"_SASL", "", "security.protocol"},
		"no TLS":           {"_TLS", "", "security.protocol"},
		"no client key":    {"_TLS", "security.protocol: SSL, " + trust, "kafka.config"},
		"unknown issuer":   {"_SASL_TLS", "security.protocol: SASL_SSL, " + login("PLAIN", password), "check the ssl settings"},
		"any host, issuer": {"_TLS", "security.protocol: SSL, ssl.keystore.location: own.pem, ssl.endpoint.identification.algorithm: ''", "check the ssl settings"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			pem, err := os.ReadFile(testenv.Kafka(t, "_KEYSTORE"))
			r.check(err)
			r.check(os.WriteFile(filepath.Join(r.dir, "own.pem"), pem, 0o600))
			r.topic("@in", 1)
			r.produce("@in", numbered(0, 2)...)
			options := fmt.Sprintf("bootstrap.servers: '%s', kafka.config: {%s}", testenv.Kafka(t, c.listener), c.config)
			r.write("job.yaml", "source: [{Kafka: {topic: @in, "+options+"}}]\nsink: [{Kafka: {topic: @out, semantics: EXACTLY_ONCE, "+options+"}}]")
			commands := [][]string{{"run", "job.yaml"}}
			if c.fault == "" {
				commands = append(commands, []string{"plan", "job.yaml", "--json"})
			}
			for _, command := range commands {
				p := r.start(command...)
				if r.exits(p, 2*min(len(c.fault), 1), c.fault); strings.Contains(p.stdout.String()+p.stderr.String(), password) {
					t.Errorf("%s shows the password", command[0])
				}
			}
			if c.fault != "" {
				return
			}
			r.equal(r.messages("@out"), numbered(0, 2)...)
			r.check(filepath.WalkDir(filepath.Join(r.dir, "home"), func(path string, _ fs.DirEntry, err error) error {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(password)) {
					t.Errorf("%s holds the password", path)
				}
				return err
			}))
		})
	}
}
