// Package supervisor runs jobs for a server. It keeps their definitions in the
// store, so that they go on after a restart, and changes their code as they run.
package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
)

// What a caller may have got wrong. Any other error is the server's.
var (
	ErrNotFound = errors.New("no such job")
	// ErrRefused is for a job, or a new version of its code, that does not plan or start.
	ErrRefused = errors.New("the job is refused")
	// ErrConflict is for a job that is not in the state that a request needs.
	ErrConflict = errors.New("the job is in another state")
)

// Supervisor is safe for concurrent use.
type Supervisor struct {
	runner *runner.Runner
	home   *store.Home
	lock   *flock.Flock
	// life ends with Close.
	life    context.Context
	end     func()
	running sync.WaitGroup

	// submitting is held while a name is taken or given up.
	submitting sync.Mutex
	mu         sync.Mutex
	jobs       map[string]*job // by name in lower case
}

// Open starts the jobs that were running when the home's last server ended. The
// runner's Progress is called for every job, beside the supervisor's own.
func Open(ctx context.Context, r *runner.Runner, home *store.Home) (*Supervisor, error) {
	if _, err := home.Open(ctx); err != nil {
		return nil, err
	}
	s := &Supervisor{runner: r, home: home, lock: flock.New(filepath.Join(home.Dir, "serve.lock")), jobs: map[string]*job{}}
	if free, err := s.lock.TryLock(); err != nil || !free {
		return nil, cmp.Or(err, fmt.Errorf("another server is running on %s; stop it, or pass another --home", home.Dir))
	}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	err := home.Read(ctx, func(v *store.View) error {
		all, err := definitions.All(ctx, v)
		for _, d := range all {
			j := &job{supervisor: s, definition: *d}
			if s.jobs[strings.ToLower(d.Name)] = j; d.State == Running {
				j.launch(true)
			}
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close has the jobs commit what they have read, and waits for them. The next Open starts them again.
func (s *Supervisor) Close() error {
	s.end()
	s.running.Wait()
	return s.lock.Close()
}

// Submission is a job file.
type Submission struct {
	// Name beats env.job.name. With neither, one is made from the text.
	Name string `json:"name"`
	Text string `json:"text"`
	// Format is "yaml", the default, which also reads JSON; "json"; or "conf".
	Format string `json:"format,omitempty"`
	// Dir is where relative paths start. The default is the server's working folder.
	Dir string `json:"dir,omitempty"`
	// Variables set ${NAME}, before the server's environment does. They are stored.
	Variables map[string]string `json:"variables,omitempty"`
}

// Submit plans a job, pins the versions of its modules, and returns once it has
// started. It replaces one of that name that is not running, and goes on from its position.
func (s *Supervisor) Submit(ctx context.Context, sub Submission, rebuild bool) (Status, error) {
	d, err := s.define(ctx, sub, rebuild)
	if err != nil {
		return Status{}, fault.Mark(err, ErrRefused)
	}
	s.submitting.Lock()
	defer s.submitting.Unlock()
	j, err := s.find(d.Name)
	known := err == nil
	if !known {
		j = &job{supervisor: s}
	}
	j.changing.Lock()
	defer j.changing.Unlock()
	old := j.current()
	if old.State == Running {
		return Status{}, fault.Newf(ErrConflict, "the job %q is running; stop it first, or give this one another name", old.Name)
	}
	if err := j.start(ctx, d); err != nil && known {
		return Status{}, errors.Join(err, j.save(ctx, func(d *definition) { *d = old }))
	} else if err != nil {
		return Status{}, errors.Join(err, s.forget(ctx, d.Name))
	}
	s.mu.Lock()
	s.jobs[strings.ToLower(d.Name)] = j
	s.mu.Unlock()
	return j.status(ctx), nil
}

func (s *Supervisor) define(ctx context.Context, sub Submission, rebuild bool) (d definition, err error) {
	d = definition{Submission: sub, Rebuild: rebuild, Submitted: time.Now().UTC().Truncate(time.Second)}
	formats := []string{"yaml", "json", "conf"}
	if d.Format = cmp.Or(strings.ToLower(d.Format), "yaml"); !slices.Contains(formats, d.Format) {
		return d, suggest.Unknown("format", d.Format, formats)
	}
	if d.Dir, err = filepath.Abs(d.Dir); err != nil {
		return d, err
	}
	if folder, err := os.Stat(d.Dir); err != nil {
		return d, err
	} else if !folder.IsDir() {
		return d, fmt.Errorf("%s is not a folder, so relative paths cannot start there", d.Dir)
	}
	parsed, err := d.parse(d.Variables)
	if err != nil {
		return d, err
	}
	d.Name = cmp.Or(parsed.Name, fmt.Sprintf("job-%.4x", sha256.Sum256([]byte(d.Text))))
	if err := checkName(d.Name); err != nil {
		return d, err
	}
	// A name is known here in any letter case, but its position only by its exact spelling.
	if old, err := s.find(d.Name); err == nil {
		d.Name = old.current().Name
	}
	plan, err := s.plan(ctx, d)
	if err != nil {
		return d, err
	}
	d.Pins = plan.Pins()
	return d, errors.Join(d.checkSecrets(plan), plan.Close())
}

// checkName refuses a name that a route's path or a metric's label could not hold.
func checkName(name string) error {
	switch {
	case name == "." || name == "..":
		return fmt.Errorf("a job's name cannot be %q", name)
	case len(name) > 200 || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '/' || r == 0x7f }):
		return fmt.Errorf("a job's name has up to 200 bytes of UTF-8, and no slash or control character; %.80q does not", name)
	}
	return nil
}

func (s *Supervisor) find(name string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[strings.ToLower(name)]; j != nil {
		return j, nil
	}
	return nil, fault.Mark(suggest.Unknown("job", name, slices.Sorted(maps.Keys(s.jobs))), ErrNotFound)
}

// change calls f with no other change to the job under way, and returns its status after.
func (s *Supervisor) change(ctx context.Context, name string, f func(*job) error) (Status, error) {
	j, err := s.find(name)
	if err != nil {
		return Status{}, err
	}
	j.changing.Lock()
	defer j.changing.Unlock()
	if now, err := s.find(name); now != j {
		return Status{}, cmp.Or(err, ErrConflict)
	}
	err = f(j)
	return j.status(ctx), err
}

// List returns every job, by name.
func (s *Supervisor) List(ctx context.Context) []Status {
	s.mu.Lock()
	jobs := maps.Clone(s.jobs)
	s.mu.Unlock()
	all := []Status{}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		all = append(all, jobs[name].status(ctx))
	}
	return all
}

// Get returns one job.
func (s *Supervisor) Get(ctx context.Context, name string) (Status, error) {
	j, err := s.find(name)
	if err != nil {
		return Status{}, err
	}
	return j.status(ctx), nil
}

// Stop has a job commit what it has read, and waits for that. It stays stopped after a restart.
func (s *Supervisor) Stop(ctx context.Context, name string) (Status, error) {
	return s.change(ctx, name, func(j *job) error {
		j.halt()
		return j.save(ctx, func(d *definition) {
			if d.State == Running {
				d.State = Stopped
			}
		})
	})
}

// Start runs a job from its position, with the versions that it has pinned, unless it is running.
func (s *Supervisor) Start(ctx context.Context, name string) (Status, error) {
	return s.change(ctx, name, func(j *job) error {
		if d := j.current(); d.State != Running {
			return j.start(ctx, d)
		}
		return nil
	})
}

// Remove stops a job and forgets it. Its position stays for one of the same name, unless reset is set.
func (s *Supervisor) Remove(ctx context.Context, name string, reset bool) error {
	s.submitting.Lock()
	defer s.submitting.Unlock()
	_, err := s.change(ctx, name, func(j *job) error {
		j.halt()
		if err := s.forget(ctx, name); err != nil || !reset {
			return err
		}
		return s.runner.ResetJob(ctx, j.current().Name)
	})
	return err
}
