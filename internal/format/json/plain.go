package json

import (
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

const (
	keyBytes       = 16
	timestampBytes = len(`"2024-02-29T10:00:00"`)
)

// keyStart is the first bytes of a key, to be compared without a call.
type keyStart struct{ words, masks [2]format.Word }

func newKeyStart(key string) (k keyStart) {
	for i := range min(len(key), keyBytes) {
		k.words[i/8] |= format.Word(key[i]) << (i % 8 * 8)
		k.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return k
}

// plainMembers is the quick way through an object, from the key of field next.
// It goes on while keys are in order, values are spelled in the commonest way and
// a comma follows. It returns the field that it stopped at, and leaves faults to the slow way.
func (d *Decoder) plainMembers(n *node, columns []*abi.Vector, row, next int) int {
	s, i := d.s, d.i
	for ; next < len(n.parts)-1; next++ {
		p, v := &n.parts[next], columns[next]
		at := i + len(p.key)
		if at+keyBytes > len(s) || v.Len != row ||
			(format.Load(s, i)^p.start.words[0])&p.start.masks[0]|(format.Load(s, i+8)^p.start.words[1])&p.start.masks[1] != 0 ||
			len(p.key) > keyBytes && s[i:at] != p.key {
			break
		}
		if s[at] == ' ' {
			at++
		}
		end := at
		switch kind := v.Type.Kind; {
		case kind == catalog.String && s[at] == '"':
			end = max(format.AppendUntil(v, s, at+1, '\\', '"')+1, at)
		case kind == catalog.BigInt, kind == catalog.Double, kind == catalog.Int:
			end += format.AppendNumber(v, s[at:], false)
		case kind == catalog.Boolean && strings.HasPrefix(s[at:], "true"):
			v.AppendBool(true)
			end += len("true")
		case kind == catalog.Boolean && strings.HasPrefix(s[at:], "false"):
			v.AppendBool(false)
			end += len("false")
		case kind == catalog.Timestamp && at+timestampBytes < len(s):
			if t := s[at : at+timestampBytes]; t[0] == '"' && t[11] == 'T' && t[20] == '"' && d.plan.values.ParsePlain(v, t[1:20]) {
				end += timestampBytes
			}
		}
		if end == at {
			break
		}
		if end+1 >= len(s) || s[end] != ',' {
			v.Truncate(row)
			break
		}
		if i = end + 1; s[i] == ' ' {
			i++
		}
	}
	d.i = i
	d.peek()
	return next
}
