package engine

import (
	"errors"
	"reflect"

	"github.com/tetratelabs/wazero/api"
)

// maxStackBytes bounds the room that wazero has made for one instance's stacks.
// Its own limit lets each reach 100 MB, and cannot be set.
const maxStackBytes = 16 << 20

// wazeroStacks has a slice for each export that was called. wazero doubles one
// when it is full, and never shrinks it.
type wazeroStacks []reflect.Value

// add finds the stack of f, which wazero's API does not show.
func (s *wazeroStacks) add(f api.Function) error {
	if f.Definition().GoFunction() != nil {
		return nil // an import that the guest exports runs on Go's stack
	}
	if v := reflect.Indirect(reflect.ValueOf(f)); v.Kind() == reflect.Struct {
		if stack := v.FieldByName("stack"); stack.Kind() == reflect.Slice {
			*s = append(*s, stack)
			return nil
		}
	}
	return errors.New("the stack of this version of wazero cannot be measured; build with the version in Millrace's go.mod")
}

func (s wazeroStacks) size() (total int) {
	for _, stack := range s {
		total += stack.Cap() * int(stack.Type().Elem().Size())
	}
	return total
}

func (s wazeroStacks) check() error {
	if s.size() > maxStackBytes {
		return errStackOverflow
	}
	return nil
}
