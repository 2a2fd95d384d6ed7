package rewrite

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// Go's runtime reads the clock to schedule and to collect garbage, and it seeds
// its maps at random, so a call of an import says nothing about a Go guest. The
// rewrite finds the calls through which the author's code gets at either, and
// has them report an event.
//
// Names are the module's own claim, and decide only whether a use is noticed.
// They never gain a guest the real clock or real random bytes.

// goLoggers stamp a log line with the time, which reaches no row.
var goLoggers = []string{"log.__Logger_.output", "log_slog.__Logger_.log", "log_slog.__Logger_.logAttrs"}

// rustMapSeeder is in the name of the function that seeds a HashMap in Rust's library for WASI.
const rustMapSeeder = "hashmap_random_keys"

// ReportsUses says whether m is rewritten to report EventClock and EventRandom.
// In any other module, each call of the imports is a use.
func ReportsUses(m *wasm.Module) bool { return goNames(m) != nil }

// goNames returns the function names of a module from Go's compiler, or nil for any other.
func goNames(m *wasm.Module) []string {
	isGo := func(names []string) bool {
		return slices.Contains(names, "runtime.schedinit") && slices.Contains(names, "runtime.rand")
	}
	if isGo(m.Names) {
		return m.Names
	}
	if names := m.GoSymbols(); isGo(names) {
		return names
	}
	return nil
}

// markUses returns a module that computes the same as m, and the event that some
// of its functions, by position in Funcs, must report as they are entered. A call
// that is a use goes through a new function, so that its caller keeps its shape.
func markUses(m *wasm.Module) (*wasm.Module, map[int]int32, error) {
	events := map[int]int32{}
	names := goNames(m)
	if names == nil {
		for i, name := range m.Names[len(m.Imports):] {
			if strings.Contains(name, rustMapSeeder) {
				events[i] = EventExcuseRandom
			}
		}
		return m, events, nil
	}

	out := new(*m)
	out.Funcs, out.Names = slices.Clone(m.Funcs), slices.Clone(m.Names)
	type use struct {
		callee uint32
		event  int32
	}
	forwarders := map[use]uint32{}
	var code []wasm.Instr
	for i, f := range m.Funcs {
		var err error
		if code, err = wasm.Decode(code[:0], f.Code); err != nil {
			return nil, nil, err
		}
		changed := false
		for at, in := range code {
			if in.Op != wasm.Call {
				continue
			}
			callee := names[in.Index]
			if int(in.Index) < len(m.Imports) {
				callee = m.Imports[in.Index].Name
			}
			event, isUse := goUse(names[len(m.Imports)+i], callee, code[at+1:])
			if !isUse {
				continue
			}
			u := use{in.Index, event}
			if _, made := forwarders[u]; !made {
				forwarders[u], events[len(out.Funcs)] = uint32(out.NumFuncs()), event
				out.Funcs, out.Names = append(out.Funcs, forwarder(m, in.Index)), append(out.Names, "runtime.call")
			}
			code[at].Code, changed = new(asm).op(wasm.Call, forwarders[u]).buf, true
		}
		if changed {
			a := new(asm)
			for _, in := range code {
				a.raw(in.Code...)
			}
			out.Funcs[i].Code = a.buf
		}
	}
	return out, events, nil
}

// goUse returns the event that a call must report, if any. after is the code that follows it.
func goUse(caller, callee string, after []wasm.Instr) (event int32, ok bool) {
	inRuntime := strings.HasPrefix(caller, "runtime.")
	switch callee {
	case "time.Now":
		return EventExcuseClock, slices.Contains(goLoggers, caller)
	case "time.runtimeNow", "time.now":
		// Loading a time zone reads the clock only to choose which offset to cache.
		return EventClock, !inRuntime && caller != "time.runtimeNow" && caller != "time.LoadLocationFromTZData"
	case "clock_time_get":
		return EventClock, !inRuntime
	case "random_get", "runtime.fastrand", "runtime.fastrandn", "runtime.fastrand64":
		return EventRandom, !inRuntime
	case "runtime.rand":
		inLibrary := strings.HasPrefix(caller, "math_rand") || strings.HasPrefix(caller, "hash_maphash.")
		return EventRandom, inLibrary || !inRuntime && testsResultForZero(after)
	}
	return 0, false
}

// testsResultForZero tells apart the two calls of runtime.rand that Go's compiler
// puts into the author's functions. The seed of a new map is only stored, while an
// inlined maphash.MakeSeed draws again as long as it gets zero.
func testsResultForZero(after []wasm.Instr) bool {
	load := slices.IndexFunc(after, func(in wasm.Instr) bool { return in.Op == wasm.I64Load })
	if load < 0 {
		return false
	}
	after = after[load+1:] // a body ends with End, so something follows
	held := after[0]
	if held.Op != wasm.LocalSet && held.Op != wasm.LocalTee {
		return held.Op == wasm.I64Eqz
	}
	for i, in := range after {
		if in.Op == wasm.End || in.Op == wasm.Call {
			break
		}
		isResult := (in.Op == wasm.LocalGet || in.Op == wasm.LocalTee) && in.Index == held.Index
		if isResult && after[i+1].Op == wasm.I64Eqz {
			return true
		}
	}
	return false
}

// forwarder returns a function that only calls another.
func forwarder(m *wasm.Module, callee uint32) wasm.Func {
	typ, a := m.TypeOf(callee), new(asm)
	for param := range len(typ.Params) {
		a.get(uint32(param))
	}
	return wasm.Func{Type: uint32(slices.Index(m.Types, typ)), Code: a.op(wasm.Call, callee).end().buf}
}

// report tells the host of an event. A draw from math/rand costs far less than
// a call to the host, so EventRandom is reported only once.
func (b *body) report(event int32) {
	if event != EventRandom {
		b.i32(event).op(wasm.Call, b.event)
		return
	}
	b.op(wasm.GlobalGet, b.drawn).op(wasm.I32Eqz).open(wasm.If)
	b.i32(1).op(wasm.GlobalSet, b.drawn).i32(event).op(wasm.Call, b.event).end()
}
