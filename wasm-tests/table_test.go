package wasmtests

import (
	"errors"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

const doubled = "reads: [0], table: {columns: [{name: double, type: BIGINT}]}"

func TestRefusalKeepsNoSecret(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := must(r.Load(t.Context(), "guest.wasm", answering(t, "table", "error: swordfish is too short")))(t)
		_, err := m.Prepare(t.Context(), request(t, oneNumber), runtime.Options{Secrets: []string{"swordfish", ""}})
		wantError(t, err, nil, "[secret] is too short")
		if why, _ := errors.AsType[abi.Refusal](err); why != "[secret] is too short" {
			t.Errorf("the refusal is %q", why)
		}
	})
}

func TestTransformsThatNeedNoRows(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		wasm := answering(t, "table", "table: {columns: [{name: renamed, from: 0}]}")
		tr := prepare(t, r, wasm, "n BIGINT, PRIMARY KEY (n)", runtime.Options{})
		if tr.NeedsRows() || !slices.Equal(tr.Table.PrimaryKey.Columns, []string{"renamed"}) || !slices.Equal(tr.Lineage, []int{0}) {
			t.Errorf("got %+v from %v", tr.Table, tr.Lineage)
		}
		tr = prepare(t, r, answering(t, "table", "drop_table: true"), oneNumber, runtime.Options{})
		if tr.NeedsRows() || tr.Table != nil {
			t.Errorf("a dropped table is %+v", tr.Table)
		}
	})
}
