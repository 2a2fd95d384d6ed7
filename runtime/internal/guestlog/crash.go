package guestlog

import (
	"path"
	"slices"
	"strings"
)

const maxFrames = 5

// Crash is what a guest's language runtime wrote just before a trap.
type Crash struct {
	// Message is empty if no report was found.
	Message string
	// Frames are innermost first. Go's own are better than an engine's, since
	// they have lines and inlined calls.
	Frames []string
}

// splitCrash cuts the last report of a crash off the end of text.
func splitCrash(text string) (log string, crash Crash) {
	lines := strings.Split(text, "\n")
	for i, line := range slices.Backward(lines) {
		// The guest may have left a line unfinished, but Go indents the later
		// lines of a report.
		at := -1
		if !strings.HasPrefix(line, "\t") {
			at = firstIndex(line, "panic: ", "fatal error: ", "thread '", "Assertion failed: ")
		}
		if at < 0 {
			continue
		}
		report := append([]string{line[at:]}, lines[i+1:]...)
		if !strings.HasPrefix(report[0], "thread '") {
			crash = goCrash(report)
		} else if crash = rustCrash(report); crash.Message == "" {
			continue
		}
		before := append(lines[:i:i], line[:at])
		// Go explains a fatal error on the lines before it.
		for len(before) > 0 && (before[len(before)-1] == "" || strings.HasPrefix(before[len(before)-1], "runtime: ")) {
			before = before[:len(before)-1]
		}
		return strings.Join(before, "\n"), crash
	}
	return text, crash
}

func firstIndex(line string, marks ...string) int {
	first := -1
	for _, mark := range marks {
		if at := strings.Index(line, mark); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

func goCrash(report []string) Crash {
	crash := Crash{Message: report[0]}
	for report = report[1:]; len(report) > 0 && strings.HasPrefix(report[0], "\t"); report = report[1:] {
		crash.Message += " " + report[0][1:]
	}
	start := slices.IndexFunc(report, func(line string) bool { return strings.HasPrefix(line, "goroutine ") })
	if start < 0 {
		return crash
	}
	for rest := report[start+1:]; len(rest) >= 2 && strings.HasPrefix(rest[1], "\t"); rest = rest[2:] {
		if args := strings.LastIndexByte(rest[0], '('); args > 0 {
			place, _, _ := strings.Cut(rest[1][1:], " +0x")
			crash.Frames = append(crash.Frames, rest[0][:args]+" ("+path.Base(place)+")")
		}
	}
	return crash
}

func rustCrash(report []string) Crash {
	_, place, ok := strings.Cut(report[0], " panicked at ")
	if !ok {
		return Crash{}
	}
	message := slices.DeleteFunc(report[1:], func(line string) bool { return line == "" || strings.HasPrefix(line, "note: ") })
	return Crash{Message: "panic: " + strings.Join(message, " ") + " (" + strings.TrimSuffix(place, ":") + ")"}
}

// Choose returns the few frames that tell an author most: their own, if there
// are any, rather than those of the language's runtime or the SDK.
func Choose(frames []string) []string {
	frames = slices.Compact(slices.DeleteFunc(slices.Clone(frames), func(f string) bool { return f == "" }))
	if own := slices.DeleteFunc(slices.Clone(frames), isMachinery); len(own) > 0 {
		frames = own
	}
	return frames[:min(len(frames), maxFrames)]
}

func isMachinery(frame string) bool {
	// Go's linker writes punctuation in a Wasm name as underscores.
	name := strings.NewReplacer("/", "_", "-", "_").Replace(frame)
	return strings.Contains(name, "millrace_guest_sdk") || slices.ContainsFunc([]string{
		"runtime.", "internal_runtime_", "panic (", "wasm_pc_f_loop", "_rt0_",
		"core::", "std::", "alloc::", "_ZN4core", "_ZN3std", "_ZN5alloc", "_R", "__rust", "rust_",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
