package cli

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/pipeline"
)

// withServer adds the flags that send a command to a server.
func withServer(flags ...cli.Flag) []cli.Flag {
	return append(flags, serverFlags("MILLRACE_SERVER")...)
}

// serverFlags returns those flags, with the environment variables that set --server.
func serverFlags(variables ...string) []cli.Flag {
	const category = "On a server"
	return []cli.Flag{
		&cli.StringFlag{Name: "server", Category: category, EnvVars: variables, Usage: "do it on the server at `URL`"},
		// With EnvVars, help could show the variable's value as the default.
		&cli.StringFlag{Name: "token", Category: category, Usage: "the `TOKEN` to send; $MILLRACE_TOKEN keeps it out of the process list"},
		&cli.StringFlag{Name: "ca-cert", Category: category, EnvVars: []string{"MILLRACE_CA_CERT"}, Usage: "trust the certificates in `FILE`"},
	}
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

// remoteFormat returns the format to ask a server for, for a sink from fileSink.
func remoteFormat(c *cli.Context, sink pipeline.Plugin) (string, error) {
	path := sink.Options.String("path")
	named, codec := localfile.FormatOf(path)
	to := cmp.Or(sink.Options.String("file_format_type"), named)
	switch {
	case os.IsPathSeparator(path[len(path)-1]):
		return "", usageError(c, "with --server, -o takes a file, not a folder")
	case to == "":
		return "", usageError(c, "with --server, -o takes a .csv, .tsv, .json, .jsonl or .parquet file, unless --to gives the format")
	case codec != "" && !strings.EqualFold(sink.Options.String("compress_codec"), codec):
		return "", usageError(c, "with --server, %s would not be compressed; name it otherwise or, for apply, add --write '{compress_codec: %s}'", path, codec)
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
