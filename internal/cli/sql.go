package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/statement"
)

func sqlCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "sql",
		Usage:     "run statements on the store's types, tables and mappings",
		ArgsUsage: "[STATEMENTS]",
		Description: "millrace sql 'CREATE TYPE ADDRESS AS STRUCT<street STRING, city STRING>; SHOW TYPES'\n\n" +
			"With neither statements nor a file, it reads standard input, or prompts on a terminal.",
		Flags: append(withServer(resultFlags()...), &cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "read the statements from `FILE`"},
			&cli.StringFlag{Name: "route", DefaultText: "auto", Usage: "the `ROUTE` of queries on mapped tables: auto, native or oltp"}),
		Action: func(c *cli.Context) error {
			options, err := resultOptions(c, t)
			if err != nil {
				return err
			}
			if onServer(c) {
				return remoteSQL(c, t, options)
			}
			return withRunner(c, t, func(r *runner.Runner) error {
				run := func(script string) error { return r.SQL(c.Context, script, options) }
				err := runStatements(c, t, run)
				if errors.Is(err, statement.ErrFailed) {
					return failed{err}
				}
				return err
			})
		},
	}
}

func remoteSQL(c *cli.Context, t *terminal, o runner.SQLOptions) error {
	remote, err := connect(c)
	if err != nil {
		return err
	}
	to, err := remoteFormat(c, o.Output)
	if err != nil {
		return err
	}
	query := url.Values{"to": {to}, "route": {o.Route}, "single": {strconv.FormatBool(o.OneResult)}, "plain": {strconv.FormatBool(o.Plain)}}
	return remoteError(runStatements(c, t, func(script string) error {
		said, err := download(c, t, remote, o.Output, client.Request{Method: http.MethodPost, Path: []string{"sql"}, Query: query, Body: []byte(script)})
		for _, notice := range said.Values("Millrace-Notice") {
			o.Notice(notice)
		}
		return err
	}))
}

func resultFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "to", Usage: "the results' `FORMAT`: csv, json, parquet or table",
			DefaultText: "by extension; else table on a terminal, and json elsewhere"},
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the result to `FILE`", DefaultText: "standard output"},
	}
}

func resultOptions(c *cli.Context, t *terminal) (runner.SQLOptions, error) {
	sink, err := fileSink(c, t)
	toFile := sink.Options.String("path") != "-"
	return runner.SQLOptions{Output: sink, Route: strings.ToLower(c.String("route")), OneResult: toFile || strings.EqualFold(c.String("to"), "parquet"),
		Plain: !c.IsSet("to"), Notice: func(message string) { t.say("%s", message) }}, err
}

func runStatements(c *cli.Context, t *terminal, run func(script string) error) error {
	switch path := c.String("file"); {
	case c.NArg() > 0 && path != "":
		return usageError(c, "give statements or a file, not both")
	case c.NArg() > 1:
		return usageError(c, "put the statements in quotes, as one argument")
	case c.NArg() == 1 && c.Args().First() != "-":
		return run(c.Args().First())
	case path != "" && path != "-":
		script, err := config.ReadFile(path)
		if err == nil {
			err = run(script)
		}
		if file, ok := errors.AsType[*os.PathError](err); err == nil || ok && file.Path == path {
			return err
		}
		return fmt.Errorf("%s: %w", path, err)
	case term.IsTerminal(int(os.Stdin.Fd())):
		return prompt(c, t, run)
	}
	script, err := unlessInterrupted(c.Context, 0, func() (string, error) { return config.Read(os.Stdin) })
	if err != nil {
		return err
	}
	return run(script)
}

// prompt runs statements as they are typed. An error ends only its statement.
func prompt(c *cli.Context, t *terminal, run func(script string) error) error {
	t.say("End each statement with a semicolon. Ctrl-D leaves.")
	keys := &keyboard{in: bufio.NewReader(os.Stdin), Writer: os.Stderr}
	editor := term.NewTerminal(keys, "")
	for script := ""; c.Err() == nil; {
		if editor.SetPrompt("sql> "); script != "" {
			editor.SetPrompt(" ... ")
		}
		line, err := readLine(editor)
		switch {
		case errors.Is(err, io.EOF) && script != "":
			t.say("\nThe last statement has no semicolon, and was not run.")
			return nil
		case errors.Is(err, io.EOF):
			t.say("")
			return nil
		case err != nil:
			return err
		case keys.cancelled:
			script, keys.cancelled = "", false
			continue
		case script == "" && slices.Contains([]string{"exit", "quit", `\q`}, strings.ToLower(strings.Trim(line, "; "))):
			return nil
		}
		if script += line + "\n"; sqlsyntax.Complete(script) {
			if err := run(script); err != nil {
				t.say("error: %v", err)
			}
			script = ""
		}
	}
	return nil
}

// keyboard makes Ctrl-C drop what was typed. The editor would take it for the end of input.
type keyboard struct {
	io.Writer
	in        *bufio.Reader
	cancelled bool
}

// Read returns one key at a time, so that cancelled belongs to the line being edited.
func (k *keyboard) Read(b []byte) (int, error) {
	const ctrlC, eraseAndEnter = 3, "\x05\x15\r"
	n, err := k.in.Read(b[:min(len(b), 1)])
	if n == 1 && b[0] == ctrlC {
		k.cancelled, n = true, copy(b, eraseAndEnter)
	}
	return n, err
}

// readLine has the terminal raw only while a line is edited, so that results print as usual.
func readLine(editor *term.Terminal) (string, error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // at worst, long lines wrap badly
	}
	line, err := editor.ReadLine()
	return line, errors.Join(err, term.Restore(fd, cooked))
}
