package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

// Apply takes the task's input through transforms.
type Apply struct {
	// Query has the parameters, as in a URL.
	Query []byte
	// Owner is as in registry.Registry, and Allow as in runtime.Options.
	Owner string
	Allow []string
	// MaxBytes caps the input once it is decompressed.
	MaxBytes int64
	// SpareTime is as in runtime.Options.
	SpareTime time.Duration
	Preview   *Preview
}

// The options of LocalFile that only say how bytes become rows, or rows bytes.
// One that is added there is refused here until it is listed.
var (
	textOptions = []string{"field_delimiter", "delimiter", "null_format", "encoding", "date_format", "time_format", "datetime_format",
		"header", "compress_codec", "file_format_type"}
	readOptions = slices.Concat(textOptions, []string{"schema", "primary_keys", "changelog", "table_pattern", "infer_bytes", "read_columns",
		"csv_use_header_line", "skip_header_row_number", "decimal_separator", "decimal_encoding", "unavailable_value_placeholder"})
	writeOptions = slices.Concat(textOptions, []string{"sink_columns", "enable_header_write", "row_delimiter", "escape_formulas",
		"schema_include", "debezium_record_include_schema"})

	readParameters  = [][2]string{{"schema", "schema"}, {"key", "primary_keys"}, {"from", "file_format_type"}, {"changelog", "changelog"}, {"table", "table_pattern"}}
	writeParameters = [][2]string{{"to", "file_format_type"}}
	parameters      = []string{"t", "sql", "schema", "key", "from", "to", "changelog", "table", "read", "write", "on_error", "max_errors", "allow"}
)

// ParseApply returns the job that an apply's parameters describe, from standard input to standard output.
func ParseApply(query string) (*pipeline.Job, error) {
	job, given := &pipeline.Job{}, url.Values{}
	// url.ParseQuery would lose the order of t and sql.
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(value)
		switch {
		case pair == "":
		case !slices.Contains(parameters, name):
			return nil, suggest.Unknown("parameter", name, parameters)
		case err != nil:
			return nil, fmt.Errorf("%s: %w; write a percent sign as %%25", name, err)
		case name == "sql":
			job.Transforms = append(job.Transforms, pipeline.Plugin{Name: "Sql", Options: abi.Map{}.With("query", value)})
		case name == "t":
			plugin, err := pipeline.ParseSpec(value)
			if err != nil {
				return nil, fmt.Errorf("t: %w", err)
			}
			job.Transforms = append(job.Transforms, plugin)
		case given.Has(name):
			return nil, fmt.Errorf("the parameter %s is given twice", name)
		case value != "":
			given.Set(name, value)
		}
	}
	source, err := standardStream(given, "read", readOptions, readParameters)
	if err != nil {
		return nil, err
	}
	sink, err := standardStream(given, "write", writeOptions, writeParameters)
	if err != nil {
		return nil, err
	}
	if sink.Options.Get("file_format_type") == nil {
		sink.Options = sink.Options.With("file_format_type", "json")
	}
	job.Sources, job.Sinks = []pipeline.Plugin{source}, []pipeline.Plugin{sink}
	job.Errors, err = pipeline.ParseErrorPolicy(given.Get("on_error"), "", given.Get("max_errors"))
	return job, err
}

func standardStream(given url.Values, parameter string, allowed []string, shorthands [][2]string) (pipeline.Plugin, error) {
	options, err := pipeline.ParseOptions(given.Get(parameter))
	if other := options.Without(allowed...); err == nil && len(other) > 0 {
		err = fmt.Errorf("the option %q cannot be used over HTTP; these can: %s", other[0].Key, strings.Join(allowed, ", "))
	}
	if err != nil {
		return pipeline.Plugin{}, fmt.Errorf("%s: %w", parameter, err)
	}
	for _, s := range shorthands {
		if given.Has(s[0]) {
			options = options.With(s[1], given.Get(s[0]))
		}
	}
	return pipeline.Plugin{Name: "LocalFile", Options: options.With("path", "-")}, nil
}

// Confine limits jobs to the built-ins and an owner's modules, and to the connector of the standard streams.
func Confine(c *executor.Config, modules registry.Registry, allow []string) {
	c.Confined, c.Modules, c.Sandbox.Allow = true, modules.Resolve, allow
	c.Sources = slices.DeleteFunc(slices.Clone(c.Sources), func(p pipeline.SourcePlugin) bool { return p.Name != "LocalFile" })
	c.Sinks = slices.DeleteFunc(slices.Clone(c.Sinks), func(p pipeline.SinkPlugin) bool { return p.Name != "LocalFile" })
}

// inRequest has errors speak of the request, and not of the command line that it becomes.
var inRequest = strings.NewReplacer("source LocalFile: standard input", "the body", "standard input", "the body",
	"source LocalFile", "input", "sink LocalFile", "output", "standard output", "the response",
	"--schema", "schema=", "--key", "key=", "--from ", "from=", "--table", "table=", "raise --", "ask the server's admin to raise --", "; a dead-letter file keeps them all", "")

// confine returns an apply's job, and a runner that can reach only its input.
func (w *worker) confine(r *runner.Runner, a *Apply, input io.Reader) (*runner.Runner, *pipeline.Job, error) {
	job, err := ParseApply(string(a.Query))
	if err != nil {
		return nil, nil, err
	}
	return r.With(func(c *executor.Config) {
		Confine(c, registry.Registry{Home: w.types.Home, Owner: a.Owner}, a.Allow)
		c.Sandbox.SpareTime = a.SpareTime
		c.Stdin = &expanded{Reader: bufio.NewReader(format.Unpacked(input)), limit: a.MaxBytes}
		c.Warn = func(err error) { w.note(Warning, inRequest.Replace(err.Error())) }
		c.Log = func(stage, line string) { w.note(Log, "["+stage+"] "+line) }
	}), job, nil
}

func (w *worker) apply(ctx context.Context, r *runner.Runner, a *Apply, input io.Reader) (*pipeline.Summary, *Error) {
	r, job, err := w.confine(r, a, input)
	if err != nil {
		return nil, fault(Refused, err)
	}
	summary, err := r.Run(ctx, job)
	if err == nil {
		return summary, nil
	}
	failure := fault(Failed, err)
	if failure.Message = inRequest.Replace(failure.Message); summary == nil && failure.Fault == Failed {
		failure.Fault = Refused
	}
	switch {
	case errors.Is(err, pipeline.ErrRow):
		failure.Message += "\nTo go on past such rows, add on_error=skip."
	case errors.Is(err, runtime.ErrNotAllowed):
		need, _, _ := strings.Cut(failure.Message, "; to grant that")
		failure.Message = need + "; an admin can grant that, with allow= on a request or --allow on the server"
	}
	return summary, failure
}

// expanded is the input after decompression, which is done here so that it can
// be counted: the source may copy all of it to a file.
type expanded struct {
	*bufio.Reader
	read, limit int64
}

func (e *expanded) Read(p []byte) (int, error) {
	if e.read == 0 {
		head, err := e.Peek(4)
		if len(head) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if format.IsPacked(head) {
			return 0, errors.New("it is compressed twice")
		}
	}
	n, err := e.Reader.Read(p)
	if e.read += int64(n); e.read > e.limit {
		return 0, &Error{TooLarge, fmt.Sprintf("once decompressed, the body is over the limit of %s; send it in parts", humanize.IBytes(uint64(e.limit)))}
	}
	return n, err
}
