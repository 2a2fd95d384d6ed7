package millrace_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/pipeline"
)

func Example() {
	job, err := pipeline.ParseJob("job.yaml", []byte(`
source:
  - LocalFile: {path: "-", file_format_type: csv}
transform:
  - Split: {separator: "@", split_field: email, output_fields: [user, domain]}
  - Filter: {include_fields: [id, domain]}
sink:
  - LocalFile: {path: "-", file_format_type: json}
`), nil)
	if err != nil {
		log.Fatal(err)
	}
	runner, err := millrace.New(millrace.Options{Stdin: strings.NewReader("id,email\n1,a@example.com\n2,b@example.org\n")})
	if err != nil {
		log.Fatal(err)
	}
	defer runner.Close()

	summary, err := runner.Run(context.Background(), job)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(summary.RowsWritten, "rows")
	// Output:
	// {"id":1,"domain":"example.com"}
	// {"id":2,"domain":"example.org"}
	// 2 rows
}

func ExampleRunner_Plan() {
	job := &pipeline.Job{
		Sources:    []pipeline.Plugin{{Name: "FakeSource", Options: abi.Map{}.With("schema", "id BIGINT, email STRING")}},
		Transforms: []pipeline.Plugin{{Name: "Sql", Options: abi.Map{}.With("query", "SELECT id, LENGTH(email) AS size FROM t")}},
		Sinks:      []pipeline.Plugin{{Name: "Console"}},
	}
	runner, err := millrace.New(millrace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runner.Close()

	stages, err := runner.Plan(context.Background(), job)
	if err != nil {
		log.Print(err)
	}
	for _, s := range stages {
		fmt.Println(s.Role, s.Name, s.Tables[0].Table.Names(), s.Tables[0].Mode)
	}
	// Output:
	// source FakeSource [id email] append
	// transform Sql [id size] append
	// sink Console [id size] append
}

func ExampleRunner_Inspect() {
	runner, err := millrace.New(millrace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runner.Close()

	split, err := runner.Inspect(context.Background(), "Split")
	if err != nil {
		log.Print(err)
		return
	}
	for _, o := range split.Options {
		fmt.Println(o.Name, o.Type)
	}
	// Output:
	// separator string
	// split_field string
	// output_fields list
}
