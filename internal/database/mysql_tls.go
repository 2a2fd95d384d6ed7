package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// setMySQLTLS obeys the TLS parameters of Connector/J, MariaDB's connector, the mysql client and the Go driver.
func setMySQLTLS(config *mysql.Config, p *parameters, host string, mariaURL bool) error {
	authority := p.find("sslca", "serversslcert", "sslrootcert")
	certificate, key := p.find("sslcert"), p.find("sslkey")
	d := mysqlTLSDemand(p, authority, mariaURL)
	d.implied(tlsRequired, certificate)
	d.implied(tlsRequired, key)
	limits := takeTLSLimits(d)
	// Without TLS, the driver fetches the server's key whenever a password needs it.
	if retrieval := p.flag("allowpublickeyretrieval"); retrieval.off && d.mode < tlsRequired {
		p.unsupported(retrieval.name, "add sslMode=REQUIRED, with which no key is retrieved")
	}
	if d.mode == tlsDisabled || p.err != nil {
		return p.err
	}

	c := &tls.Config{ServerName: host, InsecureSkipVerify: d.mode < tlsVerifyIdentity} //nolint:gosec // as the URL asks
	limits.apply(c)
	var err error
	if authority.value != "" {
		if c.RootCAs, err = loadAuthorities(p, authority.value); err != nil {
			return fmt.Errorf("the url's parameter %s: %w", authority.name, err)
		}
	}
	if d.mode == tlsVerifyCA {
		c.VerifyPeerCertificate = func(chain [][]byte, _ [][]*x509.Certificate) error { return verifyChain(chain, c.RootCAs) }
	}
	if certificate.value+key.value != "" {
		pair, err := tls.LoadX509KeyPair(p.path(certificate.value), p.path(cmp.Or(key.value, certificate.value)))
		if err != nil {
			return fmt.Errorf("the url's parameters sslCert and sslKey must be PEM files with no password: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	config.TLS, config.AllowFallbackToPlaintext = c, d.mode < tlsRequired
	return nil
}

// mysqlTLSDemand works out the mode from sslMode and the switches that came before it.
func mysqlTLSDemand(p *parameters, authority parameter, mariaURL bool) *tlsDemand {
	d := &tlsDemand{p: p}
	d.mode, d.by = choose(p, tlsModes, "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", "sslmode", "tls")
	var (
		use     = p.flag("usessl", "ssl")
		require = p.flag("requiressl")
		verify  = p.flag("verifyservercertificate")
		trust   = p.flag("trustservercertificate")
		anyHost = p.flag("disablesslhostnameverification")
	)
	switch named := d.mode != tlsUnset; {
	case use.off && !named: // every driver lets sslMode switch TLS on in spite of it
		d.mode, d.by = tlsDisabled, use.name
	case !use.on:
	case named, trust.on, verify.off && !require.off:
		d.atLeast(tlsRequired, use.name)
	case mariaURL && anyHost.on:
		d.atLeast(tlsVerifyCA, use.name)
	case mariaURL && !verify.off: // MariaDB's connector verifies unless it is told not to
		d.atLeast(tlsVerifyIdentity, use.name)
	case !require.off:
		d.atLeast(tlsRequired, use.name)
	}
	if require.on {
		d.atLeast(tlsRequired, require.name)
	}
	if verify.on {
		d.atLeast(tlsVerifyCA, verify.name)
	}
	if trust.off && d.mode >= tlsRequired {
		d.atLeast(tlsVerifyCA, trust.name)
	}
	if anyHost.off && d.mode >= tlsRequired && !trust.on {
		d.atLeast(tlsVerifyIdentity, anyHost.name)
	}
	d.implied(tlsVerifyCA, authority)
	if trust.on {
		d.atMost(tlsRequired, trust.name)
	}
	if anyHost.on {
		d.atMost(tlsVerifyCA, anyHost.name)
	}
	return d
}

// loadAuthorities reads PEM certificates from a file or, as MariaDB's connector allows, from the value itself.
func loadAuthorities(p *parameters, value string) (*x509.CertPool, error) {
	text := []byte(value)
	if !strings.HasPrefix(value, "-----BEGIN") {
		var err error
		if text, err = os.ReadFile(p.path(value)); err != nil {
			return nil, err
		}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds no certificate in PEM form")
	}
	return pool, nil
}

// verifyChain checks who signed a server's certificate, but not which host it is for. Nil roots are the system's.
func verifyChain(chain [][]byte, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	var leaf *x509.Certificate
	for _, raw := range chain {
		certificate, err := x509.ParseCertificate(raw)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(certificate)
		leaf = cmp.Or(leaf, certificate)
	}
	if _, err := leaf.Verify(options); err != nil { // the handshake has refused an empty chain
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}
