// Package control checks the sense of a guest's control messages: its
// description, and the table that it produces.
package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/runtime/internal/guestlog"
)

var optionTypes = []abi.OptionType{abi.StringOption, abi.IntOption, abi.FloatOption, abi.BoolOption, abi.ListOption, abi.MapOption, abi.AnyOption}

// Description reads and checks the reply of describe, and makes its prose safe
// to print. The error may be an abi.Refusal.
func Description(tree abi.Map) (*abi.Description, error) {
	d, err := abi.ReadDescription(tree)
	if err != nil {
		return nil, err
	}
	if d.Name == "" {
		return nil, errors.New("it has no name")
	}
	text, taken := &textCheck{}, map[string]bool{}
	text.names(d.Name, d.Version)
	text.names(d.Types...)
	text.names(d.Transforms...)
	for i := range d.Options {
		o := &d.Options[i]
		for _, name := range append([]string{o.Name}, o.Aliases...) {
			if name == "" || taken[name] {
				return nil, fmt.Errorf("the option name %.100q is empty or repeated", name)
			}
			text.names(name)
			taken[name] = true
		}
		if !slices.Contains(optionTypes, o.Type) {
			return nil, fmt.Errorf("option %.100q has the unknown type %.100q", o.Name, o.Type)
		}
		text.names(o.Choices...)
		eachString(o.Default, text.value)
		o.Help = guestlog.Printable(o.Help, "\n")
	}
	if text.err != nil {
		return nil, text.err
	}
	d.Help = guestlog.Printable(d.Help, "\n")
	return d, checkCapabilities(d.Capabilities)
}

func checkCapabilities(names []string) error {
	known := []string{abi.Clock, abi.Random}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return suggest.Unknown("capability", name, known)
		}
	}
	return nil
}
