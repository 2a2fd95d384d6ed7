// Package localfile is the LocalFile source and sink: files, folders and the
// standard streams, in any format. docs/files.md describes its options.
package localfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/format/csv"
	"github.com/millrace-project/millrace/pipeline"
)

// Source reads files.
var Source = pipeline.SourcePlugin{
	Name: "LocalFile",
	Help: "Reads CSV, JSON, Parquet or CDC messages from files, folders or standard input",
	Options: slices.Concat([]abi.Option{
		{Name: "path", Type: abi.AnyOption, Required: true, Help: "a file, a folder, a glob or - for standard input; or a list of them"},
		{Name: "file_format_type", Type: abi.StringOption, Help: "csv, tsv, text, json, parquet or a CDC format, such as debezium_json; by default, what the extension or the content shows"},
		{Name: "schema", Type: abi.AnyOption, Help: "the columns; by default they are inferred"},
		{Name: "primary_keys", Type: abi.ListOption, Help: "the columns of the primary key"},
		{Name: "changelog", Type: abi.StringOption, Help: "the input's mode; by default retract if it has a _change_type column",
			Choices: []string{string(abi.Append), string(abi.Upsert), string(abi.Retract), string(abi.Raw)}},
		{Name: "infer_bytes", Type: abi.StringOption, Default: "32MiB", Help: "how much input the schema is inferred from: a size, or all"},
		{Name: "read_columns", Type: abi.ListOption, Help: "the columns to keep, in this order"},
		{Name: "file_filter_pattern", Type: abi.StringOption, Help: "a regular expression that a file's whole name or path must match"},
		{Name: "parse_partition_from_path", Type: abi.BoolOption, Default: true, Help: "whether folders named key=value become columns"},
		{Name: "compress_codec", Type: abi.StringOption, Choices: []string{"auto", "none", "gzip", "zstd", "snappy", "lz4", "brotli"},
			Help: "not needed, since compression is known by the content"},
		{Name: "header", Type: abi.BoolOption, Aliases: []string{"csv_use_header_line"}, Help: "whether the first row has the column names; by default this is detected"},
		{Name: "skip_header_row_number", Type: abi.IntOption, Help: "how many lines to skip at the top of each file"},
		{Name: "decimal_separator", Type: abi.StringOption, Choices: []string{".", ","}, Help: "what marks the fraction of a number; once it is given, digits may be in groups"},
		{Name: "skip_empty_rows", Type: abi.BoolOption, Help: "whether to pass over lines that hold no value, rather than read NULLs"},
		{Name: "reread_changed_files", Type: abi.BoolOption,
			Help: "whether to read a file, or a grown last line, that may repeat rows which were loaded before"},
		{Name: "target", Type: abi.AnyOption, Help: "the stored table that the rows are for, as `apply --into` describes it"},
	}, cdc.ReadOptions, textOptions),
	Open: openSource,
}

// Sink writes files.
var Sink = pipeline.SinkPlugin{
	Name: "LocalFile",
	Help: "Writes CSV, JSON, Parquet or CDC messages to a file, a folder or standard output",
	Options: slices.Concat([]abi.Option{
		{Name: "path", Type: abi.StringOption, Required: true, Help: "a file if it has an extension, otherwise a folder; - for standard output"},
		{Name: "file_format_type", Type: abi.StringOption, Help: "csv, tsv, text, json, parquet, table or a CDC format, such as debezium_json; by default, what the extension shows"},
		{Name: "single_file", Type: abi.BoolOption, Aliases: []string{"single_file_mode"}, Help: "whether path is a file, even without an extension"},
		{Name: "compress_codec", Type: abi.StringOption, Choices: []string{"none", "gzip", "zstd", "snappy", "lz4", "brotli"},
			Help: "gzip or zstd, by default as the extension shows; Parquet takes them all, and defaults to snappy"},
		{Name: "sink_columns", Type: abi.ListOption, Help: "the columns to write, in this order"},
		{Name: "enable_header_write", Type: abi.BoolOption, Aliases: []string{"header"}, Help: "whether the first row has the column names"},
		{Name: "row_delimiter", Type: abi.StringOption, Help: `what ends a row; by default \n`},
		{Name: "escape_formulas", Type: abi.BoolOption, Help: "whether to put ' before text that a spreadsheet would run as a formula"},
		{Name: "have_partition", Type: abi.BoolOption, Help: "whether partition_by applies"},
		{Name: "partition_by", Type: abi.ListOption, Help: "the columns whose values name the subfolders"},
		{Name: "partition_dir_expression", Type: abi.StringOption, Help: "a partition's subfolder; by default ${k0}=${v0}/${k1}=${v1} and so on"},
		{Name: "is_partition_field_write_in_file", Type: abi.BoolOption, Help: "whether the files hold the partition columns too"},
		{Name: "custom_filename", Type: abi.BoolOption, Help: "whether file_name_expression applies"},
		{Name: "file_name_expression", Type: abi.StringOption, Help: "how the files in a folder are named; may hold ${transactionId}, ${now} and ${uuid}"},
		{Name: "filename_time_format", Type: abi.StringOption, Default: "yyyy.MM.dd", Help: "the pattern of ${now}"},
		{Name: "is_enable_transaction", Type: abi.BoolOption, Default: true, Help: "whether a custom file name starts with the run's id"},
		{Name: "batch_size", Type: abi.IntOption, Help: "how many rows each file in a folder gets; by default 1000000"},
		{Name: "roll_size", Type: abi.StringOption, Help: "the size, before compression, at which a file in a folder is ended; for a stream 128MiB"},
		{Name: "roll_interval", Type: abi.StringOption, Help: "the age at which a stream's file in a folder is ended; by default 30s, or less in a pause"},
		{Name: "schema_save_mode", Type: abi.StringOption, Help: "what to do about a folder that exists, or does not",
			Choices: []string{"CREATE_SCHEMA_WHEN_NOT_EXIST", recreateFolder, requireFolder, "IGNORE"}},
		{Name: "data_save_mode", Type: abi.StringOption, Help: "what to do about the files of an earlier run",
			Choices: []string{appendData, dropData, refuseData}},
	}, cdc.WriteOptions, textOptions),
	Plan:     planSink,
	Saved:    savedCheckpoint,
	Replaces: true,
}

var textOptions = []abi.Option{
	{Name: "field_delimiter", Type: abi.StringOption, Aliases: []string{"delimiter"}, Help: "what separates fields"},
	{Name: "quote_char", Type: abi.StringOption, Help: `" if fields may be in quotes, or none if quotes are plain text`},
	{Name: "escape_char", Type: abi.StringOption, Help: `what escapes quotes, delimiters and line breaks, such as \; or none`},
	{Name: "null_format", Type: abi.StringOption, Help: `how NULL is spelled, such as \N`},
	{Name: "encoding", Type: abi.StringOption, Help: "the character encoding; by default UTF-8"},
	{Name: "date_format", Type: abi.StringOption, Help: "the pattern of dates, such as dd/MM/yyyy"},
	{Name: "time_format", Type: abi.StringOption, Help: "the pattern of times, such as HH:mm"},
	{Name: "datetime_format", Type: abi.StringOption, Help: "the pattern of timestamps, such as dd/MM/yyyy HH:mm"},
}

// unescape reads the escapes that quoting in a job file or a shell leaves as they are.
var unescape = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\001`, "\x01", `\u0001`, "\x01", `\x01`, "\x01").Replace

// delimiter returns what separates fields, or "" if nothing says.
func (f fileFormat) delimiter(o abi.Map) (string, error) {
	if o.Get("field_delimiter") == nil {
		return map[fileFormat]string{tsvFormat: "\t", textFormat: "\x01"}[f], nil
	}
	d := unescape(o.String("field_delimiter"))
	if d == "" || strings.ContainsAny(d, "\"\r\n") {
		return "", fmt.Errorf(`option "field_delimiter" cannot be empty, or hold a quote or a line break`)
	}
	return d, nil
}

// marks returns what the options say of quotes and escapes. An empty value is none.
func marks(o abi.Map) (csv.Marks, error) {
	given := func(name string) string {
		if o.Get(name) == nil {
			return ""
		}
		return cmp.Or(strings.ToLower(o.String(name)), csv.None)
	}
	m := csv.Marks{Quote: given("quote_char"), Escape: given("escape_char")}
	switch m.Escape {
	case `\\`: // doubled where it need not be, as in single quotes
		m.Escape = `\`
	case `"`: // RFC 4180's way
		m.Escape = csv.None
	}
	if !slices.Contains([]string{"", csv.None, `"`}, m.Quote) {
		return m, errors.New(`option "quote_char" must be '"' or none`)
	}
	if m.Quote == `"` && formatOption(o) == textFormat {
		return m, errors.New(`the text format has no quotes; for option "quote_char", use csv`)
	}
	if m.Escape == "" || m.Escape == csv.None {
		return m, nil
	}
	usable := len(m.Escape) == 1 && strings.Contains(`\/^~!#$%&*?@`, m.Escape)
	if !usable || strings.Contains(unescape(o.String("field_delimiter")), m.Escape) {
		return m, errors.New(`option "escape_char" must be none, or one of \/^~!#$%&*?@ that is not in the delimiter`)
	}
	return m, nil
}

// csvWriteOptions returns how a delimited format is written.
func (f fileFormat) csvWriteOptions(o abi.Map, newline string) (csv.WriteOptions, error) {
	w := csv.WriteOptions{Newline: newline, Unquoted: f == textFormat,
		Null: o.String("null_format"), EscapeFormulas: o.Bool("escape_formulas")}
	delimiter, err := f.delimiter(o)
	if err != nil {
		return w, err
	}
	w.Delimiter = cmp.Or(delimiter, ",")
	if w.Delimiter == newline {
		return w, errors.New(`option "row_delimiter" cannot be the delimiter of fields`)
	}
	if strings.Contains(w.Null, w.Delimiter) || strings.ContainsAny(w.Null, "\"\r\n") {
		return w, errors.New(`option "null_format" cannot hold the delimiter, a quote or a line break`)
	}
	w.Marks, err = marks(o)
	return w, err
}

func patterns(o abi.Map) (p format.Patterns, err error) {
	parse := func(option string, kind catalog.Kind) *format.Pattern {
		if o.String(option) == "" || err != nil {
			return nil
		}
		pattern, fault := format.ParsePattern(o.String(option), kind)
		if fault != nil {
			err = fmt.Errorf("option %q: %w", option, fault)
		}
		return pattern
	}
	p.Date, p.Time = parse("date_format", catalog.Date), parse("time_format", catalog.Time)
	p.Timestamp = parse("datetime_format", catalog.Timestamp)
	return p, err
}

// flag returns a bool option whose default depends on something else.
func flag(o abi.Map, name string, otherwise bool) bool {
	return cmp.Or(o.Get(name), any(otherwise)) == true
}
