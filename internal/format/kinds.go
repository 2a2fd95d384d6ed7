package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

var errKind = fmt.Errorf("column %q must hold +I, -U, +U or -D; to read it as data, give --changelog append", changelog.KindColumn)

// KindColumn returns the column that carries row kinds.
func KindColumn() catalog.Column {
	return catalog.Column{Name: changelog.KindColumn, Type: catalog.TypeOf(catalog.String)}
}

// KindVector returns the kinds of a batch as values of the KindColumn.
func KindVector(b *changelog.Batch) *abi.Vector {
	v := abi.NewVector(catalog.TypeOf(catalog.String), b.Len)
	for i := range b.Len {
		v.AppendString(b.Kind(i).String())
	}
	return v
}

// ParseKind reads a row kind. It also takes Fluss's +A, a row of an append-only table.
func ParseKind(s string) (abi.RowKind, bool) {
	if s = strings.TrimSpace(s); s == "+A" {
		return abi.Insert, true
	}
	return abi.ParseRowKind(s)
}

// ReadKinds sets the kinds of a part of t from its KindColumn, which stays in
// the batch. A row that has no kind becomes a reject.
func ReadKinds(part *changelog.Part, t *catalog.Table) {
	b := part.Batch
	v := b.Columns[t.Index(changelog.KindColumn)]
	b.Kinds = make([]abi.RowKind, b.Len)
	var rejects []changelog.Reject
	kept := make([]int32, 0, b.Len)
	for i := 0; ; i++ {
		for ; len(part.Rejects) > 0 && part.Rejects[0].Row == i; part.Rejects = part.Rejects[1:] {
			part.Rejects[0].Row = len(kept)
			rejects = append(rejects, part.Rejects[0])
		}
		if i == b.Len {
			break
		}
		var ok bool
		if b.Kinds[i], ok = ParseKind(v.Str(i)); ok && !v.IsNull(i) {
			kept = append(kept, int32(i))
			continue
		}
		record := string(text.AppendRowJSON(nil, t, b.Columns, i))
		rejects = append(rejects, changelog.Reject{Row: len(kept), Position: b.Position(i), Record: record, Err: errKind})
	}
	if part.Rejects = rejects; len(kept) < b.Len {
		part.Batch = b.Take(kept)
	}
	if !slices.ContainsFunc(part.Batch.Kinds, func(k abi.RowKind) bool { return k != abi.Insert }) {
		part.Batch.Kinds = nil
	}
}
