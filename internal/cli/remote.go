package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/store"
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
