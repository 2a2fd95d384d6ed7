package guest

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/guest-sdk/go/internal/msgpack"
)

// These keep what the host is about to write or read from being collected.
var (
	argument []byte
	reply    []byte
	prepared *Table
)

//go:wasmexport millrace_abi_v1
func abiVersion() {}

// Each call gets a new buffer, so that the strings that handles return stay
// as they are for as long as the author keeps them.
//
//go:wasmexport millrace_alloc
func alloc(size uint32) uint32 {
	// Unlike make, a Builder does not clear what the host is about to fill.
	var b strings.Builder
	b.Grow(int(size+7)&^7 + short)
	b.WriteByte(0)
	argument = unsafe.Slice(unsafe.StringData(b.String()), size)
	readable = max(readable, int(address(argument)+size))
	return address(argument)
}

//go:wasmexport describe
func describe(_, _ uint32) uint64 {
	return answer(func(request abi.Map) (abi.Map, error) {
		t, err := lookup(request.String("transform"))
		if err != nil {
			return nil, err
		}
		d := abi.Description{Name: t.Name, Version: t.Version, Help: t.Help,
			Options: t.options(), Types: t.Types, Capabilities: t.Needs}
		for i := 0; i < len(registered) && len(registered) > 1; i++ {
			d.Transforms = append(d.Transforms, registered[i].Name)
		}
		return d.Tree(), nil
	})
}

//go:wasmexport transform_catalog_table
func transformCatalogTable(_, _ uint32) uint64 {
	return answer(func(message abi.Map) (abi.Map, error) {
		request, err := abi.ReadTableRequest(message)
		if err != nil {
			return nil, err
		}
		t, err := lookup(request.Transform)
		if err != nil {
			return nil, err
		}
		if prepared, err = t.prepare(request); err != nil {
			return nil, err
		}
		return prepared.reply.Tree(), nil
	})
}

//go:wasmexport map_rows
func mapRows(_, _ uint32) uint64 {
	return send(prepared.encode(prepared.run(prepared.decode(argument))))
}

func lookup(name string) (*Transform, error) {
	if len(registered) == 0 {
		return nil, errors.New("the module has no transform: call guest.Register from init, since main is never run")
	}
	for i := range registered {
		if name == "" || len(registered) == 1 || registered[i].Name == name {
			return &registered[i], nil
		}
	}
	return nil, fmt.Errorf("the module has no transform %q", name)
}

func answer(handle func(abi.Map) (abi.Map, error)) uint64 {
	message, err := msgpack.Decode(argument)
	if err == nil {
		message, err = handle(message)
	}
	if err != nil {
		message = abi.Refusal(err.Error()).Tree()
	}
	return send(msgpack.Append(nil, message))
}

func send(b []byte) uint64 {
	reply = b
	return uint64(address(b))<<32 | uint64(len(b))
}

// address returns where s lies in memory, or 0 if it is empty.
func address[T any](s []T) uint32 {
	if len(s) == 0 {
		return 0
	}
	return uint32(uintptr(unsafe.Pointer(&s[0])))
}
