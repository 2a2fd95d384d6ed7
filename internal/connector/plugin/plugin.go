// Package plugin has what several connectors need.
package plugin

import (
	"fmt"

	"github.com/millrace-project/millrace/pipeline"
)

// Refuse reports the first of the named options that is given, though it would have no effect.
func Refuse(s *pipeline.Setup, where string, names ...string) error {
	for _, name := range names {
		if s.Options.Get(name) == nil {
			continue
		}
		err := fmt.Errorf("option %q does not apply to %s", name, where)
		if !s.SeaTunnel {
			return err
		}
		s.Warn(err)
	}
	return nil
}
