package router

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// jobLink is the job that feeds a mapped table. Its transforms are read from
// its file for each lookup, so that their secrets are never stored.
type jobLink struct {
	File string `json:"file"`
	ID   string `json:"id"`
	// Transforms are the indexes, in the file, of those on the way to the table.
	Transforms []int `json:"transforms"`
	// Output is the table that comes out of them.
	Output catalog.ID `json:"output"`
	// Code is the hash that the job's checkpoints have while it is unchanged.
	Code string `json:"code"`
	// Outline is that of its file. A job that keeps no position shows a change in no other way.
	Outline string `json:"outline"`
}

// outlineOf returns a hash of what decides a job's rows, beyond the options of its
// transforms: which transforms there are, how they are wired, and what its sources read.
func outlineOf(job *pipeline.Job) string {
	hash := sha256.New()
	for _, p := range job.Sources {
		fmt.Fprintf(hash, "source %q %q %q %q %v\n", p.Output, optionText(p, "table_path", "table"), optionText(p, "query"),
			optionText(p, "where_condition"), p.Options.Get("table_list"))
		if hasBounds(p.Options) {
			fmt.Fprintln(hash, "bounded")
		}
	}
	for _, p := range job.Transforms {
		fmt.Fprintf(hash, "transform %q %q %q\n", p.Name, p.Inputs, p.Output)
	}
	for _, p := range job.Sinks {
		if strings.EqualFold(p.Name, "Table") {
			fmt.Fprintf(hash, "sink %q\n", p.Inputs)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// hasBounds reports whether the options of a Jdbc source, or of an item of its table_list, limit its rows by partition bounds.
func hasBounds(options abi.Map) bool { return options.Get("partition_lower_bound") != nil }

// optionText returns the first of some options that a plugin is given, with any secret in it.
func optionText(p pipeline.Plugin, names ...string) string {
	for _, name := range names {
		if text, _ := abi.Text(p.Options.Get(name)); text != "" {
			return text
		}
	}
	return ""
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_][\w.-]*)\}`)

// load returns the job's transforms. Whoever queries need not hold the job's own
// passwords, so unset variables are empty; if a transform used one, its hash will differ.
func (j *jobLink) load() (pipeline.Job, error) {
	text, err := config.ReadFile(j.File)
	if err != nil {
		return pipeline.Job{}, err
	}
	job, err := pipeline.ParseJob(j.File, []byte(text), nil)
	if err != nil {
		unset := map[string]string{}
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			if _, set := os.LookupEnv(match[1]); !set && !config.IsPlaceholder(match[1]) {
				unset[match[1]] = ""
			}
		}
		if job, err = pipeline.ParseJob(j.File, []byte(text), unset); err != nil {
			return pipeline.Job{}, err
		}
	}
	if outlineOf(job) != j.Outline {
		return pipeline.Job{}, errStale
	}
	return j.chainOf(job), nil
}

func (j *jobLink) chainOf(job *pipeline.Job) pipeline.Job {
	only := pipeline.Job{Path: job.Path, SeaTunnel: job.SeaTunnel, Pins: job.Pins, Errors: pipeline.ErrorPolicy{Skip: job.Errors.Skip}}
	for _, i := range j.Transforms {
		p := job.Transforms[i]
		only.Transforms = append(only.Transforms, pipeline.Plugin{Name: p.Name, Options: p.Options, Line: p.Line})
	}
	return only
}

func (r *Router) mapFromJob(ctx context.Context, view *store.View, m *mapping, t *store.Table, file string) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	job, err := pipeline.LoadJob(file, nil)
	if err != nil {
		return err
	}
	status, _, err := r.lastCommit(ctx, job.ID())
	if err != nil {
		return err
	}
	outline := outlineOf(job)
	job.Rebuild, job.Pins = true, status.Pins // its tables as they are now, with the versions that filled the table
	plan, err := r.Config.Plan(ctx, job)
	if err != nil {
		return err
	}
	defer plan.Close()
	path, err := pathInto(plan, t.Name)
	if err != nil {
		return fmt.Errorf("the job %s cannot be routed: %w", file, err)
	}
	from, err := r.traceLineage(path)
	if err != nil {
		return err
	}
	m.Job = &jobLink{File: file, ID: job.ID(), Output: from.table.ID, Code: plan.Code(), Outline: outline}
	for _, step := range path[1:] {
		m.Job.Transforms = append(m.Job.Transforms, slices.IndexFunc(job.Transforms, func(p pipeline.Plugin) bool {
			own := step.stage.Plugin()
			return p.Line == own.Line && p.Output == own.Output && fmt.Sprint(p) == fmt.Sprint(own)
		}))
		if step.table.Transform != nil {
			m.Guests++
		}
	}
	if err := m.findSource(ctx, view, filepath.Dir(file), path[0]); err != nil {
		return fmt.Errorf("source %s: %w", path[0].stage.Label, err)
	}
	for _, c := range t.Schema.Columns {
		if i := from.table.Index(c.Name); i >= 0 && !from.impure[i] {
			m.addColumn(c, sqlsyntax.NewColumn(sqlsyntax.Span{}, c.Name), from.table.Columns[i].Type, from.origins[i])
		}
	}
	return r.pinJob(ctx, m, job, path[0])
}

// pinJob records the tables and the hash that each lookup will plan the transforms with.
func (r *Router) pinJob(ctx context.Context, m *mapping, job *pipeline.Job, source link) error {
	c := &chain{job: m.Job.chainOf(job)}
	var tables []*catalog.Table
	for _, t := range source.stage.Tables {
		tables, c.streams = append(tables, t.Table), append(c.streams, changelog.Stream{Table: t.Table, Mode: abi.Append})
	}
	plan, err := c.plan(ctx, r.Config)
	if err != nil {
		return err
	}
	defer plan.Close()
	var aliases []string
	for _, s := range plan.Stages {
		for _, t := range s.Tables {
			if t.Transform != nil {
				aliases = slices.Concat(aliases, s.Guest.Description.Types, t.Transform.Reply.Types)
			}
		}
	}
	m.Code, m.Pins, m.Stream = codeOf(plan), plan.Pins(), slices.Index(source.stage.Tables, source.table)
	return errors.Join(m.setTables(tables), m.keepTypes(r.Config.Types, aliases))
}

// pathInto returns the one way by which a job's rows reach a stored table.
func pathInto(plan *executor.Plan, name string) (path []link, err error) {
	for _, s := range plan.Stages {
		for _, t := range s.Tables {
			id := t.Table.ID
			fill := strings.NewReplacer("${table_name}", id.Name, "${schema_name}", id.Schema, "${database_name}", id.Database)
			if s.Role != pipeline.SinkRole || s.Name != "Table" || !strings.EqualFold(fill.Replace(cmp.Or(s.Options.String("table"), id.Name)), name) {
				continue
			}
			if path != nil {
				return nil, errMerges
			}
			own, claimed := t.Table.PrimaryKey.Columns, s.Options.List("primary_keys")
			if len(own) > 0 && claimed != nil && slices.ContainsFunc(own, func(c string) bool { return !slices.Contains(claimed, c) }) {
				return nil, errors.New("its sink merges rows under a key of its own")
			}
			if path, err = tracePath(s, t); err != nil {
				return nil, err
			}
		}
	}
	if path == nil {
		return nil, fmt.Errorf("it has no Table sink that writes %s", name)
	}
	return path, nil
}

// findSource finds the catalog and the table that a job's source reads, and its own filter.
func (m *mapping) findSource(ctx context.Context, view *store.View, dir string, source link) error {
	given := source.stage.Plugin().Options
	text := func(names ...string) string { return optionText(source.stage.Plugin(), names...) }
	if source.stage.Name != "Jdbc" && source.stage.Name != "Postgres-CDC" {
		return errors.New("only a job that reads a database, with Jdbc or Postgres-CDC, shows which table it copies; list the columns instead")
	}
	if hasBounds(given) {
		return errors.New("partition bounds cannot be routed; limit the rows with where_condition")
	}
	reach := database.Config{URL: text("url", "base-url"), User: text("user", "username"), Password: text("password"),
		Dir: dir, ReadOnly: true, Properties: map[string]string{}}
	for _, property := range source.stage.Plugin().Options.Map("properties") {
		reach.Properties[property.Key], _ = abi.Text(property.Value)
	}
	db, err := database.Open(ctx, reach)
	if err != nil {
		return err
	}
	defer db.Close()
	c, err := catalogOf(ctx, view, db)
	if err != nil {
		return err
	}
	id := source.table.Table.ID
	items, _ := given.Get("table_list").([]any)
	if slices.ContainsFunc(items, func(item any) bool { m, _ := item.(abi.Map); return m.Get("query") != nil }) {
		return errors.New("a table_list with queries cannot be routed; use table_path and where_condition")
	}
	var filters []string
	if q := text("query"); q != "" {
		var path []string
		if path, filters, err = plainQuery(q); err != nil {
			return err
		}
		if id, err = db.ResolveParts(path); err != nil { // as the job's session finds it, which the catalog's may not
			return err
		}
	}
	if condition := strings.Trim(text("where_condition"), "; \t\r\n"); condition != "" {
		filters = append(filters, leadingWhere.ReplaceAllString(condition, ""))
	}
	if filters != nil {
		m.SourceFilter = "(" + strings.Join(filters, "\n) AND (") + "\n)"
	}
	path := slices.DeleteFunc([]string{id.Database, id.Schema, id.Name}, func(part string) bool { return part == "" })
	described, err := m.describeSource(ctx, c, path)
	for i := 0; err == nil && i < len(source.table.Table.Columns); i++ {
		_, err = described.Find(source.table.Table.Columns[i].Name)
	}
	return err
}

var leadingWhere = regexp.MustCompile(`(?i)^where\b`)

// plainQuery reads SELECT columns FROM table [WHERE condition], and refuses anything more.
func plainQuery(text string) (table []string, filters []string, err error) {
	statement, _ := sqlsyntax.Parse(text) // what we cannot parse is not plain
	s, ok := statement.(*sqlsyntax.Select)
	ok = ok && s.From != nil && s.From.Alias.Text == "" && s.Join == nil && s.Views == nil && s.Limit == nil && s.Offset == nil && s.OrderBy == nil &&
		!slices.ContainsFunc(s.Items, func(item sqlsyntax.Item) bool {
			_, bare := item.Expr.(*sqlsyntax.Column)
			return item.Expr != nil && (!bare || item.Alias.Text != "")
		})
	if !ok {
		return nil, nil, errors.New("its query is more than plain columns of one table, with a WHERE at most, so its rows cannot be traced")
	}
	if s.Where != nil {
		filters = append(filters, leadingWhere.ReplaceAllString(strings.TrimSpace(text[s.From.Name.Place().End:s.Place().End]), ""))
	}
	return partsOf(s.From.Name), filters, nil
}

// catalogOf returns the catalog that reaches the same tables. Of several, it prefers one that is spelled alike.
func catalogOf(ctx context.Context, view *store.View, target *database.DB) (found *externalCatalog, err error) {
	all, err := catalogs.All(ctx, view)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		db, err := c.open(ctx)
		if err != nil {
			continue
		}
		_ = db.Close()
		if db.Place() == target.Place() {
			return c, nil
		}
		if db.Identity() == target.Identity() {
			found = cmp.Or(found, c)
		}
	}
	if found == nil {
		return nil, errors.New("no catalog reaches its database; CREATE EXTERNAL CATALOG first")
	}
	return found, nil
}
