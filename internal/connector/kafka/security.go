package kafka

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace-project/millrace/pipeline"
)

// security returns the options for TLS and SASL. Their settings without the
// protocol are refused, since the user would take a bare connection for a safe one.
func (s *settings) security(setup *pipeline.Setup) (opts []kgo.Opt) {
	protocol := s.choice("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	secure, signsIn := strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
	for name := range s.values {
		if strings.HasPrefix(name, "ssl.") && !secure {
			s.fail(name, "needs the security.protocol SSL or SASL_SSL")
		} else if strings.HasPrefix(name, "sasl.") && !signsIn {
			s.fail(name, "needs the security.protocol SASL_SSL or SASL_PLAINTEXT")
		}
	}
	if secure {
		opts = append(opts, kgo.DialTLSConfig(s.tls(setup)))
	}
	if signsIn {
		opts = append(opts, kgo.SASL(s.sasl()))
	}
	return opts
}

// jaasOption matches name="value", with single quotes or none too.
var (
	jaasOption = regexp.MustCompile(`(?s)(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`(?s)\\(.)`)
)

func (s *settings) sasl() sasl.Mechanism {
	login := map[string]string{"username": s.text("sasl.username"), "password": s.text("sasl.password")}
	for _, m := range jaasOption.FindAllStringSubmatch(s.text("sasl.jaas.config"), -1) {
		login[m[1]] = jaasEscape.ReplaceAllString(m[2]+m[3], "$1") + m[4]
	}
	mechanism := s.choice("sasl.mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	user, password := login["username"], login["password"]
	if user == "" || password == "" {
		s.fail("sasl.jaas.config", `must hold username="..." password="..."; or set sasl.username and sasl.password`)
	}
	switch auth := (scram.Auth{User: user, Pass: password, IsToken: login["tokenauth"] == "true"}); mechanism {
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return auth.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

func (s *settings) tls(setup *pipeline.Setup) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.choice("ssl.protocol", "TLS", "TLSv1.2", "TLSv1.3") == "TLSv1.2" {
		c.MaxVersion = tls.VersionTLS12
	}
	if trusted := s.store(setup, "truststore", s.text("ssl.truststore.certificates")); trusted != nil {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(trusted) {
			s.fail("ssl.truststore", "holds no certificate")
		}
	}
	if own := s.store(setup, "keystore", s.text("ssl.keystore.key")+"\n"+s.text("ssl.keystore.certificate.chain")); own != nil {
		pair, err := tls.X509KeyPair(own, own)
		if bytes.Contains(own, []byte("ENCRYPTED")) {
			s.fail("ssl.keystore", "holds an encrypted key; decrypt it with `openssl pkey`")
		} else if err != nil {
			s.fail("ssl.keystore", "must hold a private key and its certificate: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	const identification = "ssl.endpoint.identification.algorithm"
	if value, given := s.values[identification]; s.choice(identification, "https", "none") == "none" || given && value == "" {
		// As in Java, the host's name is then not checked, but its certificate still is.
		c.InsecureSkipVerify, c.VerifyConnection = true, func(state tls.ConnectionState) error {
			o := x509.VerifyOptions{Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				o.Intermediates.AddCert(certificate)
			}
			if _, err := state.PeerCertificates[0].Verify(o); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return c
}

// store returns the PEM text of a trust store or a key store, given in place or as a file; or nil.
func (s *settings) store(setup *pipeline.Setup, kind, inPlace string) []byte {
	const convert = "; export a JKS or PKCS12 store with `keytool -list -rfc` or `openssl pkcs12 -nodes`"
	prefix := "ssl." + kind
	if t := s.text(prefix + ".type"); t != "" && !strings.EqualFold(t, "PEM") {
		s.fail(prefix+".type", "must be PEM"+convert)
	}
	path := s.text(prefix + ".location")
	if strings.TrimSpace(inPlace) != "" {
		return []byte(inPlace)
	} else if path == "" {
		return nil
	}
	text, err := os.ReadFile(setup.Path(path))
	if err != nil {
		s.fail(prefix+".location", "cannot be read: %w", err)
	} else if !bytes.Contains(text, []byte("-----BEGIN")) {
		s.fail(prefix+".location", "must be a PEM file"+convert)
	}
	return text
}
