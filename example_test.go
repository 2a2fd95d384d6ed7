package millrace_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/millrace-project/millrace"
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
