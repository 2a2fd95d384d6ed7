package lsm

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"
)

// FuzzSegment checks that entries come back as written, and that damage to their blocks or index is at worst ErrDamaged.
func FuzzSegment(f *testing.F) {
	f.Add([]byte("a=1,b=,c=333,=x,b"), uint16(0), []byte{0xff})
	f.Add([]byte("k=v,key=value,kez=*,l=*,m=*"), uint16(4), []byte{0x80, 0x80, 0x80})
	f.Fuzz(func(t *testing.T, entries []byte, at uint16, damage []byte) {
		medium, model := memory{}, map[string][]byte{}
		tree := open(t, medium, nil)
		var keys [][]byte
		for entry := range bytes.SplitSeq(entries[:min(len(entries), 300)], []byte(",")) {
			key, value, put := bytes.Cut(entry, []byte("="))
			if value = append([]byte{}, bytes.ReplaceAll(value, []byte("*"), make([]byte, blockBytes/3))...); put {
				model[string(key)] = value
			} else {
				delete(model, string(key))
				value = nil
			}
			keys = append(keys, key)
			if check(t, tree.Put(key, value)); len(key)%4 == 3 {
				check(t, tree.Flush())
			}
		}
		check(t, tree.Flush())

		values, scanned := make([][]byte, len(keys)), map[string][]byte{}
		read := func() error {
			for s := range medium {
				s.index.Store(nil)
			}
			tree := open(t, medium, tree.Segments())
			return errors.Join(tree.Get(keys, values), tree.Scan(nil, func(key, value []byte) error {
				scanned[string(key)] = value
				return nil
			}))
		}
		if check(t, read()); !maps.EqualFunc(model, scanned, bytes.Equal) {
			t.Fatalf("a scan gave %q, not %q", scanned, model)
		}
		for i, key := range keys {
			if want, ok := model[string(key)]; ok != (values[i] != nil) || !bytes.Equal(want, values[i]) {
				t.Fatalf("key %q has %q, not %q", key, values[i], want)
			}
		}

		for s, parts := range medium {
			part := slices.Clone(parts[at%2])
			copy(part[int(at/2)%len(part):], damage)
			parts[at%2] = part
			medium[s] = parts
		}
		if err := read(); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
