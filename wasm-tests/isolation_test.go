package wasmtests

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

func loadDump(t *testing.T, r *runtime.Runtime) *runtime.Module {
	return must(r.Load(t.Context(), "guest.wasm", assemble(t, string(must(os.ReadFile("dump.wat"))(t)))))(t)
}

// dump returns the guest's whole memory, after it has been given a column.
func dump(t *testing.T, tr *runtime.Transform, v *abi.Vector) []byte {
	return must(tr.Map(t.Context(), runtime.Input{Rows: v.Len, Columns: []*abi.Vector{v}}))(t).Columns[0].Bytes(0)
}

// Each column has hidden values. The guest's memory must be the same, to the
// byte, as if they had never been there.
func TestHiddenValuesLeaveNoTrace(t *testing.T) {
	mask := func(v *abi.Vector) *abi.Vector { v.SetNull(1); return v }
	pair := func(key, value any) any { return []abi.Pair{{Key: key, Value: value}} }
	cases := []struct {
		name, column string
		had, shown   []any
		hide         func(*abi.Vector) *abi.Vector
	}{
		{"null number", "BIGINT", []any{1, 4111, 3}, []any{1, nil, 3}, mask},
		{"null boolean", "BOOLEAN", []any{true, true}, []any{true, nil}, mask},
		{"null string", "STRING", []any{"a", "private", "c"}, []any{"a", nil, "c"}, mask},
		{"null map", "MAP<STRING,INT>", []any{pair("a", 1), pair("private", 2)}, []any{pair("a", 1), nil}, mask},
		{"null struct", "STRUCT<s STRING>", []any{[]any{"a"}, []any{"private"}}, []any{[]any{"a"}, nil}, mask},
		{"null item", "ARRAY<STRING>", []any{[]any{"a", "private"}}, []any{[]any{"a", nil}},
			func(v *abi.Vector) *abi.Vector { mask(v.Children[0]); return v }},
		{"slice", "STRING", []any{"private", "b", "private"}, []any{"b"},
			func(v *abi.Vector) *abi.Vector { return v.Slice(1, 2) }},
		{"reused buffer", "STRING", []any{"a", "private"}, []any{"a"},
			func(v *abi.Vector) *abi.Vector { v.Truncate(1); return v }},
		{"bits after the last", "BOOLEAN", []any{false, true, true}, []any{false},
			func(v *abi.Vector) *abi.Vector { v.Truncate(1); return v }},
		{"unfinished string", "STRING", []any{"a"}, []any{"a"},
			func(v *abi.Vector) *abi.Vector { v.Data = append(v.Data, "private"...); return v }},
		{"unfinished array", "ARRAY<STRING>", []any{[]any{"a"}}, []any{[]any{"a"}},
			func(v *abi.Vector) *abi.Vector { v.Children[0].AppendString("private"); return v }},
	}
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := loadDump(t, r)
		for _, c := range cases {
			column := func(values []any) *abi.Vector {
				var rows [][]any
				for _, v := range values {
					rows = append(rows, []any{v})
				}
				return input(t, "c "+c.column, rows...).Columns[0]
			}
			seen := func(v *abi.Vector) []byte {
				tr := must(m.Prepare(t.Context(), request(t, "c "+c.column), runtime.Options{}))(t)
				defer tr.Close()
				return dump(t, tr, v)
			}
			// The first may run on the instance that answered describe.
			had, shown := seen(column(c.had)), seen(column(c.shown))
			if !bytes.Equal(seen(c.hide(column(c.had))), shown) {
				t.Errorf("%s: the guest can tell what was hidden", c.name)
			}
			if bytes.Equal(had, shown) && !strings.HasPrefix(c.name, "unfinished") {
				t.Errorf("%s: the dump does not show the values", c.name)
			}
		}
	})
}

func TestJobsDoNotSeeEachOther(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := loadDump(t, r)
		// A job is known by a word in its options and its rows.
		begin := func(word string) *runtime.Transform {
			q := request(t, oneString)
			q.Transform, q.Options = word[:1], abi.Map{{Key: "password", Value: word + "-option"}}
			return must(m.Prepare(t.Context(), q, runtime.Options{}))(t)
		}
		look := func(tr *runtime.Transform, word string, size int) {
			t.Helper()
			seen := dump(t, tr, texts(t, strings.Repeat(word+"-row", size)).Columns[0])
			for _, w := range []string{"green", "grape", "brown"} {
				if bytes.Contains(seen, []byte(w+"-option")) != (w == word) || bytes.Contains(seen, []byte(w+"-row")) != (w == word) {
					t.Fatalf("%s's guest sees too much or too little of %s", word, w)
				}
			}
		}
		// The first takes over the instance that described its transform, and keeps it idle.
		green := begin("green")
		look(green, "green", 1)
		grape := begin("grape")
		look(grape, "grape", 1)
		look(green, "green", 20_000)
		green.Close()
		grape.Close()
		// The system is likely to map each new memory where a full one has just been.
		for range 20 {
			for word, size := range map[string]int{"green": 20_000, "grape": 1, "brown": 1} {
				tr := begin(word)
				look(tr, word, size)
				tr.Close()
			}
		}
	})
}

// The instance that answered describe is kept for the Prepare that follows, but
// only for one that would have made the same.
func TestSpareInstanceIsNotHandedToAnother(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *runtime.Runtime) {
		m := loadDump(t, r)
		describe := func(m *runtime.Module, transform string, o runtime.Options) {
			must(m.Describe(t.Context(), transform, o))(t)
		}
		describe(m, "", runtime.Options{})
		describe(m, "private", runtime.Options{})
		tr := must(m.Prepare(t.Context(), request(t, oneString), runtime.Options{}))(t)
		if bytes.Contains(dump(t, tr, texts(t, "a").Columns[0]), []byte("private")) {
			t.Error("it got the instance of another transform")
		}

		describe(must(r.Load(t.Context(), "other.wasm", splice(t, "")))(t), "", runtime.Options{})
		if tr = must(m.Prepare(t.Context(), request(t, oneString), runtime.Options{}))(t); tr.Table.Index("dump") < 0 {
			t.Error("it got the instance of another module")
		}

		greedy := must(r.Load(t.Context(), "guest.wasm", splice(t, "", ";; @table", "(i32.store (i32.shl (memory.grow (i32.const 100)) (i32.const 16)) (i32.const 0))")))(t)
		describe(greedy, "", runtime.Options{})
		_, err := greedy.Prepare(t.Context(), request(t, oneNumber), runtime.Options{Memory: 1 << 20})
		wantError(t, err, runtime.ErrOutOfMemory, "limit 1MiB")

		// Its log goes to the job that takes it over, without that job's secrets.
		var first, second logLines
		talker := must(r.Load(t.Context(), "guest.wasm", splice(t, `
			(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
			(data (i32.const 2048) "\08\08\00\00\09\00\00\00swordfish")`,
			";; @table", "(drop (call $write (i32.const 1) (i32.const 2048) (i32.const 1) (i32.const 2100)))")))(t)
		describe(talker, "", runtime.Options{Log: first.add})
		must(talker.Prepare(t.Context(), request(t, oneNumber), runtime.Options{Log: second.add, Secrets: []string{"swordfish"}}))(t)
		if a, b := first.take(), second.take(); a != nil || strings.Join(b, "") != "[secret]" {
			t.Errorf("the logs are %q and %q", a, b)
		}
	})
}
