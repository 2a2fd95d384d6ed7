package database

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
)

// tlsMode says how much TLS a connection must have. A greater one is stricter.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsAllowed
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsModes has every driver's words for them.
var tlsModes = map[string]tlsMode{
	"disable": tlsDisabled, "disabled": tlsDisabled, "false": tlsDisabled, "0": tlsDisabled,
	"allow": tlsAllowed, "prefer": tlsPreferred, "preferred": tlsPreferred,
	"require": tlsRequired, "required": tlsRequired, "trust": tlsRequired, "skipverify": tlsRequired,
	"verifyca": tlsVerifyCA, "verifyfull": tlsVerifyIdentity, "verifyidentity": tlsVerifyIdentity,
	"true": tlsVerifyIdentity, "1": tlsVerifyIdentity,
}

// tlsDemand gathers what a URL's parameters ask for. The strictest wins, unless another forbids it.
type tlsDemand struct {
	p    *parameters
	mode tlsMode
	// by names the parameter that asked for the mode.
	by string
}

// atLeast takes a parameter that asks for a mode.
func (d *tlsDemand) atLeast(mode tlsMode, name string) {
	switch {
	case d.mode == tlsDisabled:
		d.p.contradict(d.by, name)
	case mode > d.mode:
		d.mode, d.by = mode, name
	}
}

// implied takes a parameter, such as a certificate, that is of use only in some mode.
// It may be absent, and it is idle if TLS is switched off.
func (d *tlsDemand) implied(mode tlsMode, given parameter) {
	if given.value != "" && d.mode != tlsDisabled {
		d.atLeast(mode, given.name)
	}
}

// atMost takes a parameter that forbids a stricter mode. It comes after the others.
func (d *tlsDemand) atMost(mode tlsMode, name string) {
	if d.mode > mode {
		d.p.contradict(d.by, name)
	}
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.0": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11,
	"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// tlsLimits are the versions and the cipher suites that a URL allows.
type tlsLimits struct {
	oldest, newest uint16
	// suites is nil if any will do.
	suites []uint16
}

func takeTLSLimits(d *tlsDemand) tlsLimits {
	p := d.p
	l := tlsLimits{oldest: tls.VersionTLS12, newest: tls.VersionTLS13}
	versions := func(keys ...string) (listed []uint16) {
		given := p.find(keys...)
		for _, name := range splitNames(given.value) {
			version, known := tlsVersions[strings.ToLower(name)]
			if !known {
				p.fail("the url's parameter %s must name TLSv1.2 or TLSv1.3", given.name)
			}
			listed = append(listed, version)
		}
		d.implied(tlsRequired, given)
		return listed
	}
	if listed := versions("tlsversions", "tlsversion", "enabledtlsprotocols", "enabledsslprotocolsuites"); listed != nil {
		l.oldest, l.newest = max(l.oldest, slices.Min(listed)), slices.Max(listed)
	}
	for _, version := range versions("sslminprotocolversion") {
		l.oldest = max(l.oldest, version)
	}
	for _, version := range versions("sslmaxprotocolversion") {
		l.newest = min(l.newest, version)
	}
	if l.oldest > l.newest {
		p.fail("the url's parameters allow neither TLSv1.2 nor TLSv1.3; allow one of them")
	}
	if given := p.find("tlsciphersuites", "enabledsslciphersuites", "sslcipher"); given.value != "" {
		d.implied(tlsRequired, given)
		l.allowSuites(splitNames(strings.ToUpper(given.value)))
		if l.suites == nil {
			p.fail("the url's parameter %s has no cipher suite that is secure and fits the version of TLS; "+
				"use names such as TLS_AES_128_GCM_SHA256", given.name)
		}
	}
	return l
}

func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",;: ", r) })
}

// allowSuites keeps the named suites, and the versions that have one of them.
func (l *tlsLimits) allowSuites(names []string) {
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		version := slices.Max(suite.SupportedVersions)
		if slices.Contains(names, suite.Name) && l.oldest <= version && version <= l.newest {
			l.suites, versions = append(l.suites, suite.ID), append(versions, version)
		}
	}
	if versions != nil {
		l.oldest, l.newest = slices.Min(versions), slices.Max(versions)
	}
}

// apply limits a configuration, which is nil for a connection without TLS.
func (l tlsLimits) apply(config *tls.Config) {
	if config == nil {
		return
	}
	config.MinVersion, config.MaxVersion, config.CipherSuites = l.oldest, l.newest, l.suites
	if l.suites == nil {
		return
	}
	// Go offers all of TLS 1.3's suites, so the server's choice is checked.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !slices.Contains(l.suites, state.CipherSuite) {
			return errors.New("the server chose the TLS cipher suite " + tls.CipherSuiteName(state.CipherSuite) + ", which the url does not list")
		}
		return nil
	}
}
