package wasm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
)

// ExportInitialize is the optional export that WASI reactors start with.
const ExportInitialize = "_initialize"

const markerPrefix = "millrace_abi_v"

// WASI is the one module that a guest may import from.
const WASI = "wasi_snapshot_preview1"

// CheckGuest reports whether the module has the exports of a guest, and only
// imports that offered knows, with the signatures that it gives.
func (m *Module) CheckGuest(offered func(name string) (FuncType, bool)) error {
	_, command := m.Export("_start")
	_, reactor := m.Export(ExportInitialize)
	if m.builtByGo && command && !reactor {
		return errors.New("it is a Go command; build it with `millrace build`, or add -buildmode=c-shared")
	}
	if err := m.checkVersion(); err != nil {
		return err
	}
	for _, im := range m.Imports {
		want, ok := offered(im.Name)
		if im.Module != WASI || !ok {
			return fmt.Errorf("it imports %.100q; a guest may import only the functions of %s", im.Module+"."+im.Name, WASI)
		}
		if got := m.Types[im.Type]; got != want {
			return fmt.Errorf("it imports %s as %.200s, but that is %s", im.Name, got, want)
		}
	}
	// A missing export has the kind of a function.
	if e, _ := m.Export(abi.ExportMemory); e.Kind != KindMemory {
		return fmt.Errorf("it does not export its memory as %q", abi.ExportMemory)
	}
	call := FuncType{string([]byte{I32, I32}), string([]byte{I64})}
	for _, want := range []struct {
		name string
		typ  FuncType
	}{
		{abi.ExportVersion, FuncType{}},
		{ExportInitialize, FuncType{}},
		{abi.ExportAlloc, FuncType{string([]byte{I32}), string([]byte{I32})}},
		{abi.ExportDescribe, call},
		{abi.ExportTable, call},
		{abi.ExportMapRows, call},
	} {
		switch e, ok := m.Export(want.name); {
		case !ok && want.name == ExportInitialize:
		case !ok || e.Kind != KindFunc:
			return fmt.Errorf("it does not export the function %s; see docs/abi.md", want.name)
		case m.TypeOf(e.Index) != want.typ:
			return fmt.Errorf("it exports %s as %.200s, but that must be %s", want.name, m.TypeOf(e.Index), want.typ)
		}
	}
	return nil
}

func (m *Module) checkVersion() error {
	if _, ok := m.Export(abi.ExportVersion); ok {
		return nil
	}
	for _, e := range m.Exports {
		digits, ok := strings.CutPrefix(e.Name, markerPrefix)
		if v, err := strconv.Atoi(digits); ok && err == nil && v > abi.Version {
			return fmt.Errorf("it uses ABI version %d, and this build runs version %d; upgrade Millrace", v, abi.Version)
		}
	}
	return fmt.Errorf("it is not a Millrace transform: it does not export %s; start from `millrace new`, or see docs/abi.md", abi.ExportVersion)
}
