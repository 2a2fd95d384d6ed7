package config

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/millrace-project/millrace/abi"
)

// Tree is an option tree that keeps the order of its keys in JSON.
type Tree struct{ Value any }

// MarshalJSON implements json.Marshaler.
func (t Tree) MarshalJSON() ([]byte, error) {
	switch v := t.Value.(type) {
	case abi.Map:
		b := []byte{'{'}
		for _, e := range v {
			pair, err := json.Marshal(map[string]Tree{e.Key: {e.Value}})
			if err != nil {
				return nil, err
			}
			b = append(append(b, pair[1:len(pair)-1]...), ',')
		}
		return append(bytes.TrimSuffix(b, []byte{','}), '}'), nil
	case []any:
		items := make([]Tree, len(v))
		for i, item := range v {
			items[i].Value = item
		}
		return json.Marshal(items)
	case float64:
		if text, _ := abi.Text(v); math.IsNaN(v) || math.IsInf(v, 0) {
			return json.Marshal(text)
		}
	}
	return json.Marshal(t.Value)
}
