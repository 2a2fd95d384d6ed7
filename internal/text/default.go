package text

import (
	"encoding/json"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// ParseDefault is Parse for a column's default, which may also be an ARRAY, spelled as JSON.
func ParseDefault(v *abi.Vector, s string) error {
	if v.Type.Kind != catalog.Array {
		return Parse(v, s)
	}
	var tree any
	decoder := json.NewDecoder(strings.NewReader(s))
	if decoder.UseNumber(); decoder.Decode(&tree) != nil {
		return notA(v)
	}
	return ParseTree(v, numbersAsText(tree))
}

func numbersAsText(tree any) any {
	switch tree := tree.(type) {
	case json.Number:
		return tree.String()
	case []any:
		for i := range tree {
			tree[i] = numbersAsText(tree[i])
		}
	}
	return tree
}
