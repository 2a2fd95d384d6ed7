package localfile

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// rotationSuffix is the number or date that rotation puts after a log's name, or before its extension.
var rotationSuffix = regexp.MustCompile(`^(?:[._-]\d[\dT:._-]*Z?|\.old)$`)

// unpackedName returns a path without the extension of its compression.
func unpackedName(path string) string {
	if _, _, codec := splitName(path); codec != "" {
		return strings.TrimSuffix(path, filepath.Ext(path))
	}
	return path
}

// isRotatedName reports whether a path's name is one such as app.log.1, app.1.log or app-2024-05-01.log.gz, for the log app.log.
func isRotatedName(path, log string) bool {
	name, log := filepath.Base(unpackedName(path)), filepath.Base(unpackedName(log))
	if suffix, ok := strings.CutPrefix(name, log); ok && rotationSuffix.MatchString(suffix) {
		return true
	}
	extension := filepath.Ext(log)
	rest, hasStem := strings.CutPrefix(name, strings.TrimSuffix(log, extension))
	suffix, hasExtension := strings.CutSuffix(rest, extension)
	return hasStem && hasExtension && rotationSuffix.MatchString(suffix)
}

func isRotationOf(path string, o *origin) bool {
	return path != o.Path && isRotatedName(path, cmp.Or(o.RotatedFrom, o.Path))
}

// rotatedBeside returns the files that rotation may have made of the source's, and that its paths leave out.
// They can hold rows that were written to a log after it was last read.
func rotatedBeside(entries []*entry, at position) (rotated []*entry) {
	listed, inFolder := map[string]*entry{}, map[string]*entry{}
	for _, e := range entries {
		listed[e.key] = e
		if e.folder != "" {
			inFolder[filepath.Dir(e.key)] = e
		}
	}
	// like has, for each log, a file of the source's with the same partition values.
	like, folders, logs := map[string]*entry{}, map[string]bool{}, logIndex{}
	for _, o := range newRecognition(nil, at).origins {
		log := cmp.Or(o.RotatedFrom, o.Path)
		// In a folder that is read whole, the log need not have begun again.
		if like[log] = cmp.Or(listed[log], inFolder[filepath.Dir(log)]); like[log] != nil && o.Rows == 0 {
			folders[filepath.Dir(log)] = true
			logs.add(log)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		names, _ := os.ReadDir(folder) // a folder may allow its files to be read, and not to be listed
		for _, name := range names {
			path := filepath.Join(folder, name.Name())
			log := logs.find(path)
			if log == "" || listed[path] != nil || !name.Type().IsRegular() {
				continue
			}
			// One that cannot be opened is not the job's to read.
			if e, err := newEntry(&file{path: path, name: path, partition: like[log].partition}); err == nil {
				e.rotatedFrom = log
				rotated = append(rotated, e)
			}
		}
	}
	return rotated
}

// logIndex has the paths of logs, by what is left of each without its extension.
type logIndex map[string][]string

func (x logIndex) add(log string) {
	stem, _, _ := splitName(log)
	key := filepath.Join(filepath.Dir(log), stem)
	if !slices.Contains(x[key], log) {
		x[key] = append(x[key], log)
	}
}

// find returns the log in the same folder that a path is a rotated name of, or "".
func (x logIndex) find(path string) string {
	for end := len(filepath.Dir(path)); end < len(path); end++ {
		for _, log := range x[path[:end]] {
			if isRotatedName(path, log) {
				return log
			}
		}
	}
	return ""
}

// admitRotated keeps, of the files from rotatedBeside, those that the log has been since the job began to read it.
// It puts rotated files first, since their rows are older.
func (s *source) admitRotated(ctx context.Context, entries []*entry, found *recognition) ([]*entry, error) {
	rotating := logIndex{}
	for _, e := range entries {
		if e.from != nil && e.mark().RotatedFrom != "" {
			rotating.add(e.mark().RotatedFrom)
		}
	}
	var rotated, others []*entry
	for _, e := range entries {
		switch {
		case found.duplicates[e]:
		case e.rotatedFrom == "" && e.from == nil && rotating.find(e.key) != "":
			e.rotatedFrom = rotating.find(e.key)
			rotated = append(rotated, e)
		case e.rotatedFrom == "" && e.mark().RotatedFrom == "":
			others = append(others, e)
		case e.rotatedFrom == "":
			rotated = append(rotated, e)
		case e.from != nil || found.rotatedUnseen(e):
			err := s.open(ctx, e.file)
			e.note()
			e.close()
			if err != nil {
				return nil, e.wrap(err)
			}
			rotated = append(rotated, e)
		default:
			delete(found.keys, e.key)
		}
	}
	slices.SortStableFunc(rotated, func(a, b *entry) int { return cmp.Compare(a.modified(), b.modified()) })
	return append(rotated, others...), nil
}

// rotatedUnseen reports whether a file beside a log was that log between two runs, and has no mark for that reason.
func (r *recognition) rotatedUnseen(e *entry) bool {
	log := r.current[e.rotatedFrom]
	if log == nil || log.Modified == 0 || e.modified() <= log.Modified {
		return false
	}
	if log.extent() > 0 {
		holder := r.holders[log]
		return holder != nil && holder.key != log.Path
	}
	// An empty log leaves no content to know it by. A name such as data-2.csv is then too little to go on.
	return strings.HasPrefix(e.key, log.Path) || slices.ContainsFunc(r.origins, func(o *origin) bool { return o.RotatedFrom == log.Path })
}
