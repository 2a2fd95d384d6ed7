package cli

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/server/client"
)

// alsoApplyOnServer gives apply the flag --server. MILLRACE_SERVER does not set it, so that rows leave the machine only when asked to.
func alsoApplyOnServer(t *terminal, command *cli.Command) *cli.Command {
	var transforms []string
	command.Flags = withServer(command.Flags...)
	for _, flag := range command.Flags {
		if f, ok := flag.(*cli.StringFlag); ok && f.Name == "server" {
			f.EnvVars = nil
		} else if f, ok := flag.(*cli.GenericFlag); ok {
			local, name := f.Value, map[string]string{"transform": "t", "sql": "sql"}[f.Name]
			f.Value = repeated(func(value string) error {
				transforms = append(transforms, name+"="+url.QueryEscape(value))
				return local.Set(value)
			})
		}
	}
	local := command.Action
	command.Action = func(c *cli.Context) error {
		if !onServer(c) {
			return local(c)
		}
		return remoteError(remoteApply(c, t, transforms))
	}
	return command
}

func remoteApply(c *cli.Context, t *terminal, transforms []string) error {
	for _, flag := range []string{"into", "dead-letter", "summary"} {
		if c.IsSet(flag) {
			return usageError(c, "--%s cannot be used with --server; submit a job", flag)
		}
	}
	path, err := argument(c, "-")
	if err != nil {
		return err
	}
	sink, err := fileSink(c, t)
	if err != nil {
		return err
	}
	query := url.Values{}
	for _, flag := range []string{"schema", "key", "from", "changelog", "table", "read", "write", "on-error", "max-errors", "allow"} {
		query.Set(strings.ReplaceAll(flag, "-", "_"), c.String(flag))
	}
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
	said, err := download(c, t, remote, sink, client.Request{Method: http.MethodPost, Path: []string{"apply"},
		Query: query, Ordered: transforms, Body: io.NopCloser(input)})
	if err != nil {
		return err
	}
	for _, warning := range said.Values("Millrace-Warning") {
		t.say("warning: %s", warning)
	}
	t.say("Rows: %s read, %s written, %s skipped", said.Get("Millrace-Rows-Read"), said.Get("Millrace-Rows-Written"), said.Get("Millrace-Rows-Failed"))
	return nil
}
