package read_test

import (
	"testing"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/builtin/copyfields"
	"github.com/millrace-project/millrace/transforms/internal/builtin/datavalidator"
	"github.com/millrace-project/millrace/transforms/internal/builtin/fieldmapper"
	"github.com/millrace-project/millrace/transforms/internal/builtin/fieldrename"
	"github.com/millrace-project/millrace/transforms/internal/builtin/filter"
	"github.com/millrace-project/millrace/transforms/internal/builtin/jsonpath"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

func TestEveryUnknownColumnIsNamed(t *testing.T) {
	type tree = map[string]any
	each := func(record func(name string) tree) []any { return []any{record("x"), record("s"), record("y")} }
	for _, c := range []struct {
		transform guest.Transform
		options   tree
	}{
		{copyfields.Transform, tree{"fields": tree{"a": "x", "b": "s", "c": "y"}}},
		{fieldmapper.Transform, tree{"field_mapper": tree{"x": "a", "s": "b", "y": "c"}}},
		{filter.Transform, tree{"include_fields": []any{"x", "s", "y"}}},
		{filter.Transform, tree{"exclude_fields": []any{"x", "s", "y"}}},
		{fieldrename.Transform, tree{"specific": each(func(name string) tree { return tree{"field_name": name, "target_name": name + "2"} })}},
		{datavalidator.Transform, tree{"field_rules": each(func(name string) tree { return tree{"field_name": name, "rule_type": "NOT_NULL"} })}},
		{jsonpath.Transform, tree{"columns": each(func(name string) tree { return tree{"src_field": name, "path": "$", "dest_field": name} })}},
	} {
		trial.Run(t, c.transform, []trial.Case{
			{Name: c.transform.Name, Schema: "s STRING", Options: c.options, Error: `unknown columns "x", "y"; choose from s`},
		})
	}
}
