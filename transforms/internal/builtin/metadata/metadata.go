// Package metadata is the Metadata transform.
package metadata

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var fields = guest.MapOption("metadata_fields",
	"Each fact and its new column, as {Table: source}: Database, Table, RowKind, Partition, EventTime or Delay").Required()

// Transform writes facts about each row into columns.
var Transform = guest.Transform{
	Name:    "Metadata",
	Help:    "Writes each row's table, kind, partition or event time to new columns.",
	Options: []guest.Declared{fields},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	var setters []func(*guest.Row)
	for _, e := range fields.Get(t) {
		name, _ := e.Value.(string)
		if t.Input().Index(name) >= 0 {
			return nil, fmt.Errorf("column %q already exists; choose another name for %s", name, e.Key)
		}
		set := add(t, e.Key, name)
		if set == nil {
			return nil, suggest.Unknown("metadata key", e.Key, []string{"Database", "Table", "RowKind", "Partition", "EventTime", "Delay"})
		}
		setters = append(setters, set)
	}
	if setters == nil {
		return nil, errors.New("metadata_fields is empty; name a column for each fact, as {Table: source}")
	}
	return func(r *guest.Row) error {
		for _, set := range setters {
			set(r)
		}
		return nil
	}, nil
}

// add adds the column for a key, and returns what fills it, or nil for an unknown key.
func add(t *guest.Table, key, name string) func(*guest.Row) {
	switch strings.ToLower(key) {
	case "database":
		return constant(t.AddString(name), t.Input().ID.Database)
	case "table":
		return constant(t.AddString(name), t.Input().ID.Name)
	case "rowkind":
		t.WorksOnKinds(t.Mode())
		out := t.AddString(name)
		return func(r *guest.Row) { out.Set(r, r.Kind().String()) }
	case "partition":
		return partition(t, t.AddString(name))
	case "eventtime":
		return fromEventTime(t, name, func(at int64) int64 { return at })
	case "delay":
		t.Needs(abi.Clock)
		return fromEventTime(t, name, func(at int64) int64 { return time.Now().UnixMilli() - at })
	}
	return nil
}

func constant(out *guest.StringOut, value string) func(*guest.Row) {
	return func(r *guest.Row) {
		if value != "" {
			out.Set(r, value)
		}
	}
}

func fromEventTime(t *guest.Table, name string, value func(at int64) int64) func(*guest.Row) {
	at, out := t.EventTime(), t.AddInt(name)
	return func(r *guest.Row) {
		if !at.IsNull(r) {
			out.Set(r, value(at.Get(r)))
		}
	}
}

// partition joins the values of the partition keys. A NULL among them is empty.
func partition(t *guest.Table, out *guest.StringOut) func(*guest.Row) {
	keys := t.Input().PartitionKeys
	columns, texts, parts := make([]*guest.In, len(keys)), make([]func(*guest.Row) string, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		columns[i], texts[i] = read.Text(t, key)
	}
	return func(r *guest.Row) {
		for i, c := range columns {
			if parts[i] = ""; !c.IsNull(r) {
				parts[i] = texts[i](r)
			}
		}
		if len(parts) > 0 {
			out.Set(r, strings.Join(parts, ","))
		}
	}
}
