package msgpack

import (
	"math"
	"reflect"
	"strings"
	"testing"

	library "github.com/vmihailenco/msgpack/v5"

	"github.com/millrace-project/millrace/abi"
)

func TestAgreesWithTheLibrary(t *testing.T) {
	for _, value := range []any{nil, true, int64(-33), int64(200), int64(math.MinInt64), 0.1, "", strings.Repeat("s", 300),
		[]byte{1}, make([]any, 70_000), []any{"a", []any{}}} {
		message := map[string]any{"k": value}
		packed, err := library.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := Decode(packed)
		if err != nil || !reflect.DeepEqual(tree, abi.Map{{Key: "k", Value: value}}) {
			t.Fatalf("%.40v: decoded as %.40v, %v", value, tree, err)
		}
		var back map[string]any
		if err := library.Unmarshal(Append(nil, tree), &back); err != nil || !reflect.DeepEqual(back, message) {
			t.Errorf("%.40v: came back as %.40v, %v", value, back, err)
		}
		if _, err := Decode(packed[:len(packed)-1]); err == nil {
			t.Errorf("%.40v: a cut message was accepted", value)
		}
	}
}
