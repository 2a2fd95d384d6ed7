package parquet

import (
	"errors"
	"sort"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// fault is a value that could not be read. Its vector has a NULL in its place.
type fault struct {
	index int
	err   error
}

type faults []fault

func (fs *faults) add(index int, err error) { *fs = append(*fs, fault{index, err}) }

// lift adds the faults of one of v's children, as faults of v's own values.
func (fs *faults) lift(v *abi.Vector, child faults) {
	for _, f := range child {
		if item := f.index; v.Offsets != nil {
			f.index = sort.Search(v.Len, func(i int) bool { return int(v.Offsets[i+1]) > item })
		}
		*fs = append(*fs, f)
	}
}

var errNullKey = errors.New("a map's key is NULL")

// assembler turns the runs of one column's leaves into a vector.
type assembler struct {
	runs []run
	// first is the leaf of runs[0].
	first int
	// physical leaves values as they are stored, so that a reject can show one that has no meaning.
	physical bool
	err      error
}

// build returns the values of n, in its own type. want is what they will be cast to.
func (a *assembler) build(n *node, want catalog.Type) (*abi.Vector, faults) {
	r := &a.runs[n.first-a.first]
	v := &abi.Vector{Type: n.typ}
	if n.leaf != nil {
		a.spread(v, n, r)
		if a.physical || a.err != nil {
			return v, nil
		}
		return interpret(v, n, want)
	}
	place(v, n, r)
	items := v.Len
	if v.Offsets != nil {
		items = int(v.Offsets[v.Len])
	}
	var bad faults
	for i, c := range n.children {
		child, childBad := a.build(c, wantedPart(n.typ, want, i))
		if child.Len != items {
			a.err = corrupt("the parts of a nested column do not line up")
		}
		if a.err != nil {
			return v, nil
		}
		for j := 0; n.typ.Kind == catalog.Map && i == 0 && child.Valid != nil && j < items; j++ {
			if child.IsNull(j) {
				childBad.add(j, errNullKey)
			}
		}
		v.Children = append(v.Children, child)
		bad.lift(v, childBad)
	}
	return v, bad
}

// wantedPart returns the type that part i of own will be cast to, or no type.
func wantedPart(own, want catalog.Type, i int) catalog.Type {
	for j, f := range want.Fields {
		if own.Kind == catalog.Struct && f.Name == own.Fields[i].Name || own.Kind != catalog.Struct && i == j {
			return f.Type
		}
	}
	return catalog.Type{}
}

// place sets v's length, its NULLs and, for a list, its offsets.
func place(v *abi.Vector, n *node, r *run) {
	if len(r.def) == 0 {
		v.Len = r.entries
		return
	}
	if n.leaf != nil && len(r.rep) == 0 && r.values() == r.entries { // no NULL
		v.Len = r.entries
		return
	}
	list := n.leaf == nil && n.typ.Kind != catalog.Struct
	items := int32(0)
	for i, def := range r.def {
		rep := int16(0)
		if len(r.rep) > 0 {
			rep = r.rep[i]
		}
		if rep <= n.rep && def >= n.slot {
			if def < n.def {
				v.SetNull(v.Len)
			}
			if v.Len++; list {
				v.Offsets = append(v.Offsets, items)
			}
		}
		if list && rep <= n.rep+1 && def > n.def {
			items++
		}
	}
	if list {
		v.Offsets = append(v.Offsets, items)
	}
}

// spread fills v with a leaf's physical values, leaving gaps for the NULLs.
// With none, v shares the run's memory.
func (a *assembler) spread(v *abi.Vector, n *node, r *run) {
	v.Type = catalog.TypeOf(physicalKinds[n.leaf.PhysicalType()])
	place(v, n, r)
	if v.Type.Kind == catalog.Bytes && v.Len > 0 && v.Valid == nil && r.width == 0 && v.Len == r.values() {
		v.Data, v.Offsets = r.data, r.offsets
		return
	}
	switch {
	case v.Type.Kind == catalog.Boolean:
		v.Data = make([]byte, (v.Len+7)/8)
	case v.Type.Kind == catalog.Bytes:
		v.Data, v.Offsets = r.data, make([]int32, v.Len+1)
	case v.Valid == nil && v.Len == r.values():
		v.Data = r.data
		return
	default:
		v.Data = make([]byte, v.Len*r.width)
	}
	int96, next := n.leaf.PhysicalType() == pq.Types.Int96, 0
	for i := range v.Len {
		switch {
		case v.IsNull(i):
			if v.Offsets != nil {
				v.Offsets[i+1] = v.Offsets[i]
			}
			continue
		case int96:
			v.Offsets[i+1] = int32((next + 1) * r.width)
		case v.Offsets != nil:
			v.Offsets[i+1] = r.offsets[next+1]
		case v.Type.Kind == catalog.Boolean:
			v.Data[i>>3] |= r.data[next] & 1 << (i & 7)
		default:
			copy(v.Data[i*r.width:], r.data[next*r.width:][:r.width])
		}
		next++
	}
	if next != r.values() {
		a.err = corrupt("a column's levels do not match its values")
	}
}
