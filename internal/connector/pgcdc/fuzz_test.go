package pgcdc

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/catalog"
)

// FuzzDecode checks that a replication message gives whole rows or an error, that the text
// of an insert arrives unchanged, and that a saved position reads back.
func FuzzDecode(f *testing.F) {
	const tuple = "\x00\x03t\x00\x00\x00\x017t\x00\x00\x00\x02hin"
	for kind, message := range []string{"N" + tuple, "O" + tuple + "N\x00\x03t\x00\x00\x00\x01xun", "K" + tuple, `{"lsn":"0/1A","slot":"s"}` + "\n{}"} {
		f.Add([]byte(message), uint8(kind), kind == 1)
	}
	table, err := catalog.Aliases(nil).ParseSchema("id INT, name BYTES, tags ARRAY<STRING>")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte, kind uint8, whole bool) {
		l := &layout{Whole: whole, Key: []int16{1}, Columns: []column{{Num: 1}, {Num: 2}, {Num: 3}}, table: table}
		name := append([]byte("x"), data...)
		var c changes
		c.add(change{layout: l, kind: "IUD"[kind%3], number: 1}, data)
		c.add(change{layout: l, kind: 'I', number: 2},
			slices.Concat([]byte("N\x00\x03nt"), binary.BigEndian.AppendUint32(nil, uint32(len(name))), name, []byte("n")))
		if parts, err := c.decode(); err == nil {
			b := parts[0].Batch
			if b.Len < 2 || len(b.Positions) != b.Len || b.EventTimes.Len != b.Len {
				t.Fatalf("two changes gave %+v", parts[0])
			}
			for _, v := range b.Columns {
				if v.Len != b.Len {
					t.Fatalf("a column has %d values for %d rows", v.Len, b.Len)
				}
			}
			if got := b.Columns[1].Bytes(b.Len - 1); !bytes.Equal(got, name) {
				t.Fatalf("the next insert has %q, not %q", got, name)
			}
		}
		if p, err := parsePosition(data); err == nil && p.parseLayouts(data) == nil {
			saved := (&source{slot: p.Slot}).position(p.lsn, p.layouts)()
			again, err := parsePosition(saved)
			if err != nil || again.parseLayouts(saved) != nil || again.lsn != p.lsn || again.Slot != p.Slot || len(again.layouts) != len(p.layouts) {
				t.Fatalf("%s does not read back: %v", saved, err)
			}
		}
	})
}
