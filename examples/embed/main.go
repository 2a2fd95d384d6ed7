// Embed runs a pipeline inside a Go program. Copy this folder into a module of your own.
package main

import (
	"context"
	"errors"
	"log"
	"strings"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/pipeline"
)

const job = `
source:
  - LocalFile: {path: "-", file_format_type: csv}
transform:
  - Sql: {query: "SELECT id, UPPER(city) AS city FROM t WHERE id > 1"}
sink:
  - LocalFile: {path: "-", file_format_type: json}
`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	parsed, err := pipeline.ParseJob("job.yaml", []byte(job), nil)
	if err != nil {
		return err
	}
	runner, err := millrace.New(millrace.Options{Stdin: strings.NewReader("id,city\n1,Oslo\n2,Lima\n")})
	if err != nil {
		return err
	}
	_, err = runner.Run(ctx, parsed)
	return errors.Join(err, runner.Close())
}
