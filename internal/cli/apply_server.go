package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/server/client"
)

// remoteApply sends one file, or standard input, through a server's transforms.
func remoteApply(c *cli.Context, t *terminal, transforms []transformFlag) error {
	for _, flag := range []string{"into", "dead-letter", "summary"} {
		if c.IsSet(flag) {
			return usageError(c, "--%s cannot be used with --server; submit a job", flag)
		}
	}
	if c.NArg() > 1 {
		return usageError(c, "with --server, give one file, not %d", c.NArg())
	}
	source, err := applySource(c)
	sink, sinkErr := fileSink(c, t)
	if err = cmp.Or(err, sinkErr); err != nil {
		return err
	}
	path := cmp.Or(c.Args().First(), "-")
	query := url.Values{}
	for _, flag := range []string{"schema", "key", "changelog", "table", "read", "write", "on-error", "max-errors", "allow"} {
		query.Set(strings.ReplaceAll(flag, "-", "_"), c.String(flag))
	}
	// The server does not see the file's name.
	named, _ := localfile.FormatOf(path)
	query.Set("from", cmp.Or(source.Options.String("file_format_type"), named))
	to, err := remoteFormat(c, sink)
	if query.Set("to", to); err != nil {
		return err
	}
	remote, err := connect(c)
	if err != nil {
		return err
	}
	input := os.Stdin
	if path != "-" {
		if input, err = os.Open(path); err != nil {
			return err
		}
		defer input.Close()
	}
	if err := checkUpload(input, sink.Options.String("path")); err != nil {
		return err
	}
	request := client.Request{Method: http.MethodPost, Path: []string{"apply"}, Query: query, Body: io.NopCloser(input)}
	for _, f := range transforms {
		request.Ordered = append(request.Ordered, f.name+"="+url.QueryEscape(f.value))
	}
	said, err := download(c, t, remote, sink, request)
	if err != nil {
		return err
	}
	for _, warning := range said.Values("Millrace-Warning") {
		t.say("warning: %s", warning)
	}
	t.say("Rows: %s read, %s written, %s skipped", said.Get("Millrace-Rows-Read"), said.Get("Millrace-Rows-Written"), said.Get("Millrace-Rows-Failed"))
	return nil
}

// checkUpload refuses an input that is a folder, or that the output would replace.
func checkUpload(input *os.File, output string) error {
	in, err := input.Stat()
	if err != nil {
		return err
	}
	if in.IsDir() {
		return fmt.Errorf("%s is a folder; with --server, give one file", input.Name())
	}
	if out, err := os.Stat(output); err == nil && output != "-" && in.Mode().IsRegular() && os.SameFile(in, out) {
		return fmt.Errorf("the output %s would overwrite the input; write to another path", output)
	}
	return nil
}
