package millrace_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// TestSeaTunnelJobs runs SeaTunnel's own test jobs, each of which ends in an
// Assert sink: as they are, and then with each sort of rule made false.
func TestSeaTunnelJobs(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "data/seatunnel-jobs"), "*.conf"))
	if len(paths) == 0 {
		t.Fatal("found no jobs")
	}
	t.Setenv("TZ", "UTC")
	r := newRunner(t, millrace.Options{Stdout: io.Discard})
	falsehoods := map[string]string{
		`MIN_ROW\s+rule_value = \d+`:     "MIN_ROW, rule_value = 1000",
		`rule_type = NOT_NULL`:           "rule_type = NULL",
		`equals_to = ("[^"]*"|[^\s{}]+)`: "equals_to = 987654",
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			run := func(data []byte) (*pipeline.Summary, error) {
				job, err := pipeline.ParseJob(path, data, nil)
				if err != nil {
					t.Fatal(err)
				}
				return r.Run(t.Context(), job)
			}
			if _, err := run(data); err != nil {
				t.Fatal(err)
			}
			changed := false
			for rule, falsehood := range falsehoods {
				if re := regexp.MustCompile(rule); re.Match(data) {
					changed = true
					summary, err := run(re.ReplaceAll(data, []byte(falsehood)))
					if summary == nil || err == nil || !strings.Contains(err.Error(), "is false") {
						t.Errorf("with %s: got the error %v, want a run that fails on that rule", falsehood, err)
					}
				}
			}
			if !changed {
				t.Error("the job has no rule to make false")
			}
		})
	}
}
