package executor

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/pipeline"
)

// checkOutputs refuses a job that would write over a file that it reads, or
// write one file twice.
func (p *Plan) checkOutputs() error {
	if err := atomicfile.CheckLocal(p.job.Errors.DeadLetter); err != nil {
		return fault.At(p.job.Path, 0, fmt.Errorf("dead-letter file: %w", err))
	}
	inputs, outputs := []string{p.job.Path}, append([]string{p.deadLetter()}, p.job.AlsoWrites...)
	for _, s := range p.Stages {
		if files, ok := s.source.(pipeline.FileUser); ok {
			inputs = append(inputs, files.Files()...)
		}
		if files, ok := s.sink.(pipeline.FileUser); ok {
			outputs = append(outputs, files.Files()...)
		}
		if s.Guest != nil {
			inputs = append(inputs, s.Guest.path)
		}
	}
	for i, output := range outputs {
		for _, input := range inputs {
			if sameFile(input, output) {
				return fault.At(p.job.Path, 0, fmt.Errorf("the output %s would overwrite the input %s; write to another path", output, input))
			}
		}
		for _, other := range outputs[:i] {
			if sameFile(other, output) {
				return fault.At(p.job.Path, 0, fmt.Errorf("two outputs would both write %s; give each its own path", output))
			}
		}
	}
	return nil
}

// sameFile sees through links. Devices and pipes may be shared.
func sameFile(a, b string) bool {
	if a == "" || a == "-" || b == "" || b == "-" {
		return false
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB) && (infoA.Mode().IsRegular() || infoA.IsDir())
	}
	a, errA = filepath.Abs(a)
	b, errB = filepath.Abs(b)
	return errA == nil && errB == nil && filepath.Base(a) == filepath.Base(b) &&
		(a == b || sameFile(filepath.Dir(a), filepath.Dir(b)))
}
