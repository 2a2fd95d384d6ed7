package rewrite

import "slices"

// maxNesting bounds the work of finding loops, and the engines' work on them.
const maxNesting = 16

// node is a segment, or a loop whose first child is the segment at its head.
type node struct {
	segment  int
	children []*node
	parent   *node

	position int  // of its first segment in the new order, from 1
	label    int  // of the block that ends just before it
	head     int  // for a loop being written, its label; otherwise 0
	entered  bool // some jump enters the loop other than at its head
}

// nest orders segments so that every jump goes forward or to the head of a
// loop around it. Loops are the strongly connected components, found again
// inside each with the edges to its head left out.
type nest struct {
	segments []segment
	leaves   []*node // by segment
	index    []int   // Tarjan's numbering: 0 is unvisited, and done is not in play
	placed   int
}

const done = 1 << 30

func newNest(segments []segment, entry int) (*nest, *node, bool) {
	n := &nest{segments: segments, leaves: make([]*node, len(segments)), index: make([]int, len(segments))}
	roots := []int{entry}
	for i := range segments {
		roots = append(roots, i)
	}
	top := &node{}
	return n, top, n.fill(top, roots, 0)
}

// fill adds to parent the unvisited segments that roots lead to.
func (n *nest) fill(parent *node, roots []int, depth int) bool {
	for _, members := range n.components(roots) {
		head := members[0]
		child := n.add(parent, head)
		if len(members) == 1 && !slices.Contains(n.segments[head].next, head) {
			n.place(child)
			continue
		}
		n.place(n.add(child, head))
		for _, s := range members[1:] {
			n.index[s] = 0
		}
		if depth == maxNesting || !n.fill(child, n.segments[head].next, depth+1) {
			return false
		}
	}
	return true
}

func (n *nest) add(parent *node, segment int) *node {
	child := &node{segment: segment, parent: parent, position: n.placed + 1}
	parent.children = append(parent.children, child)
	return child
}

func (n *nest) place(leaf *node) {
	n.leaves[leaf.segment] = leaf
	n.placed++
}

// components returns the strongly connected components in topological order,
// each starting with the member that was reached first.
func (n *nest) components(roots []int) [][]int {
	var out [][]int
	var stack []int
	var visit func(s int) int
	visit = func(s int) int {
		if n.index[s] != 0 {
			return n.index[s]
		}
		stack = append(stack, s)
		own := len(stack)
		n.index[s] = own
		low := own
		for _, next := range n.segments[s].next {
			low = min(low, visit(next))
		}
		if low < own {
			return low
		}
		members := slices.Clone(stack[own-1:])
		stack = stack[:own-1]
		for _, m := range members {
			n.index[m] = done
		}
		out = append(out, members)
		return done
	}
	for _, s := range roots {
		visit(s)
	}
	slices.Reverse(out)
	return out
}
