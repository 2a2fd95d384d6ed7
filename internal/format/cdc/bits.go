package cdc

import (
	"encoding/base64"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// appendBits appends a bit string that Debezium sent with its low byte first, and without its high zero bytes.
// It becomes bytes with the high one first, binary digits or a number. length is the column's, or 0 if it has none.
func appendBits(v *abi.Vector, sent string, length int) error {
	data, err := base64.StdEncoding.DecodeString(sent)
	if err != nil {
		return errors.New("the value is not a bit string in base64")
	}
	slices.Reverse(data)
	n := new(big.Int).SetBytes(data)
	switch v.Type.Kind {
	case catalog.Bytes:
		v.Data = append(append(v.Data, make([]byte, max((length+7)/8-len(data), 0))...), data...)
		v.End()
	case catalog.String:
		digits := n.Text(2)
		v.AppendString(strings.Repeat("0", max(length-len(digits), 0)) + digits)
	default:
		if n.BitLen() > 128 {
			return errMismatch(v, "a long bit string")
		}
		return text.Parse(v, n.String())
	}
	return nil
}
