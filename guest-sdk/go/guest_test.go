//go:build !wasip1

package guest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

func try(t *testing.T, trial guest.Trial, schema func(*guest.Table) guest.RowFunc) *guest.Result {
	t.Helper()
	result, err := guest.Transform{Schema: func(t *guest.Table) (guest.RowFunc, error) { return schema(t), nil }}.Try(trial)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestValuesOfADroppedOrFailedRowDoNotLeak(t *testing.T) {
	got := try(t, guest.Trial{Schema: "n INT", Rows: [][]any{{1}, {0}, {2}, {0}, {3}, {nil}}}, func(t *guest.Table) guest.RowFunc {
		n, s := t.Int("n"), t.AddString("s")
		t.DropsRows()
		return func(r *guest.Row) error {
			if n.Get(r) == 0 {
				return nil
			}
			s.Set(r, "first")
			s.Concat(r, "set ", "twice")
			return []error{guest.Drop, errors.New("bad"), nil}[n.Get(r)-1]
		}
	})
	expect(t, got.Rows, "[[0 <nil>] [0 <nil>] [3 set twice] [<nil> <nil>]]")
	expect(t, got.Errors, "map[2:bad]")
}

func TestTypedHandles(t *testing.T) {
	trial := guest.Trial{Schema: "d DECIMAL(6,3), ts TIMESTAMP, ok BOOLEAN, b BYTES, a ARRAY<INT>",
		Rows: [][]any{{"1.005", "2024-02-29T10:00:00", true, []byte{1}, []any{4}}, {"100", nil, nil, nil, nil}}}
	got := try(t, trial, func(t *guest.Table) guest.RowFunc {
		d, f, ts, ok, b, a := t.Decimal("d"), t.Float("d"), t.Time("ts"), t.Bool("ok"), t.Bytes("b"), t.Value("a")
		outD, day, not, outB := t.AddDecimal("d", 4, 2), t.AddTime("ts", catalog.Date), t.AddBool("ok"), t.AddBytes("b")
		outA, outF := t.Add("a", "STRUCT<items ARRAY<INT>>"), t.AddFloat("f")
		return func(r *guest.Row) error {
			outD.Set(r, d.Get(r))
			day.Set(r, ts.Get(r))
			not.Set(r, !ok.Get(r))
			outB.Set(r, append(b.Get(r), 2))
			outA.Set(r, []any{a.Get(r)})
			outF.Set(r, f.Get(r))
			return nil
		}
	})
	expect(t, got.Rows, "[[1.01 2024-02-29 00:00:00 +0000 UTC false [1 2] [{items [4]}] 1.005]]")
	if !errors.Is(got.Errors[1], catalog.ErrOverflow) {
		t.Errorf("100 in DECIMAL(4,2): %v", got.Errors)
	}
}

func TestMultiplyKindsAndSideTables(t *testing.T) {
	trial := guest.Trial{Schema: "s STRING PRIMARY KEY", Rows: [][]any{{"a b"}, {""}, {"c !"}}, Kinds: []abi.RowKind{abi.Delete}}
	got := try(t, trial, func(t *guest.Table) guest.RowFunc {
		s, word := t.String("s"), t.AddString("word")
		log := t.SideTable(&catalog.Table{ID: catalog.DefaultID("log"), Columns: t.Input().Columns})
		t.MultipliesRows()
		t.WorksOnKinds(abi.Append)
		return func(r *guest.Row) error {
			for w := range strings.FieldsSeq(s.Get(r)) {
				if w == "!" {
					return errors.New("bad")
				}
				word.Concat(r, r.Kind().String(), w)
				r.Emit()
			}
			return log.Emit(r, s.Get(r))
		}
	})
	expect(t, []any{got.Rows, got.Kinds, got.Side, got.Table.PrimaryKey.Columns}, "[[[a b -Da] [a b -Db]] [+I +I] [[[a b] []]] []]")
}

func TestEachBatch(t *testing.T) {
	got := try(t, guest.Trial{Schema: "n INT", Rows: [][]any{{1}, {2}, {3}}}, func(t *guest.Table) guest.RowFunc {
		n, out := t.Value("n"), t.Add("m", "INT")
		t.DropsRows()
		t.EachBatch(func(b *guest.Batch) {
			b.Sources = []int32{1, 2}
			*out.Vector() = *n.Vector().Take(b.Sources)
			b.Fail(2, errors.New("bad"))
		})
		return nil
	})
	expect(t, []any{got.Rows, got.Errors}, "[[[2 2]] map[2:bad]]")
}

func TestARenamedColumnKeepsItsHandle(t *testing.T) {
	got := try(t, guest.Trial{Schema: "n INT", Rows: [][]any{{1}}}, func(t *guest.Table) guest.RowFunc {
		kept, removed := t.AddString("draft"), t.AddString("final")
		t.Remove("final")
		t.Rename("draft", "final")
		return func(r *guest.Row) error {
			kept.Set(r, "kept")
			removed.Set(r, "removed")
			return nil
		}
	})
	expect(t, []any{got.Table.Names(), got.Rows}, "[[n final] [[1 kept]]]")
}

func TestMistakesAreRefusedBeforeRows(t *testing.T) {
	for want, schema := range map[string]func(*guest.Table){
		`did you mean "name"`:      func(t *guest.Table) { t.String("Name") },
		"needs an integer":         func(t *guest.Table) { t.Int("name") },
		"returned no row function": func(t *guest.Table) { t.AddInt("n") },
		"duplicate":                func(t *guest.Table) { t.AddInt("n"); t.AddInt("n") },
		"no columns":               func(t *guest.Table) { t.Remove("name") },
		"no longer in":             func(t *guest.Table) { t.Rename("name", "n"); t.Select("name") },
		"unknown type":             func(t *guest.Table) { t.Add("n", "MONEY") },
	} {
		transform := guest.Transform{Schema: func(t *guest.Table) (guest.RowFunc, error) { schema(t); return nil, nil }}
		if _, err := transform.Try(guest.Trial{Schema: "name STRING"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
