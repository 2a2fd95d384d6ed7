package worker

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/pipeline"
)

// FuzzParseApply checks that no query gives a job that reaches past the standard
// streams, and that it has as many transforms as net/url finds.
func FuzzParseApply(f *testing.F) {
	for _, query := range []string{
		"", "t=mask&to=csv", "sql=select+1&t=Split+{separator:+x}&sql=%zz", "schema=k+INT&key=k&changelog=upsert&from=json&table=a",
		"read={path:+a.csv}", "write={header:+false,+partition_by:+[k]}", "read={delimiter:+x}&read=", "on_error=skip&max_errors=1%25&allow=clock",
	} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		job, err := ParseApply(query)
		if err != nil {
			return
		}
		confined := func(plugins []pipeline.Plugin, allowed []string) bool {
			return len(plugins) == 1 && plugins[0].Name == "LocalFile" && plugins[0].Options.Get("path") == "-" &&
				len(plugins[0].Options.Without(slices.Concat(allowed, []string{"path"})...)) == 0
		}
		if !confined(job.Sources, readOptions) || !confined(job.Sinks, writeOptions) || job.Errors.DeadLetter != "" {
			t.Fatalf("%q gives %+v", query, job)
		}
		// net/url would drop a pair that has a semicolon.
		given, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
		if want := len(given["t"]) + len(given["sql"]); err == nil && len(job.Transforms) != want {
			t.Fatalf("%q gives %d transforms, want %d", query, len(job.Transforms), want)
		}
	})
}
