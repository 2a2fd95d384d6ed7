// Package config reads YAML and JSON into option trees (see abi.Map), keeping
// the order of keys and the spelling of every value.
package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/format"
)

// Limits on a document, far above ordinary use.
const (
	MaxBytes = 16 << 20
	MaxDepth = 200
	// MaxValues also bounds what references to other values can expand to.
	MaxValues = 2_000_000
)

// Document is a parsed file.
type Document struct {
	Root any
	// Lines gives the line of each value near the root, by its path: "sink/0".
	Lines map[string]int
}

// lineDepth is how deep Lines goes: far enough for a plugin's options.
const lineDepth = 4

// Mark records the line of the value at path, which is depth steps long.
func (d *Document) Mark(path string, depth, line int) {
	if depth <= lineDepth {
		d.Lines[path] = line
	}
}

// Child returns the path of a key or an index under path.
func Child(path string, step any) string {
	if path == "" {
		return fmt.Sprint(step)
	}
	return fmt.Sprintf("%.200s/%v", path, step) // or a huge key would be copied for each value below it
}

// ReadFile returns a file's text, as Decode does.
func ReadFile(path string) (string, error) {
	if err := atomicfile.CheckLocal(path); err != nil {
		return "", err
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return Read(f)
}

// Read returns all of r's text, as Decode does.
func Read(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return "", err
	}
	return Decode(data)
}

// Decode returns a file's text as UTF-8 with no byte-order mark and with LF
// line ends, as Windows may not save it.
func Decode(data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", fmt.Errorf("the file is larger than %d MiB", MaxBytes>>20)
	}
	data, err := io.ReadAll(format.Unicode(bytes.NewReader(data)))
	if err != nil {
		return "", err
	}
	text := strings.ReplaceAll(strings.TrimSuffix(string(data), format.EndMark), "\r\n", "\n")
	if !strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// Scalar returns the value of unquoted text. It is a number only if that
// prints the same again, so that 007 and 1.50 reach a string or a decimal whole.
func Scalar(text string) any {
	if text == "true" || text == "false" {
		return text == "true"
	}
	var number any
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		number = n
	} else if f, err := strconv.ParseFloat(text, 64); err == nil && f-f == 0 {
		number = f
	}
	if printed, ok := abi.Text(number); ok && printed == text {
		return number
	}
	return text
}

// entries builds a map and refuses a repeated key.
type entries struct {
	m    abi.Map
	seen map[string]bool
}

func newEntries() *entries { return &entries{abi.Map{}, map[string]bool{}} }

func (e *entries) add(key string, value any, line int) error {
	if e.seen[key] {
		return fmt.Errorf("line %d: the key %q is given twice", line, key)
	}
	e.seen[key], e.m = true, append(e.m, abi.Entry{Key: key, Value: value})
	return nil
}

func errTooDeep(line int) error {
	return fmt.Errorf("line %d: values nest more than %d deep", line, MaxDepth)
}
