package report

import (
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
)

// Module is what `inspect --json` prints.
type Module struct {
	Name         string   `json:"name"`
	Version      string   `json:"version"`
	Help         string   `json:"help"`
	SHA256       string   `json:"sha256"`
	ABI          int      `json:"abi"`
	Options      []Option `json:"options"`
	Types        []string `json:"types"`
	Capabilities []string `json:"capabilities"`
	Transforms   []string `json:"transforms,omitempty"`
}

// Option is one option of a transform.
type Option struct {
	Name     string         `json:"name"`
	Type     abi.OptionType `json:"type"`
	Help     string         `json:"help"`
	Default  config.Tree    `json:"default"`
	Required bool           `json:"required"`
	Secret   bool           `json:"secret,omitempty"`
	Choices  []string       `json:"choices,omitempty"`
	Aliases  []string       `json:"aliases,omitempty"`
}

// OfGuest describes a transform.
func OfGuest(g *executor.Guest) Module {
	d := g.Description
	m := Module{Name: d.Name, Version: d.Version, Help: d.Help, SHA256: g.Hash, ABI: abi.Version, Options: []Option{},
		Types: append([]string{}, d.Types...), Capabilities: append([]string{}, d.Capabilities...)}
	if !g.Builtin {
		m.Transforms = d.Transforms
	}
	for _, o := range d.Options {
		if o.Secret && o.Default != nil {
			o.Default = "***"
		}
		m.Options = append(m.Options, Option{o.Name, o.Type, o.Help, config.Tree{Value: o.Default}, o.Required, o.Secret, o.Choices, o.Aliases})
	}
	return m
}
