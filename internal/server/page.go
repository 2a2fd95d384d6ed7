package server

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/server/worker"
)

//go:embed web
var web embed.FS

// pagePolicy has the browser refuse markup made from text, should the page ever try it.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// sampleBytes caps the rows of a preview.
const sampleBytes Size = 8 << 20

// The machine's own table of types may be wrong, and browsers are strict about scripts.
var webTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

func page(c *call) error {
	name := cmp.Or(c.r.PathValue("file"), "index.html")
	content, err := web.ReadFile("web/" + name)
	if err != nil {
		return failure(http.StatusNotFound, "the page has no file %.100q", name)
	}
	c.Header().Set("Content-Security-Policy", pagePolicy)
	return c.send(http.StatusOK, webTypes[path.Ext(name)]+"; charset=utf-8", content)
}

// preview is an apply of a small sample, perhaps with a module that is not stored.
func (s *Server) preview(c *call) error {
	task, _, err := s.applyTask(c)
	if err != nil {
		return err
	}
	name, module, sample, err := s.readPreview(c)
	if err != nil {
		return err
	}
	if name != "" {
		// Here it waits its turn to compile. The worker then finds it in the cache.
		if err := s.compiling(c, func() error {
			if _, err := s.Runner.Config().Runtime.Load(c.ctx, name, module); err != nil {
				return failure(http.StatusBadRequest, "%v", err)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	task.Apply.Preview, task.Disk = &worker.Preview{Module: name, ModuleBytes: len(module)}, int64(s.Limits.BodyBytes)
	task.Apply.MaxBytes = min(task.Apply.MaxBytes, 8*int64(sampleBytes))
	var out bytes.Buffer
	input := io.NopCloser(bytes.NewReader(append(module, sample...)))
	if _, err := s.workers.Run(c.ctx, task, worker.Streams{Input: input, Output: &out, Note: func(worker.Note) {}}); err != nil {
		return err
	}
	return c.send(http.StatusOK, "application/json", out.Bytes())
}

func (s *Server) readPreview(c *call) (name string, module, sample []byte, err error) {
	request := *c.r
	request.Body = io.NopCloser(c)
	form, err := request.MultipartReader()
	for err == nil {
		part, partErr := form.NextPart()
		if err = partErr; err != nil {
			break
		}
		read := func(limit Size) ([]byte, error) {
			content, err := io.ReadAll(io.LimitReader(part, int64(limit)+1))
			if len(content) > int(limit) {
				err = failure(http.StatusRequestEntityTooLarge, "the %s is over the limit of %s", part.FormName(), limit)
			}
			return content, err
		}
		switch part.FormName() {
		case "module":
			name = strings.TrimSuffix(part.FileName(), ".wasm")
			if err := registry.CheckName(name); err != nil {
				return "", nil, nil, err
			}
			module, err = read(s.Limits.ModuleBytes)
		case "sample":
			sample, err = read(sampleBytes)
		default:
			err = errors.New("it has another part")
		}
	}
	switch {
	case err == io.EOF: //nolint:errorlint // a wrapped one is a form that was cut off
		return name, module, sample, nil
	case isProblem(err):
		return "", nil, nil, err
	}
	return "", nil, nil, failure(http.StatusBadRequest, "the body must be a form with the files sample and module: %v", err)
}
