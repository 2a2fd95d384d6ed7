package localfile

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/pipeline"
)

// nullPartition is Hive's folder name for NULL.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

const stdinName = "standard input"

// finder lists the files that a source's paths stand for.
type finder struct {
	setup  *pipeline.Setup
	filter *regexp.Regexp
	files  []*file
	seen   map[string]bool
}

// findFiles returns the source's files in order, and the name of its table.
func findFiles(s *pipeline.Setup) (files []*file, name string, err error) {
	f := finder{setup: s, seen: map[string]bool{}}
	if pattern := s.Options.String("file_filter_pattern"); pattern != "" {
		if f.filter, err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
			return nil, "", fmt.Errorf(`option "file_filter_pattern" is a regular expression, such as .*\.csv: %w`, err)
		}
	}
	paths, ok := s.Options.Get("path").([]any)
	if texts, plain := s.Options.Get("path").([]string); plain {
		for _, path := range texts {
			paths = append(paths, path)
		}
	} else if !ok {
		paths = []any{s.Options.Get("path")}
	}
	for _, item := range paths {
		path, _ := abi.Text(item)
		if path == "" {
			return nil, "", errors.New(`option "path" must be a path, or a list of them`)
		}
		stem, err := f.add(path)
		if err != nil {
			return nil, "", err
		}
		if name == "" {
			name = stem
		}
	}
	if len(f.files) == 0 {
		return nil, "", errors.New(`option "path" is an empty list`)
	}
	return f.files, strings.ToValidUTF8(name, "_"), nil
}

// add adds the files of one path, and returns a name for their table.
func (f *finder) add(given string) (stem string, err error) {
	if given == "-" {
		f.keep(&file{path: "-", name: stdinName, once: true})
		return "stdin", nil
	}
	if err := atomicfile.CheckLocal(given); err != nil {
		return "", err
	}
	path := f.setup.Path(given)
	root, matches := path, []string{path}
	if _, err := os.Stat(path); err != nil {
		if err := checkEscapes(given); err != nil {
			return "", err
		}
		if !strings.ContainsAny(given, "*?[") {
			return "", fmt.Errorf("cannot read %s: %w", path, cause(err))
		}
		var rest []string
		if root, rest = splitGlob(given); root == "" {
			root = "."
		}
		root = f.setup.Path(root)
		if matches, err = glob(root, rest); err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
	}
	var found []*file
	for _, match := range matches {
		start := len(found)
		if found, err = f.walk(found, root, match, nil); err != nil {
			return "", err
		}
		for _, file := range found[start:] {
			if file.path != match {
				file.folder = match
			}
		}
	}
	if len(found) == 0 {
		return "", fmt.Errorf("no file to read matches %s", path)
	}
	if stem = found[0].path; len(matches) == 1 {
		stem = matches[0]
	}
	for _, file := range f.dropStrays(distinct(found), filepath.Base(given) == "*") {
		f.keep(file)
	}
	if abs, err := filepath.Abs(stem); err == nil {
		stem = abs
	}
	stem, _, _ = splitName(stem)
	return stem, nil
}

// checkEscapes refuses a path whose backslashes a job file took for escapes.
func checkEscapes(path string) error {
	if strings.ContainsFunc(path, unicode.IsControl) {
		return fmt.Errorf("the path %q has a control character; in a job file, write / for each backslash", path)
	}
	return nil
}

// distinct drops the repeats that a glob gives when it matches both a folder and its files.
func distinct(files []*file) []*file {
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f *file) bool {
		again := seen[f.path]
		seen[f.path] = true
		return again
	})
}

// keep adds a file, unless an earlier path gave it too.
func (f *finder) keep(file *file) {
	if key := filepath.Clean(file.path); !f.seen[key] {
		f.seen[key], f.files = true, append(f.files, file)
	} else {
		f.setup.Warn(fmt.Errorf("%s is given more than once, and is read once", file.name))
	}
}

// dropStrays leaves out the likes of a README among a folder's data. A file that
// was matched itself stays, unless that was by a bare *.
func (f *finder) dropStrays(files []*file, bareStar bool) []*file {
	known := func(file *file) bool { _, format, _ := splitName(file.path); return format != "" }
	if f.filter != nil || !slices.ContainsFunc(files, known) {
		return files
	}
	return slices.DeleteFunc(files, func(file *file) bool {
		stray := (file.folder != "" || bareStar) && !known(file) && formatOption(f.setup.Options) != textFormat
		if stray && (file.size > 0 || file.once) {
			f.setup.Warn(fmt.Errorf("%s is not read, since its extension is not a data file's; file_filter_pattern chooses the files", file.name))
		}
		return stray
	})
}

func cause(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}

// hidden reports whether a name in a folder is not data, as .crc and _SUCCESS are not.
func hidden(name string) bool {
	return name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=")
}

// walk appends the file at path, or those in the folder there. Above holds the
// folders that led to it, since links may form a loop.
func (f *finder) walk(files []*file, root, path string, above []fs.FileInfo) ([]*file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, cause(err))
	}
	if !info.IsDir() {
		regular := info.Mode().IsRegular()
		chosen := f.filter == nil || f.filter.MatchString(filepath.Base(path)) || f.filter.MatchString(filepath.ToSlash(path))
		if chosen && (regular || above == nil) {
			files = append(files, &file{path: path, name: path, size: info.Size(),
				once: !regular || strings.HasPrefix(path, "/dev/fd/") || path == "/dev/stdin", partition: f.partition(root, path)})
		}
		return files, nil
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return files, nil
	}
	entries, err := readDir(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, cause(err))
	}
	for _, e := range entries {
		if !hidden(e.Name()) {
			if files, err = f.walk(files, root, filepath.Join(path, e.Name()), append(above, info)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

var digitRun = regexp.MustCompile(`\d+`)

// readDir lists a folder with part-2 before part-10, since a changelog's order matters.
func readDir(path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	pad := func(digits string) string { return strings.Repeat("0", max(24-len(digits), 0)) + digits }
	keys := make(map[string]string, len(entries))
	for _, e := range entries {
		keys[e.Name()] = digitRun.ReplaceAllStringFunc(e.Name(), pad)
	}
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(keys[a.Name()], keys[b.Name()]) })
	return entries, err
}

// partition returns the key=value folders between root and a file, with nil for NULL.
func (f *finder) partition(root, path string) (values abi.Map) {
	below, err := filepath.Rel(root, path)
	if err != nil || !f.setup.Options.Bool("parse_partition_from_path") {
		return nil
	}
	unescape := func(s string) string {
		if plain, err := url.PathUnescape(s); err == nil {
			return plain
		}
		return s
	}
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(below)), "/") {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" && value == nullPartition {
			values = values.With(unescape(key), nil)
		} else if ok && key != "" {
			values = values.With(unescape(key), unescape(value))
		}
	}
	return values
}

// splitGlob returns the folder that a pattern starts in, and its parts from there.
func splitGlob(pattern string) (root string, parts []string) {
	pattern = filepath.ToSlash(pattern)
	start := strings.LastIndexByte(pattern[:strings.IndexAny(pattern, "*?[")], '/') + 1
	return filepath.FromSlash(pattern[:start]), strings.FieldsFunc(pattern[start:], func(r rune) bool { return r == '/' })
}

// glob is filepath.Glob below a literal folder, with ** for any number of
// folders. As in a shell, a wildcard does not match a leading dot.
func glob(dir string, parts []string) (matches []string, err error) {
	if len(parts) == 0 {
		return []string{dir}, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil
	}
	part := parts[0]
	if part == "**" {
		if matches, err = glob(dir, parts[1:]); err != nil || len(parts) == 1 {
			return matches, err
		}
	}
	entries, err := readDir(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		matched, err := filepath.Match(part, e.Name())
		if err != nil {
			return nil, err
		}
		if !matched || e.Name()[0] == '.' && part[0] != '.' || part == "**" && !e.IsDir() {
			continue
		}
		rest := parts[1:]
		if part == "**" {
			rest = parts
		}
		below, err := glob(filepath.Join(dir, e.Name()), rest)
		if err != nil {
			return nil, err
		}
		matches = append(matches, below...)
	}
	return matches, nil
}
