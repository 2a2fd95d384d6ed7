package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/project"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/toolchain"
)

func newCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "new",
		Usage:     "make a working transform, with a sample and a test",
		ArgsUsage: "DIR",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "lang", Value: "go", Usage: "the `LANGUAGE`: go, rust or c"}},
		Action: func(c *cli.Context) error {
			dir, err := argument(c, "")
			if err != nil {
				return err
			}
			if err := project.Create(dir, c.String("lang"), millrace.SDKSources()); err != nil {
				return err
			}
			t.say("Made a transform in %s. Next:\n\n  cd %s\n  millrace build\n  millrace test\n  millrace apply testdata/sample.csv -t %s",
				dir, shellWord(dir), shellWord(filepath.Base(project.ModulePath(dir))))
			return nil
		},
	}
}

func buildCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "compile a transform to a .wasm module",
		ArgsUsage: "[DIR]",
		Flags: []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE`",
			DefaultText: "DIR/NAME.wasm, after the folder"}},
		Action: func(c *cli.Context) error {
			dir, err := argument(c, ".")
			if err != nil {
				return err
			}
			path := cmp.Or(c.String("output"), project.ModulePath(dir))
			if path == "-" || os.IsPathSeparator(path[len(path)-1]) {
				return usageError(c, "-o takes a file's path, not %s", path)
			}
			if err := build(c, dir, path); err != nil {
				return err
			}
			// Describing it proves that it loads, and leaves it compiled for its first run.
			return withRunner(c, t, func(r *runner.Runner) error {
				guest, err := r.Inspect(c.Context, asPath(path))
				if err == nil {
					t.say("Built %s: %s, sha256 %.12s", path, guest.Description.Name, guest.Hash)
				}
				return err
			})
		},
	}
}

// asPath keeps a file from being taken for a transform of the same name.
func asPath(path string) string {
	if filepath.Base(path) == path && filepath.Ext(path) == "" {
		return "." + string(filepath.Separator) + path
	}
	return path
}

func build(c *cli.Context, dir, path string) error {
	wasm, err := toolchain.BuildWith(c.Context, dir, millrace.SDKSources())
	if err != nil {
		return err
	}
	return writeFile(path, wasm)
}

func writeFile(path string, content []byte) error {
	f, err := atomicfile.Create(path, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Commit()
}

func testCommand(t *terminal) *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "build a transform, and run it in the sandbox against its expected output",
		ArgsUsage: "[DIR]",
		Description: "Each input file in DIR/testdata, such as sample.csv, is a case. Its output must equal\n" +
			"sample.expected.jsonl. An optional sample.yaml gives schema, key, changelog, options,\n" +
			"allow, on_error, batch_rows and engine, or expect_error: words that the run must fail with.",
		Flags: []cli.Flag{switchFlag("update", "rewrite the expected output")},
		Action: func(c *cli.Context) error {
			dir, err := argument(c, ".")
			if err != nil {
				return err
			}
			cases, err := project.Cases(dir)
			if err != nil {
				return err
			}
			scratch, err := os.MkdirTemp("", "millrace-test-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(scratch)
			module := filepath.Join(scratch, filepath.Base(project.ModulePath(dir)))
			if err := build(c, dir, module); err != nil {
				return err
			}
			var output bytes.Buffer
			capture := func(o *runner.Options) { o.Stdout, o.Progress = &output, nil }
			return withRunner(c, t, func(usual *runner.Runner) error {
				return runCases(c, cases, &output, func(tc *project.Case) error {
					run := func(r *runner.Runner) error {
						_, err := r.With(tc.Configure).Run(c.Context, tc.Job(module))
						return err
					}
					if tc.Engine == "" {
						return run(usual)
					}
					return withRunner(c, t, run, capture, func(o *runner.Options) { o.Engine = tc.Engine })
				})
			}, capture)
		},
	}
}

func runCases(c *cli.Context, cases []*project.Case, output *bytes.Buffer, run func(*project.Case) error) error {
	failures := 0
	for _, tc := range cases {
		output.Reset()
		err := run(tc)
		if c.Err() != nil {
			return failed{context.Cause(c.Context)}
		}
		verdict := "ok  "
		if c.Bool("update") && err == nil && tc.ExpectError == "" {
			verdict, err = "wrote", writeFile(tc.Expected, output.Bytes())
		} else {
			err = tc.Check(output.String(), err)
		}
		if err != nil {
			failures++
			fmt.Printf("FAIL %s\n%s\n", tc.Name, harmless(err.Error()))
		} else {
			fmt.Println(verdict, tc.Name)
		}
	}
	if failures > 0 {
		return failed{errors.New(grouped(int64(failures)) + " of " + count(int64(len(cases)), "case") + " failed")}
	}
	return nil
}
