package executor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// Code names what the transforms compute. It is a hash of them as they were first written, and
// stays while their meaning does, so that all which is stored under it outlasts a change of spelling.
func (p *Plan) Code() string {
	meaning := p.meaning()
	for _, c := range p.loaded {
		if c.Meaning == meaning {
			return c.Code
		}
	}
	h := sha256.New()
	for _, s := range p.Stages {
		if s.Guest == nil {
			continue
		}
		selection, _ := config.SplitOptions(selectionOptions[:2], s.plugin.Options)
		options := spell(redact(s.Guest.Description.Options, s.Guest.options), selection)
		fmt.Fprintf(h, "%s %s %q %s\n", s.Guest.identity(), s.Guest.transform, s.plugin.Inputs, options)
	}
	return digest(h)
}

// meaning is a hash of the transforms that does not depend on how the job spells them. A secret counts as set or not.
func (p *Plan) meaning() string {
	h := sha256.New()
	for _, s := range p.Stages {
		g := s.Guest
		if g == nil {
			continue
		}
		options := normalOptions(g.Description.Options, g.options)
		if g.isSQL() {
			options = options.With("query", sqlsyntax.FoldKeywords(options.String("query")))
		}
		selection, _ := config.SplitOptions(selectionOptions[:2], s.plugin.Options)
		var inputs []int
		for _, input := range s.Inputs {
			inputs = append(inputs, input.index)
		}
		selection = normalOptions(selectionOptions[:2], selection)
		fmt.Fprintf(h, "%s %s %v %s\n", g.identity(), g.Description.Name, inputs, spell(options, selection))
	}
	return digest(h)
}

// identity is a module's hash. A built-in counts by its name, since an upgrade must not cost a rebuild.
func (g *Guest) identity() string {
	if g.Builtin {
		return g.Label
	}
	return g.Hash
}

// normalOptions returns options under their own names and in their declared order, with secrets hidden.
// Those at their default are left out, so that a new option changes nothing.
func normalOptions(declared []abi.Option, given abi.Map) abi.Map {
	optional := slices.Clone(declared)
	for i := range optional {
		optional[i].Required = false
	}
	checked, err := abi.CheckOptions(optional, given, func(error) {})
	if err != nil { // planning reports it
		return redact(declared, given)
	}
	defaults, _ := abi.CheckOptions(optional, nil, nil)
	checked = slices.DeleteFunc(checked, func(e abi.Entry) bool { return spell(e.Value) == spell(defaults.Get(e.Key)) })
	return redact(declared, checked)
}

func spell(values ...any) string {
	text, _ := json.Marshal(config.Tree{Value: values}) // any tree can be written
	return string(text)
}

func digest(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// Updates reports whether some sink receives more than inserts.
func (p *Plan) Updates() bool {
	return slices.ContainsFunc(p.sinks(), func(s *Stage) bool {
		return slices.ContainsFunc(s.Tables, func(t *StageTable) bool { return t.Mode != abi.Append })
	})
}

// checkCode refuses to go on with other transforms where old rows must be retracted.
func (p *Plan) checkCode() error {
	if p.furthest.Serial == 0 || p.furthest.Code == p.Code() || !p.Updates() {
		return nil
	}
	return fmt.Errorf("the transforms or their options have changed since the job last ran, and on a stream with updates they "+
		"would retract rows that were never emitted; refill the target with `run --rebuild`, "+
		"or forget the position with `millrace job reset %q`", p.job.ID())
}
