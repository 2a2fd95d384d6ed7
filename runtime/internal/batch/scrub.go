package batch

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Scrub returns the columns with nothing left under their NULLs or after their
// last values. A transform may mask a value by clearing its validity bit alone,
// and the next guest must not find it there. Clean columns are not copied.
func Scrub(columns []*abi.Vector) []*abi.Vector {
	// A guest may read one column many times, which must not multiply the copies.
	done := make(map[*abi.Vector]*abi.Vector, len(columns))
	out := make([]*abi.Vector, len(columns))
	for i, v := range columns {
		if done[v] == nil {
			if done[v] = v; hides(v) {
				done[v] = abi.NewVector(v.Type, v.Len)
				appendVisible(done[v], v, 0, v.Len)
			}
		}
		out[i] = done[v]
	}
	return out
}

// hides reports whether v's buffers hold more than its values.
func hides(v *abi.Vector) bool {
	found := hasTail(v) || slices.ContainsFunc(v.Children, hides)
	eachNull(v, func(i int) { found = found || !blank(v, i) })
	return found
}

func hasTail(v *abi.Vector) bool {
	size, items := v.Len*abi.Width(v.Type.Kind), v.Len
	switch {
	case v.Type.Kind == catalog.Boolean:
		if size = bitmapSize(v.Len); v.Len%8 != 0 && v.Data[size-1]>>(v.Len%8) != 0 {
			return true
		}
	case v.Offsets != nil:
		if items = int(v.Offsets[v.Len]); v.Children == nil {
			size = items
		}
	}
	return len(v.Data) > size || slices.ContainsFunc(v.Children, func(c *abi.Vector) bool { return c.Len > items })
}

// blank reports whether value i is as AppendNull leaves it.
func blank(v *abi.Vector, i int) bool {
	switch width := abi.Width(v.Type.Kind); {
	case width > 0:
		var zero [16]byte
		return string(v.Data[i*width:][:width]) == string(zero[:width])
	case v.Offsets != nil:
		return v.Offsets[i] == v.Offsets[i+1]
	case v.Type.Kind == catalog.Boolean:
		return !v.Bool(i)
	}
	return !slices.ContainsFunc(v.Children, func(c *abi.Vector) bool { return !c.IsNull(i) })
}

func appendVisible(to, from *abi.Vector, start, end int) {
	for i := start; i < end; i++ {
		switch {
		case from.IsNull(i):
			to.AppendNull()
		case from.Type.Kind.IsNested():
			first, last := i, i+1
			if from.Offsets != nil {
				first, last = from.Range(i)
			}
			for n, c := range from.Children {
				appendVisible(to.Children[n], c, first, last)
			}
			to.End()
		default:
			first := i
			for i+1 < end && !from.IsNull(i+1) {
				i++
			}
			to.AppendRange(from, first, i+1)
		}
	}
}
