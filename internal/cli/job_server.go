package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/format/hocon"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/supervisor"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	serverJobColumns = "name STRING, state STRING, rows_read BIGINT, rows_written BIGINT, rows_failed BIGINT, " +
		"rows_per_second BIGINT, modules ARRAY<STRING>, error STRING"
	followEvery = 500 * time.Millisecond
)

// serverJob is a command's view of a job on a server.
type serverJob struct {
	*client.Client
	c *cli.Context
	t *terminal
	// name is the command's argument.
	name string
}

// alsoOnServer gives a command the action that it has with --server. One with no action of its own needs that.
func alsoOnServer(t *terminal, command *cli.Command, action func(serverJob) error) *cli.Command {
	local := command.Action
	command.Flags = withServer(append(command.Flags, jsonFlag())...)
	command.Action = func(c *cli.Context) error {
		switch {
		case onServer(c) || local == nil:
		case c.Bool("watch"):
			return usageError(c, "--watch needs --server")
		default:
			return local(c)
		}
		name, err := declaredArgument(c)
		if err != nil {
			return err
		}
		remote, err := connect(c)
		if err != nil {
			return err
		}
		return remoteError(action(serverJob{remote, c, t, name}))
	}
	return command
}

func serverJobCommands(t *terminal) []*cli.Command {
	command := func(name, args, usage string, action func(serverJob) error, flags ...cli.Flag) *cli.Command {
		return alsoOnServer(t, &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: flags}, action)
	}
	var assignments, modules []string
	return []*cli.Command{
		command("submit", "FILE", "run a job file on a server", func(j serverJob) error { return j.submit(assignments) },
			&cli.StringFlag{Name: "name", Usage: "the job's `NAME`", DefaultText: "env.job.name, or else one made from its text"},
			&cli.StringFlag{Name: "dir", Usage: "the server's `DIR` where relative paths start", DefaultText: "the file's, for a server on this machine"},
			variableFlag(&assignments),
			switchFlag("rebuild", "refill the target from the start"), switchFlag("wait", "wait for its end, and fail if it does")),
		command("stop", "NAME", "have a server's job commit, and stop", func(j serverJob) error { return j.change("stop") }),
		command("start", "NAME", "start a server's job again, from its position", func(j serverJob) error { return j.change("start") }),
		command("swap", "NAME", "move a server's job to the current versions of its modules", func(j serverJob) error { return j.swap(modules) },
			&cli.GenericFlag{Name: "module", Usage: "move only this one, as `NAME@VERSION` or NAME=OTHER; repeatable",
				Value: collect(&modules)},
			switchFlag("rebuild", "refill the target from the start, on an append stream too")),
		command("logs", "NAME", "show what a server's job and its guests have printed", serverJob.logs, switchFlag("follow", "go on until interrupted")),
		command("dead-letters", "NAME", "print the rows that a server's job has failed on, as JSON Lines", serverJob.deadLetters,
			&cli.IntFlag{Name: "limit", Usage: "only the first `N`", DefaultText: "all"}),
		command("remove", "NAME", "stop a server's job, and forget it", serverJob.remove, switchFlag("reset", "also forget its position")),
	}
}

func (j serverJob) request(method, action string, query url.Values, body any) client.Request {
	q := client.Request{Method: method, Path: []string{"jobs", j.name}, Query: query, Body: body}
	if action != "" {
		q.Path = append(q.Path, action)
	}
	return q
}

func (j serverJob) do(q client.Request, reply any) error {
	_, err := j.Do(j.c.Context, q, reply)
	return err
}

func (j serverJob) switchQuery(name string) url.Values {
	return url.Values{name: {strconv.FormatBool(j.c.Bool(name))}}
}

func (j serverJob) submit(assignments []string) (err error) {
	path, sub := j.name, supervisor.Submission{Name: j.c.String("name"), Dir: j.c.String("dir")}
	if sub.Variables, err = jobVariables(path, assignments); err != nil {
		return usageError(j.c, "%v", err)
	}
	text, err := readUpload(j.c, path)
	if err == nil && sub.Dir == "" && j.Local() {
		sub.Dir, err = filepath.Abs(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	if sub.Text, err = config.Decode(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case hocon.IsJobFile(path):
		sub.Format = "conf"
	case extension == ".json":
		sub.Format = "json"
	case extension == ".yaml" || extension == ".yml":
		sub.Format = "yaml"
	}
	var status supervisor.Status
	if err := j.do(client.Request{Method: http.MethodPost, Path: []string{"jobs"}, Query: j.switchQuery("rebuild"), Body: sub}, &status); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if j.name = status.Name; j.c.Bool("wait") {
		if status, err = j.wait(); err != nil {
			return err
		}
	}
	if err := showAs(j.c, j.t, status, status.Name+"\n"); status.State == supervisor.Failed {
		return failed{errors.New(status.Error)}
	} else if err != nil {
		return failed{err}
	}
	j.t.say("The job %s is %s.", status.Name, status.State)
	return nil
}

// wait returns the job's status once it is not running.
func (j serverJob) wait() (status supervisor.Status, err error) {
	response, err := j.Open(j.c.Context, j.request(http.MethodGet, "watch", nil, nil))
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); status.State == "" || status.State == supervisor.Running; {
		if err := lines.Decode(&status); err != nil {
			return status, failed{fmt.Errorf("lost sight of the job %s, which may still be running: %w", j.name, err)}
		}
	}
	return status, nil
}

func (j serverJob) showStatuses(value any, statuses ...supervisor.Status) error {
	if j.c.Bool("json") {
		return j.showJSON(value)
	}
	var rows [][]any
	for _, s := range statuses {
		modules, counts := []any{}, pipeline.Summary{}
		for _, pin := range s.Modules {
			modules = append(modules, fmt.Sprintf("%s@%d", pin.Name, pin.Version))
		}
		if s.Summary != nil {
			counts = *s.Summary
		}
		rows = append(rows, []any{s.Name, string(s.State), counts.RowsRead, counts.RowsWritten, counts.RowsFailed, int64(s.RowsPerSecond), modules, orNull(s.Error)})
	}
	return withRunner(j.c, j.t, func(r *runner.Runner) error { return showRows(j.c, j.t, r, serverJobColumns, rows) })
}

func (j serverJob) showJSON(value any) error {
	path := j.c.String("output")
	if path == "" || path == "-" {
		return writeJSON(j.t.stdout(), value)
	}
	var text bytes.Buffer
	if err := writeJSON(&text, value); err != nil {
		return err
	}
	return writeFile(path, text.Bytes())
}

func listServerJobs(j serverJob) error {
	all, err := client.Call[[]supervisor.Status](j.c.Context, j.Client, http.MethodGet, nil, "jobs")
	if err != nil {
		return err
	}
	return j.showStatuses(all, all...)
}

func showServerJob(j serverJob) error {
	if j.c.Bool("watch") {
		_, err := j.Copy(j.c.Context, j.request(http.MethodGet, "watch", nil, nil), j.t.stdout())
		return err
	}
	var status supervisor.Status
	if err := j.do(j.request(http.MethodGet, "", nil, nil), &status); err != nil {
		return err
	}
	return j.showStatuses(status, status)
}

func (j serverJob) change(action string) error {
	var status supervisor.Status
	if err := j.do(j.request(http.MethodPost, action, nil, nil), &status); err != nil {
		return err
	}
	j.t.say("The job %s is %s.", status.Name, status.State)
	return showAs(j.c, j.t, status, "")
}

var swapWords = map[supervisor.SwapKind]string{
	supervisor.Unchanged: "It has those versions already",
	supervisor.Hot:       "Swapped between two batches",
	supervisor.Restarted: "Restarted from its position",
	supervisor.Rebuilt:   "Its target is being rebuilt",
	supervisor.Pinned:    "Pinned for its next start",
}

func (j serverJob) swap(modules []string) error {
	o := supervisor.SwapOptions{Modules: map[string]string{}, Rebuild: j.c.Bool("rebuild")}
	for _, module := range modules {
		ref, to, explicit := strings.Cut(module, "=")
		if !explicit {
			ref, _, _ = strings.Cut(module, "@")
			to = module
		}
		o.Modules[ref] = to
	}
	var swapped server.Swapped
	if err := j.do(j.request(http.MethodPost, "swap", nil, o), &swapped); err != nil {
		return err
	}
	message := swapWords[swapped.Swap]
	for _, pin := range swapped.Modules {
		message += fmt.Sprintf("; %s is %s@%d", pin.Ref, pin.Name, pin.Version)
	}
	j.t.say("%s.", message)
	return showAs(j.c, j.t, swapped, "")
}

func (j serverJob) logs() error {
	for after := int64(0); ; {
		var lines []supervisor.LogLine
		if err := j.do(j.request(http.MethodGet, "logs", url.Values{"after": {strconv.FormatInt(after, 10)}}, nil), &lines); err != nil {
			return err
		}
		for _, line := range lines {
			if err := j.showLine(line); err != nil {
				return err
			}
			after = line.Number
		}
		if !j.c.Bool("follow") {
			return nil
		}
		select {
		case <-time.After(followEvery):
		case <-j.c.Done():
			return nil
		}
	}
}

func (j serverJob) showLine(line supervisor.LogLine) error {
	if j.c.Bool("json") {
		return json.NewEncoder(j.t.stdout()).Encode(line)
	}
	from := line.Level + ":"
	if line.Stage != "" {
		from = "[" + line.Stage + "]"
	}
	return showAs(j.c, j.t, line, fmt.Sprintln(line.Time.Format(time.RFC3339), from, line.Text))
}

func (j serverJob) deadLetters() error {
	_, err := j.Copy(j.c.Context, j.request(http.MethodGet, "dead-letters", url.Values{"limit": {strconv.Itoa(j.c.Int("limit"))}}, nil), j.t.stdout())
	return err
}

func replayServerJob(j serverJob) error {
	if j.c.IsSet("variable") {
		return usageError(j.c, "a server's job keeps the -i values that it was submitted with")
	}
	var summary pipeline.Summary
	if err := j.do(j.request(http.MethodPost, "replay", nil, nil), &summary); err != nil {
		return err
	}
	return showReplay(j.c, j.t, &summary)
}

func (j serverJob) remove() error {
	if err := j.do(j.request(http.MethodDelete, "", j.switchQuery("reset"), nil), nil); err != nil {
		return err
	}
	j.t.say("Removed the job %s.", j.name)
	return showAs(j.c, j.t, map[string]string{"removed": j.name}, "")
}
