package executor

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqleval"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// checkRevision refuses to go on from a position that the first release saved, if
// a built-in now gives other results for rows that the job may have to retract.
func (p *Plan) checkRevision() error {
	byFirstRelease := p.furthest.Serial > 0 && p.furthest.Meaning == ""
	if !byFirstRelease || !p.Updates() {
		return nil
	}
	for _, s := range p.Stages {
		if s.Guest == nil || !s.Guest.Builtin {
			continue
		}
		for _, t := range s.Tables {
			if t.Transform == nil {
				continue
			}
			part, err := p.revisedPart(s, t)
			if err != nil {
				return s.named(err)
			}
			if part != "" {
				return s.named(fmt.Errorf("the job last ran on an older version of Millrace, which may have given other results for %s, "+
					"so an update could retract a row that was never emitted; refill the target once with `run --rebuild`, "+
					"or forget the position with `millrace job reset %q`", part, p.job.ID()))
			}
		}
	}
	return nil
}

// revisedPart names what a built-in computes differently since the first release, or returns "".
func (p *Plan) revisedPart(s *Stage, t *StageTable) (string, error) {
	if s.Guest.isSQL() {
		return p.revisedSQL(queryOf(s, t.Input.Table), t.Input.Table)
	}
	if s.Guest.Description.Name == "JsonPath" { // it took 1 and "yes" for false
		for i, c := range t.Table.Columns {
			if t.Transform.Lineage[i] == catalog.Computed && hasBoolean(c.Type) {
				return fmt.Sprintf("column %q", c.Name), nil
			}
		}
	}
	return "", nil
}

func hasBoolean(t catalog.Type) bool {
	for _, f := range t.Fields {
		if hasBoolean(f.Type) {
			return true
		}
	}
	return t.Kind == catalog.Boolean
}

// queryOf returns a Sql transform's query for one of its input tables.
func queryOf(s *Stage, input *catalog.Table) string {
	overrides, _ := s.plugin.Options.Get("table_transform").([]any)
	for _, item := range overrides {
		if override, _ := item.(abi.Map); override.String("table_path") == input.ID.String() {
			return override.String("query")
		}
	}
	return s.Guest.options.String("query")
}

func (p *Plan) revisedSQL(query string, input *catalog.Table) (string, error) {
	statement, err := sqlsyntax.Parse(query)
	if err != nil {
		return "", err
	}
	q, ok := statement.(*sqlsyntax.Select)
	if !ok {
		return "", nil
	}
	part, err := sqleval.Scope{Table: input, Types: p.config.Types, TimeZone: p.config.TimeZone}.Revised(q)
	if part == nil {
		return "", err
	}
	at := part.Place()
	return "`" + sqlsyntax.HideSecrets(query)[at.Pos:at.End] + "`", nil
}
