// Package report describes plans and modules, as JSON for programs and as text for people.
package report

import (
	"errors"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/pipeline"
)

// Plan is what `plan --json` prints.
type Plan struct {
	Stages   []Stage  `json:"stages"`
	ScaleOut ScaleOut `json:"scale_out"`
}

// ScaleOut says whether several workers may run the job at once.
type ScaleOut struct {
	Qualifies bool   `json:"qualifies"`
	Reason    string `json:"reason,omitempty"`
	// moot is set for a job that reads no topic.
	moot bool
}

// Stage is one source, transform or sink.
type Stage struct {
	Name    string        `json:"name"`
	Role    pipeline.Role `json:"role"`
	Label   string        `json:"label"`
	Inputs  []string      `json:"inputs,omitempty"`
	Output  string        `json:"output,omitempty"`
	Module  string        `json:"module_sha256,omitempty"`
	Options config.Tree   `json:"options"`
	Tables  []Table       `json:"tables"`
	// DDL is what a sink would run to set up its tables.
	DDL []string `json:"ddl,omitempty"`
}

// Table is a table after a stage.
type Table struct {
	Name          string            `json:"name"`
	Changelog     abi.Mode          `json:"changelog"`
	Columns       []Column          `json:"columns"`
	PrimaryKey    []string          `json:"primary_key"`
	PartitionKeys []string          `json:"partition_keys"`
	UniqueKeys    [][]string        `json:"unique_keys,omitempty"`
	Comment       string            `json:"comment,omitempty"`
	Options       map[string]string `json:"options,omitempty"`
	// Changes says in words what a transform did to the table.
	Changes []string `json:"changes,omitempty"`
	// Lineage maps each column that a transform passes on untouched to its input column.
	Lineage map[string]string `json:"lineage,omitempty"`
}

// Column is one column.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
	// Declared is the type with its aliases and precisions, if that differs.
	Declared string  `json:"declared_type,omitempty"`
	Length   int64   `json:"length,omitempty"`
	Default  *string `json:"default,omitempty"`
	Comment  string  `json:"comment,omitempty"`
}

// OfPlan describes a plan.
func OfPlan(p *executor.Plan) Plan {
	out := Plan{ScaleOut: ScaleOut{Qualifies: true}}
	if why := p.ScaleOut(); why != nil {
		out.ScaleOut = ScaleOut{Reason: why.Error(), moot: errors.Is(why, executor.ErrNoGroup)}
	}
	for _, s := range p.Stages {
		stage := Stage{Name: s.Name, Role: s.Role, Label: s.Label, Output: s.Output,
			Options: config.Tree{Value: append(abi.Map{}, s.Options...)}, Tables: []Table{}, DDL: s.DDL()}
		for _, input := range s.Inputs {
			stage.Inputs = append(stage.Inputs, input.Label)
		}
		if s.Guest != nil {
			stage.Module = s.Guest.Hash
		}
		for _, t := range s.Tables {
			stage.Tables = append(stage.Tables, ofTable(t))
		}
		out.Stages = append(out.Stages, stage)
	}
	return out
}

func ofTable(st *executor.StageTable) Table {
	t := st.Table
	out := Table{Name: t.ID.String(), Changelog: st.Mode, Comment: t.Comment, Options: t.Options,
		PrimaryKey: append([]string{}, t.PrimaryKey.Columns...), PartitionKeys: append([]string{}, t.PartitionKeys...)}
	for _, c := range t.Columns {
		column := Column{Name: c.Name, Type: c.Type.String(), Nullable: !c.NotNull, Length: c.Length, Default: c.Default, Comment: c.Comment}
		if declared := c.Type.Declared(); declared != column.Type {
			column.Declared = declared
		}
		out.Columns = append(out.Columns, column)
	}
	for _, c := range t.Constraints {
		if c.Kind == catalog.UniqueKey {
			out.UniqueKeys = append(out.UniqueKeys, c.Columns)
		}
	}
	if st.Transform != nil {
		out.Changes, out.Lineage = effects(st), map[string]string{}
		for i, from := range st.Transform.Lineage {
			if from != catalog.Computed {
				out.Lineage[t.Columns[i].Name] = st.Input.Table.Columns[from].Name
			}
		}
	}
	return out
}
