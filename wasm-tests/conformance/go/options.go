package main

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	text  = guest.StringOption("text", "Any text").Required().Aliases("label")
	count = guest.IntOption("count", "").Default(3)
	ratio = guest.FloatOption("ratio", "").Default(0.5)
	flag  = guest.BoolOption("flag", "").Default(true)
	mode  = guest.StringOption("mode", "").Choices("fast", "Safe").Default("fast")
	names = guest.ListOption("names", "").Default([]string{"a", "b"})
	pairs = guest.MapOption("pairs", "")
	tree  = guest.AnyOption("tree", "")
	token = guest.StringOption("token", "").Secret()
)

func options(t *guest.Table) (guest.RowFunc, error) {
	if count.Get(t) < 0 {
		return nil, fmt.Errorf("count is negative; the token is %s", token.Get(t))
	}
	shown := map[*guest.ValueOut]any{}
	show := func(name, typeName string, isSet bool, value any) {
		if out := t.Add(name, typeName); isSet {
			shown[out] = value
		}
	}
	show("text", "STRING", text.IsSet(t), text.Get(t))
	show("count", "BIGINT", count.IsSet(t), count.Get(t))
	show("ratio", "DOUBLE", ratio.IsSet(t), ratio.Get(t))
	show("flag", "BOOLEAN", flag.IsSet(t), flag.Get(t))
	show("mode", "STRING", mode.IsSet(t), mode.Get(t))
	show("names", "STRING", names.IsSet(t), spellEach(names.Get(t), func(name string) string { return name }))
	show("pairs", "STRING", pairs.IsSet(t), spellEach(pairs.Get(t), spellEntry))
	show("tree", "STRING", tree.IsSet(t), spell(tree.Get(t)))
	show("token", "BIGINT", token.IsSet(t), len(token.Get(t)))
	return func(r *guest.Row) error {
		for out, value := range shown {
			out.Set(r, value)
		}
		return nil
	}, nil
}

func spell(tree any) string {
	switch v := tree.(type) {
	case nil:
		return "null"
	case float64:
		return "float"
	case []any:
		return "[" + spellEach(v, spell) + "]"
	case abi.Map:
		return "{" + spellEach(v, spellEntry) + "}"
	}
	return fmt.Sprint(tree)
}

func spellEntry(e abi.Entry) string { return e.Key + "=" + spell(e.Value) }

func spellEach[T any](items []T, spellItem func(T) string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(spellItem(item) + ";")
	}
	return b.String()
}

var (
	copies    = guest.MapOption("copy", "")
	renames   = guest.MapOption("rename", "")
	remove    = guest.ListOption("remove", "")
	selected  = guest.ListOption("select", "")
	key       = guest.ListOption("key", "")
	dropTable = guest.BoolOption("drop_table", "")
)

func reshape(t *guest.Table) (guest.RowFunc, error) {
	for _, e := range copies.Get(t) {
		t.Copy(e.Key, e.Value.(string))
	}
	for _, e := range renames.Get(t) {
		t.Rename(e.Key, e.Value.(string))
	}
	t.Remove(remove.Get(t)...)
	if selected.IsSet(t) {
		t.Select(selected.Get(t)...)
	}
	if key.IsSet(t) {
		t.SetKey(key.Get(t)...)
	}
	if dropTable.Get(t) {
		t.DropTable()
	}
	return nil, nil
}
