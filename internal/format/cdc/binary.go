package cdc

import (
	"encoding/hex"
	"errors"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

// Debezium sends bytes in base64 or, with binary.handling.mode=hex, as hex digits in lower case. No message says which.

var errHexOrBase64 = errors.New("the value could be hex or base64; " +
	"say which with --read '{binary_encoding: hex}' or '{binary_encoding: base64}'")

// binaryEvidence is what some values show of their encoding. The greater outweighs the lesser.
type binaryEvidence uint8

const (
	showsNeither binaryEvidence = iota
	showsHex
	showsBase64
)

// sureHexDigits is the length at which only one base64 value in four billion is all hex digits.
const sureHexDigits = 16

func evidenceOf(s string) binaryEvidence {
	switch {
	case len(s)%2 != 0 || strings.TrimLeft(s, "0123456789abcdef") != "":
		return showsBase64
	case len(s)%4 != 0 || len(s) >= sureHexDigits:
		return showsHex
	}
	return showsNeither
}

func (o *Options) mayBeHex(m *message) bool {
	return o.Format == Debezium && m.connector != ownConnector
}

// observeBinaries notes what a message shows of the settled BYTES columns.
func (s *Survey) observeBinaries(t *sample, m *message) {
	if s.given == nil || !s.options.mayBeHex(m) {
		return
	}
	for _, c := range s.given.Columns {
		if c.Type.Kind != catalog.Bytes {
			continue
		}
		for _, member := range m.changes[0].after {
			if strings.EqualFold(member.Key, c.Name) && member.Value[0] == '"' && !s.unsent.has(member.Value) {
				t.binaries[c.Name] = max(t.binaries[c.Name], evidenceOf(json.Unquote(member.Value)))
			}
		}
	}
}

// appendBinary appends the bytes that a string holds. sampled is what its column's values in the sample showed.
func (o *Options) appendBinary(v *abi.Vector, s string, sampled binaryEvidence) (err error) {
	shown := sampled
	switch {
	case o.binary == "hex":
		shown = showsHex
	case o.binary == "base64" || s == "":
		shown = showsBase64
	case shown == showsNeither:
		shown = evidenceOf(s)
	}
	switch shown {
	case showsNeither:
		return errHexOrBase64
	case showsBase64:
		return text.Parse(v, s)
	}
	data, err := hex.AppendDecode(v.Data, []byte(s))
	if err != nil {
		return errors.New("the value is not hex, as its column was taken to be; set binary_encoding, or declare STRING")
	}
	v.Data = data
	v.End()
	return nil
}
