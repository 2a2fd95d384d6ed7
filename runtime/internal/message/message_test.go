package message

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
)

func TestRoundTrip(t *testing.T) {
	want := abi.Map{{Key: "z", Value: []any{nil, true, int64(-1), int64(200), int64(math.MaxInt64), 1.5, "é", "", []byte{0xff}, []any{}}}, {Key: "a", Value: abi.Map{}}}
	b, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(b); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for n := range b {
		if _, err := Decode(b[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	const key = "\x81\xa1k"
	for _, c := range [][2]string{
		{"\x90", "not a MessagePack map"},
		{"\x80\x00", "follow its end"},
		{"\x81\x01\x01", "not a string"},
		{"\x82\xa1k\x01\xa1k\x01", "twice"},
		{"\xdf\xff\xff\xff\xff", "ends too early"},
		{key + "\xdd\xff\xff\xff\xff", "ends too early"},
		{key + "\xdb\xff\xff\xff\xff", "ends too early"},
		{key + "\xd4\x01\x00", "extension"},
		{key + "\xa1\xff", "not UTF-8"},
		{key + "\xcf\xff\xff\xff\xff\xff\xff\xff\xff", "beyond"},
		{key + strings.Repeat("\x91", abi.MaxMessageDepth) + "\x00", "deeper than 256"},
		{key + "\xdd\x00\x30\x00\x00" + strings.Repeat("\x00", 0x300000), "more than"},
	} {
		if _, err := Decode([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.20q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestEncodeRefusesDeepTrees(t *testing.T) {
	var lists, maps any
	for range abi.MaxMessageDepth {
		lists, maps = []any{lists}, abi.Map{{Key: "k", Value: maps}}
	}
	for _, tree := range []any{lists, maps} {
		if _, err := Encode(abi.Map{{Key: "k", Value: tree}}); !errors.Is(err, errTooDeep) {
			t.Errorf("got %v", err)
		}
	}
}
