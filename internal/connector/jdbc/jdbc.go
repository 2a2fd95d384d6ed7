// Package jdbc is the Jdbc source and sink, for PostgreSQL, MySQL or MariaDB, and SQLite.
package jdbc

import (
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

var connectionOptions = append([]abi.Option{
	{Name: "url", Type: abi.StringOption, Required: true, Secret: true,
		Help: "jdbc:postgresql://host/db, jdbc:mysql://host/db, jdbc:mariadb://host/db or jdbc:sqlite:file"},
	{Name: "user", Type: abi.StringOption, Aliases: []string{"username"}, Help: "The user, if the url has none"},
	{Name: "password", Type: abi.StringOption, Secret: true, Help: "The user's password"},
	{Name: "properties", Type: abi.MapOption, Secret: true, Help: "More parameters of the url"},
}, plugin.Ignored("driver", "connection_check_timeout_sec", "compatible_mode", "dialect")...)

func configOf(s *pipeline.Setup, readOnly bool) database.Config {
	o := s.Options
	c := database.Config{URL: o.String("url"), User: o.String("user"), Password: o.String("password"),
		Dir: s.Dir, ReadOnly: readOnly, Properties: map[string]string{}}
	for _, e := range o.Map("properties") {
		c.Properties[e.Key], _ = e.Value.(string)
	}
	return c
}

// usage is what the plugins of one job do to one database, so that none waits for another's locks.
type usage struct {
	// queries are its sources'.
	queries []string
}

func usageOf(s *pipeline.Setup, db *database.DB) *usage {
	key := "jdbc " + db.Identity()
	u, ok := s.Shared[key].(*usage)
	if !ok {
		if u = (&usage{}); s.Shared != nil {
			s.Shared[key] = u
		}
	}
	return u
}
