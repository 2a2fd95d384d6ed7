// Package plugin has what several connectors need.
package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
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

// Ignored declares options that tune SeaTunnel, and have no effect here.
func Ignored(names ...string) (options []abi.Option) {
	for _, name := range names {
		options = append(options, abi.Option{Name: name, Type: abi.AnyOption, Help: "Accepted for SeaTunnel's jobs; it changes no row"})
	}
	return options
}

// Sleep waits for d, or returns the cause of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// SameItems reports whether two lists differ at most in their order.
func SameItems[T cmp.Ordered](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
