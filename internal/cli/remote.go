package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// withServer adds the flags that send a command to a server.
func withServer(flags ...cli.Flag) []cli.Flag {
	const category = "On a server"
	return append(flags,
		&cli.StringFlag{Name: "server", Category: category, EnvVars: []string{"MILLRACE_SERVER"}, Usage: "do it on the server at `URL`"},
		// With EnvVars, help could show the variable's value as the default.
		&cli.StringFlag{Name: "token", Category: category, Usage: "the `TOKEN` to send; $MILLRACE_TOKEN keeps it out of the process list"},
		&cli.StringFlag{Name: "ca-cert", Category: category, EnvVars: []string{"MILLRACE_CA_CERT"}, Usage: "trust the certificates in `FILE`"})
}

func onServer(c *cli.Context) bool { return c.String("server") != "" }

func connect(c *cli.Context) (*client.Client, error) {
	secret := cmp.Or(c.String("token"), environmentToken())
	switch {
	case !onServer(c):
		return nil, usageError(c, "this needs --server URL, or MILLRACE_SERVER")
	case secret == "":
		return nil, usageError(c, "the server needs a token; set MILLRACE_TOKEN, or give --token")
	}
	return client.New(c.String("server"), secret, c.String("ca-cert"))
}

// remoteError gives a server's error the exit code that it would have had here.
func remoteError(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if errors.Is(err, client.ErrBroken) || ok && (refusal.Status == http.StatusUnprocessableEntity || refusal.Status >= http.StatusInternalServerError) {
		return failed{err}
	}
	return err
}

var remoteFormats = map[string]string{".csv": "csv", ".tsv": "tsv", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet"}

// remoteFormat returns the format to ask a server for, for a sink from fileSink.
func remoteFormat(c *cli.Context, sink pipeline.Plugin) (string, error) {
	to := cmp.Or(sink.Options.String("file_format_type"), remoteFormats[strings.ToLower(filepath.Ext(sink.Options.String("path")))])
	if to == "" {
		return "", usageError(c, "with --server, -o takes a .csv, .tsv, .json, .jsonl or .parquet file, unless --to gives the format")
	}
	return to, nil
}

// download writes a server's answer where a sink from fileSink says. A file appears whole or not at all.
func download(c *cli.Context, t *terminal, remote *client.Client, sink pipeline.Plugin, q client.Request) (said http.Header, err error) {
	path := sink.Options.String("path")
	if path == "-" {
		return remote.Copy(c.Context, q, t.stdout())
	}
	f, err := atomicfile.Create(path, 0o666)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if said, err = remote.Copy(c.Context, q, f); err != nil {
		return nil, err
	}
	return said, f.Commit()
}

func homeOf(c *cli.Context) *store.Home {
	return &store.Home{Dir: cmp.Or(c.String("home"), store.DefaultDir())}
}

func noArguments(c *cli.Context) error {
	if c.NArg() > 0 {
		return usageError(c, "expected no arguments, but got %d", c.NArg())
	}
	return nil
}

// columns lines up rows of cells.
func columns(rows ...[]any) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.Fields(fmt.Sprint(cell)), " ")
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = w.Flush() // a Builder takes everything
	return text.String()
}
