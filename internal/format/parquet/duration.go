package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Parquet has no type for a duration. Arrow stores one as a bare integer, and its unit only in a schema of its own.

// arrowTable is a table in that schema's flatbuffer. Arrow's own reader would allocate by its counts unchecked.
type arrowTable struct{ flatbuffers.Table }

func (t arrowTable) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*field)))
}

func (t arrowTable) at(position flatbuffers.UOffsetT) arrowTable {
	return arrowTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t arrowTable) child(field int) arrowTable { return t.at(t.Pos + t.offset(field)) }

// list returns the tables in a field if there are n of them.
func (t arrowTable) list(field, n int) (tables []arrowTable) {
	offset := t.offset(field)
	for i := 0; offset != 0 && t.VectorLen(offset) == n && i < n; i++ {
		tables = append(tables, t.at(t.Vector(offset)+flatbuffers.UOffsetT(4*i)))
	}
	return tables
}

// findDurations marks the leaves that an Arrow schema says are durations.
func findDurations(columns []*node, encoded string) {
	const messageHeader, schemaFields = 2, 1
	// Other tools carry the entry over, and one that is damaged says nothing.
	defer func() { _ = recover() }()
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return
	}
	if binary.LittleEndian.Uint32(message) == 0xffffffff { // the mark that newer writers put before the length
		message = message[4:]
	}
	root := arrowTable{flatbuffers.Table{Bytes: message[4:]}}.at(0)
	for i, field := range root.child(messageHeader).list(schemaFields, len(columns)) {
		markDurations(columns[i], field)
	}
}

func markDurations(n *node, field arrowTable) {
	const typeKind, typeDetails, children = 2, 3, 5
	const durationKind, milliseconds = 18, 1
	if n.leaf != nil {
		if n.typ.Kind == catalog.BigInt && field.offset(typeKind) != 0 && field.GetByte(field.Pos+field.offset(typeKind)) == durationKind {
			details := field.child(typeDetails)
			unit := details.GetInt16Slot(4, milliseconds)
			n.durationDigits, n.typ = new(3*int(unit&3)), catalog.TypeOf(catalog.String)
		}
		return
	}
	if n.typ.Kind == catalog.Map { // which Arrow has as a list of pairs
		field = field.list(children, 1)[0]
	}
	for i, child := range field.list(children, len(n.children)) {
		markDurations(n.children[i], child)
		n.typ.Fields[i].Type = n.children[i].typ
	}
}

// spellDurations writes counts of a unit with some digits of a second in ISO 8601, as intervals are.
func spellDurations(v *abi.Vector, digits int) (*abi.Vector, faults) {
	return mapValues(v, catalog.TypeOf(catalog.String), func(out *abi.Vector, i int) error {
		seconds, negative := strings.CutPrefix(catalog.NewDec(v.Int(i), digits).String(), "-")
		if digits > 0 {
			seconds = strings.TrimSuffix(strings.TrimRight(seconds, "0"), ".")
		}
		if negative {
			out.Data = append(out.Data, '-')
		}
		out.AppendString("PT" + seconds + "S")
		return nil
	})
}
