package localfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// fileFormat is a value of file_format_type.
type fileFormat string

const (
	csvFormat     fileFormat = "csv"
	tsvFormat     fileFormat = "tsv"
	textFormat    fileFormat = "text"
	jsonFormat    fileFormat = "json"
	parquetFormat fileFormat = "parquet"
	tableFormat   fileFormat = "table"
)

func (f fileFormat) delimited() bool { return f == csvFormat || f == tsvFormat || f == textFormat }

func (f fileFormat) isCDC() bool { return slices.Contains(cdc.Formats, cdc.Format(f)) }

// formatsByExtension also has formats that are not supported, so that they are refused by name.
var formatsByExtension = map[string]fileFormat{
	".csv": csvFormat, ".tsv": tsvFormat, ".tab": tsvFormat, ".json": jsonFormat, ".jsonl": jsonFormat, ".ndjson": jsonFormat,
	".parquet": parquetFormat, ".pq": parquetFormat,
	".orc": "orc", ".avro": "avro", ".xml": "xml", ".xlsx": "excel", ".xls": "excel", ".zip": "zip", ".bz2": "bzip2", ".xz": "xz",
}

var codecsByExtension = map[string]string{".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}

// splitName returns what a file's name says of it. The format and the codec may be "".
func splitName(path string) (stem string, f fileFormat, codec string) {
	stem = filepath.Base(path)
	if codec = codecsByExtension[strings.ToLower(filepath.Ext(stem))]; codec != "" {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	extension := filepath.Ext(stem)
	return strings.TrimSuffix(stem, extension), formatsByExtension[strings.ToLower(extension)], codec
}

// FormatOf returns the format and the codec that a file's name gives. Either may be "".
func FormatOf(path string) (format, codec string) {
	_, f, codec := splitName(path)
	return string(f), codec
}

// formatOption returns the format that the options name, or "".
func formatOption(o abi.Map) fileFormat {
	name := strings.ToLower(o.String("file_format_type"))
	if name == "jsonl" || name == "ndjson" {
		return jsonFormat
	}
	if short := fileFormat(strings.TrimSuffix(strings.ReplaceAll(name, "-", "_"), "_json") + "_json"); short.isCDC() {
		return short
	}
	return fileFormat(name)
}

func (f fileFormat) check(writing bool) error {
	known := []string{"csv", "tsv", "text", "json", "parquet"}
	if writing {
		known = append(known, "table")
	}
	for _, f := range cdc.Formats {
		known = append(known, string(f))
	}
	if slices.Contains(known, string(f)) {
		return nil
	}
	return fmt.Errorf("the format %q is not supported; use %s%s", f, suggest.List(known), suggest.Hint(string(f), known))
}

// refuseOptions reports options that the format has no use for.
func (f fileFormat) refuseOptions(s *pipeline.Setup) error {
	var names []string
	if !f.delimited() {
		names = []string{"field_delimiter", "quote_char", "escape_char", "null_format", "header", "skip_header_row_number",
			"decimal_separator", "skip_empty_rows", "enable_header_write", "escape_formulas"}
	}
	if f == parquetFormat || f == tableFormat {
		names = append(names, "encoding", "date_format", "time_format", "datetime_format", "row_delimiter")
	}
	if f.isCDC() {
		names = append(names, "read_columns", "row_delimiter")
	} else {
		names = append(names, "table_pattern")
	}
	if cdc.Format(f) != cdc.Debezium {
		names = append(names, "decimal_encoding", "unavailable_value_placeholder", "schema_include")
	}
	return plugin.Refuse(s, "the "+string(f)+" format", names...)
}

var signatures = []struct {
	magic  string
	format fileFormat
}{{"PK\x03\x04", "excel or zip"}, {"\xd0\xcf\x11\xe0", "excel"}, {"Obj\x01", "avro"}, {"BZh91AY", "bzip2"}, {"\xfd7zXZ", "xz"}, {"<?xml", "xml"},
	{"<!DOCTYPE html", "html"}, {"<!doctype html", "html"}, {"<html", "html"}}

// formatOf goes by the option, then the extension, then the content.
func (s *source) formatOf(f *file, head []byte, final bool) (fileFormat, error) {
	_, named, _ := splitName(f.name)
	found := cmp.Or(formatOption(s.setup.Options), named)
	for _, s := range signatures {
		if bytes.HasPrefix(head, []byte(s.magic)) {
			found = s.format
		}
	}
	text := strings.TrimLeft(format.View(head), " \t\r\n")
	switch binary := bytes.HasPrefix(head, []byte("PAR1\x15")); {
	case binary && formatOption(s.setup.Options) != "" && found != parquetFormat:
		return "", fmt.Errorf("it is a Parquet file, not %s", found)
	case binary:
		found = parquetFormat
	case found == parquetFormat:
	case len(head) == 0, text == "" && final && !found.delimited():
		return "", nil
	case s.encoding == nil && found != "" && found.check(false) != nil:
	case s.encoding == nil && len(head) > 1 && (head[0] == 0 || head[1] == 0):
		return "", errors.New("it starts with a NUL byte; " +
			"if it is UTF-16 without a byte-order mark, set encoding: UTF-16LE or encoding: UTF-16BE")
	case found != "":
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "[") && strings.IndexAny(strings.TrimLeft(text[1:], " \t\r\n")+"]", "{]") == 0:
		found = jsonFormat
	default:
		found = csvFormat
	}
	return found, found.check(false)
}
