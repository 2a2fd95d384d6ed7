package executor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// wire returns the job's stages with their inputs resolved, each after those that it reads.
func wire(job *pipeline.Job, warn func(error)) ([]*Stage, error) {
	if len(job.Sources) == 0 || len(job.Sinks) == 0 {
		return nil, fault.At(job.Path, 0, errors.New("a job needs at least one source and one sink"))
	}
	var stages []*Stage
	named := map[string]*Stage{}
	for role, plugins := range [][]pipeline.Plugin{job.Sources, job.Transforms, job.Sinks} {
		for _, p := range plugins {
			s := &Stage{Name: p.Name, Label: p.Name, Role: roles[role], Output: p.Output, plugin: p}
			if s.Role == pipeline.SourceRole && len(p.Inputs) > 0 && job.SeaTunnel {
				warn(s.fault(job, errors.New("plugin_input has no effect on a source")))
				s.plugin.Inputs = nil
			}
			switch {
			case s.Role == pipeline.SourceRole && len(s.plugin.Inputs) > 0:
				return nil, s.fault(job, errors.New("a source has no plugin_input"))
			case s.Role == pipeline.SinkRole && p.Output != "" && !job.SeaTunnel:
				return nil, s.fault(job, errors.New("a sink has no plugin_output"))
			case s.Role == pipeline.SinkRole || p.Output == "":
			case named[p.Output] != nil && !forgiving(job):
				return nil, s.fault(job, fmt.Errorf("the stream name %q is already taken by %s", p.Output, named[p.Output].Label))
			default:
				named[p.Output] = s
			}
			stages = append(stages, s)
		}
	}
	if err := connect(job, stages, named, warn); err != nil {
		return nil, err
	}
	return sortStages(job, stages)
}

// forgiving reports whether stream names need not match, as in SeaTunnel's simplest jobs.
func forgiving(job *pipeline.Job) bool {
	return job.SeaTunnel && len(job.Sources) == 1 && len(job.Transforms) <= 1 && len(job.Sinks) == 1
}

func connect(job *pipeline.Job, stages []*Stage, named map[string]*Stage, warn func(error)) error {
	var last, unnamed *Stage
	for _, s := range stages {
		for _, name := range s.plugin.Inputs {
			switch input := named[name]; {
			case forgiving(job) && name != last.Output:
				warn(s.fault(job, fmt.Errorf("it names the stream %q, but reads the output of %s", name, last.Label)))
			case forgiving(job):
			case input == nil:
				return s.fault(job, suggest.Unknown("stream", name, slices.Sorted(maps.Keys(named))))
			case slices.Contains(s.Inputs, input):
				return s.fault(job, fmt.Errorf("it names the stream %q twice", name))
			default:
				s.Inputs = append(s.Inputs, input)
			}
		}
		if s.Role != pipeline.SourceRole && s.Inputs == nil {
			// A named output that nothing else reads can only be meant for the next plugin.
			if s.Inputs = []*Stage{last}; unnamed != nil && !forgiving(job) && isNamedInput(stages, last.Output) {
				s.Inputs[0] = unnamed
			}
		}
		if s.Role != pipeline.SinkRole {
			if last = s; s.Output == "" {
				unnamed = s
			}
		}
	}
	for _, s := range stages {
		if s.Role != pipeline.SinkRole && !slices.ContainsFunc(stages, func(r *Stage) bool { return slices.Contains(r.Inputs, s) }) {
			return s.fault(job, errors.New("nothing reads its output; name it with plugin_output, and read it with plugin_input"))
		}
	}
	return nil
}

func isNamedInput(stages []*Stage, name string) bool {
	return slices.ContainsFunc(stages, func(s *Stage) bool { return slices.Contains(s.plugin.Inputs, name) })
}

// sortStages keeps the order of the file as far as the inputs allow.
func sortStages(job *pipeline.Job, waiting []*Stage) ([]*Stage, error) {
	var sorted []*Stage
	done := map[*Stage]bool{}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(s *Stage) bool {
			return !slices.ContainsFunc(s.Inputs, func(input *Stage) bool { return !done[input] })
		})
		if i < 0 {
			return nil, waiting[0].fault(job, errors.New("its input depends on a cycle of streams"))
		}
		done[waiting[i]], sorted = true, append(sorted, waiting[i])
		waiting = slices.Delete(waiting, i, i+1)
	}
	return sorted, nil
}
