package router

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
)

// externalCatalog is a database that queries may read. It is stored as JSON.
type externalCatalog struct {
	Name string `json:"name"`
	// Properties hold secrets only as references, such as ${SHOP_PASSWORD}.
	Properties map[string]string `json:"properties"`
	// Dir is where a relative SQLite path starts.
	Dir     string `json:"dir"`
	Dialect string `json:"dialect"`
}

const catalogs store.Kind[externalCatalog] = "catalog"

var catalogProperties = []abi.Option{
	{Name: "type", Type: abi.StringOption, Choices: []string{"jdbc"}},
	{Name: "jdbc_uri", Type: abi.StringOption, Required: true, Aliases: []string{"url"}, Help: "such as jdbc:postgresql://localhost/shop"},
	{Name: "user", Type: abi.StringOption, Aliases: []string{"username"}},
	{Name: "password", Type: abi.StringOption, Secret: true},
	{Name: "driver_class", Type: abi.StringOption, Aliases: []string{"driver"}},
	{Name: "driver_url", Type: abi.StringOption},
	{Name: "enabled", Type: abi.BoolOption, Default: true},
	{Name: "max_keys_per_query", Type: abi.IntOption, Default: int64(10_000)},
	{Name: "max_rows_per_query", Type: abi.IntOption, Default: int64(100_000)},
	{Name: "max_concurrent_lookups", Type: abi.IntOption, Default: int64(4)},
	{Name: "timeout", Type: abi.StringOption, Default: "5s", Aliases: []string{"query_timeout"}},
}

var (
	reference = regexp.MustCompile(`\$\{[A-Za-z_][\w.-]*\}`)
	// passwordInURI finds user:password@, where the user may have an @ too, and password=.
	passwordInURI = regexp.MustCompile(`(?i)//[^/?:]*:([^?]+)@|[?&;](?:ssl)?(?:password|pwd)=([^&;]+)`)
)

func (c *externalCatalog) checked() (abi.Map, error) {
	var given abi.Map
	for _, key := range slices.Sorted(maps.Keys(c.Properties)) {
		given = append(given, abi.Entry{Key: key, Value: c.Properties[key]})
	}
	return abi.CheckOptions(catalogProperties, given, nil)
}

// floor is the least that any use of the catalog costs.
func (c *externalCatalog) floor() float64 {
	if c.Dialect == database.SQLite {
		return fileCost
	}
	return sessionCost
}

func (c *externalCatalog) open(ctx context.Context) (*database.DB, error) {
	p, err := c.checked()
	resolve := func(key string) string {
		return reference.ReplaceAllStringFunc(p.String(key), func(ref string) string {
			value, set := os.LookupEnv(ref[2 : len(ref)-1])
			if !set && err == nil {
				err = fmt.Errorf("its %s is %s, which is not set in the environment", key, ref)
			}
			return value
		})
	}
	config := database.Config{URL: resolve("jdbc_uri"), User: resolve("user"), Password: resolve("password"), Dir: c.Dir,
		ReadOnly: true, AllRows: true}
	if err != nil {
		return nil, err
	}
	return database.Open(ctx, config)
}

// set takes properties, each under its first name.
func (c *externalCatalog) set(options []sqlsyntax.Option) error {
	for _, o := range options {
		key := strings.ToLower(o.Key)
		for _, p := range catalogProperties {
			if slices.Contains(p.Aliases, key) {
				key = p.Name
			}
		}
		secrets := []string{o.Value}
		if key != "password" {
			secrets = nil
			for _, match := range passwordInURI.FindAllStringSubmatch(o.Value, -1) {
				secrets = append(secrets, match[1]+match[2])
			}
		}
		if slices.ContainsFunc(secrets, func(s string) bool { return reference.FindString(s) != s }) {
			return errors.New("a password is never stored; put it in the environment, and write 'password' = '${ITS_NAME}'")
		}
		c.Properties[key] = o.Value
	}
	_, err := c.budget()
	return err
}

// probe checks that the catalog can be reached, and notes its dialect.
func (c *externalCatalog) probe(ctx context.Context) error {
	b, err := c.budget()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, max(b.timeout, definitionTimeout))
	defer cancel()
	db, err := c.open(ctx)
	if err != nil {
		return err
	}
	c.Dialect = db.Dialect()
	return errors.Join(db.SQL().PingContext(ctx), db.Close())
}

func findCatalog(ctx context.Context, view *store.View, name string) (*externalCatalog, error) {
	all, err := catalogs.All(ctx, view)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range all {
		if strings.EqualFold(c.Name, name) {
			return c, nil
		}
		names = append(names, c.Name)
	}
	return nil, suggest.Unknown("catalog", name, names)
}

func createCatalog(ctx context.Context, view *store.View, st *sqlsyntax.CreateCatalog) (Definition, error) {
	switch old, err := catalogs.Get(ctx, view, st.Name.Text); {
	case err != nil:
		return nil, err
	case old != nil && st.IfNotExists:
		return unchanged("Catalog %s already exists; it is unchanged.", old.Name), nil
	case old != nil:
		return nil, fmt.Errorf("catalog %s already exists; change it with ALTER CATALOG %[1]s SET (...)", old.Name)
	}
	dir, err := os.Getwd()
	c := &externalCatalog{Name: st.Name.Text, Properties: map[string]string{}, Dir: dir}
	if err = errors.Join(err, c.set(st.Options)); err == nil {
		err = c.probe(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w", c.Name, err)
	}
	return func(tx *store.Tx) (string, error) {
		if other, err := catalogs.Get(ctx, tx.View, c.Name); err != nil {
			return "", err
		} else if other != nil && st.IfNotExists {
			return fmt.Sprintf("Catalog %s already exists; it is unchanged.", other.Name), nil
		} else if other != nil {
			return "", errChangedMeanwhile("catalog", c.Name)
		}
		return fmt.Sprintf("Created catalog %s (%s, read-only).", c.Name, c.Dialect), catalogs.Put(ctx, tx, c.Name, nil, c)
	}, nil
}

// alterCatalog reaches the source only if its address changes, so that one that is down can be switched off.
func alterCatalog(ctx context.Context, view *store.View, st *sqlsyntax.AlterCatalog) (Definition, error) {
	c, err := findCatalog(ctx, view, st.Name.Text)
	if err != nil {
		return nil, err
	}
	before := maps.Clone(c.Properties)
	address := c.Properties["jdbc_uri"]
	if err = c.set(st.Options); err == nil && c.Properties["jdbc_uri"] != address {
		if c.Dir, err = os.Getwd(); err == nil {
			err = c.probe(ctx)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w", c.Name, err)
	}
	return func(tx *store.Tx) (string, error) {
		now, err := findCatalog(ctx, tx.View, c.Name)
		if err != nil {
			return "", err
		}
		if !maps.Equal(now.Properties, before) {
			return "", errChangedMeanwhile("catalog", c.Name)
		}
		return fmt.Sprintf("Changed catalog %s.", c.Name), catalogs.Put(ctx, tx, c.Name, nil, c)
	}, nil
}

func dropCatalog(ctx context.Context, tx *store.Tx, st *sqlsyntax.Drop) (string, error) {
	name := st.Name.String()
	if c, err := catalogs.Get(ctx, tx.View, name); c == nil && err == nil && st.IfExists {
		return fmt.Sprintf("Catalog %s does not exist.", name), nil
	}
	c, err := findCatalog(ctx, tx.View, name)
	if err != nil {
		return "", err
	}
	all, err := mappings.All(ctx, tx.View)
	if err != nil {
		return "", err
	}
	for _, m := range all {
		if m.Catalog == c.Name {
			return "", fmt.Errorf("catalog %s is used by the mapping for %s; DROP MAPPING FOR %[2]s first", c.Name, m.Table)
		}
	}
	return fmt.Sprintf("Dropped catalog %s.", c.Name), catalogs.Delete(ctx, tx, c.Name)
}
