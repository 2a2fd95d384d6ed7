package csv

import (
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

// inPlace returns how many of the first fields plainFields may read: those that
// feed the column in their own place, short of a record's last.
func (r *Reader) inPlace(sources []int) (n int) {
	if len(r.delimiter) != 1 || !strings.Contains(",;|\t\x01", r.delimiter) || r.spaced || r.options.Null != "" || r.escape != 0 {
		return 0
	}
	for n < min(len(sources), r.width-1) && sources[n] == n {
		n++
	}
	return n
}

// plainFields is the quick way through a record, which splits and parses at once.
// It goes on while values are spelled in the commonest way and a delimiter follows,
// and returns how many it read and where the next starts. Faults are left to the slow way.
func (d *decoder) plainFields(columns []*abi.Vector, s string) (n, i int) {
	delimiter, values := d.delimiter[0], &d.options.Values
	for ; n < len(columns) && i < len(s); n++ {
		v, end := columns[n], 0
		switch kind := v.Type.Kind; {
		case s[i] == delimiter:
			v.AppendNull()
			i++
			continue
		case kind == catalog.String:
			end = format.AppendUntil(v, s, i, delimiter, delimiter)
		case (kind == catalog.BigInt || kind == catalog.Double || kind == catalog.Int) && values.Point != ',':
			if end = i + format.AppendNumber(v, s[i:], false); end > i && (end == len(s) || s[end] != delimiter) {
				v.Truncate(v.Len - 1)
				return n, i
			}
		default:
			if size := strings.IndexByte(s[i:], delimiter); size > 0 && values.ParsePlain(v, s[i:i+size]) {
				end = i + size
			}
		}
		if end <= i {
			break
		}
		i = end + 1
	}
	return n, i
}
