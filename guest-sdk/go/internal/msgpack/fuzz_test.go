package msgpack

import (
	"bytes"
	"reflect"
	"testing"

	library "github.com/vmihailenco/msgpack/v5"

	"github.com/millrace-project/millrace/abi"
)

// FuzzDecode checks that a message survives our encoding, and that the library reads the same from both.
func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, abi.Map{}.With("a", []any{nil, true, -1, 0.5, "é", []byte{1}}).With("b", abi.Map{})))
	f.Add([]byte("\x83\xa1a\xd1\xff\x00\xa1b\xca\x3f\x80\x00\x00\xa1c\x92\xcc\xff\xd9\x01x"))
	f.Add([]byte("\xdf\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err != nil {
			return
		}
		ours := Append(nil, m)
		if again, err := Decode(ours); err != nil || !bytes.Equal(Append(nil, again), ours) {
			t.Fatalf("%v reads back as %v, %v", m, again, err)
		}
		for _, message := range [][]byte{data, ours} {
			d := library.NewDecoder(bytes.NewReader(message))
			d.SetMapDecoder(decodeInOrder)
			if tree, err := d.DecodeInterface(); err != nil || !bytes.Equal(Append(nil, widened(tree)), ours) {
				t.Fatalf("we read %v; the library reads %v, %v from %x", m, tree, err, message)
			}
		}
	})
}

func decodeInOrder(d *library.Decoder) (any, error) {
	m := abi.Map{}
	n, err := d.DecodeMapLen()
	for ; n > 0 && err == nil; n-- {
		var e abi.Entry
		if e.Key, err = d.DecodeString(); err == nil {
			e.Value, err = d.DecodeInterface()
		}
		m = append(m, abi.Entry{Key: e.Key, Value: widened(e.Value)})
	}
	return m, err
}

// widened turns the library's many number types into those of a tree.
func widened(tree any) any {
	if items, ok := tree.([]any); ok {
		for i := range items {
			items[i] = widened(items[i])
		}
	}
	switch v := reflect.ValueOf(tree); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.CanFloat():
		return v.Float()
	}
	return tree
}
