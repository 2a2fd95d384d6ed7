package jdbc

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// peers are the sinks of one job that write one database.
type peers struct {
	writers map[catalog.ID]*sink
	// sharing are those that write in one transaction, since foreign keys join their tables.
	// On SQLite all do, since a file has one writer at a time.
	sharing map[*sink]bool
	session *session
}

func peersOf(setup *pipeline.Setup, db *database.DB) *peers {
	key := "jdbc sinks " + db.Identity()
	p, ok := setup.Shared[key].(*peers)
	if !ok {
		p = &peers{writers: map[catalog.ID]*sink{}, sharing: map[*sink]bool{}}
	}
	if setup.Shared != nil {
		setup.Shared[key] = p
	}
	return p
}

func (p *peers) claim(s *sink, id catalog.ID) error {
	if other := p.writers[id]; other != nil && other.setup.Label != s.setup.Label {
		return fmt.Errorf("sink %s writes table %s too; give one sink both inputs", other.setup.Label, id)
	}
	p.writers[id] = s
	return nil
}

// link finds the earlier sinks whose tables are parents or children of a sink's own.
func (p *peers) link(s *sink) error {
	for _, t := range s.targets {
		for _, key := range slices.Concat(t.rules.Incoming, t.rules.Outgoing) {
			child, parent := p.writers[key.Child], p.writers[key.Parent]
			if child == nil || parent == nil || child == parent {
				continue
			}
			p.sharing[child], p.sharing[parent] = true, true
		}
	}
	for other := range p.sharing {
		if a, b := sinkConfig(s.setup, false), sinkConfig(other.setup, false); p.sharing[s] && (a.URL != b.URL || a.User != b.User) {
			return fmt.Errorf("foreign keys join its tables to those of sink %s, so both must write in one transaction; "+
				"give them the same url and user", other.setup.Label)
		}
	}
	return nil
}

func (p *peers) sessionFor(ctx context.Context, s *sink) (*session, error) {
	config := sinkConfig(s.setup, false)
	dialect := database.DialectOf(config.URL)
	shares := p.sharing[s] || dialect == database.SQLite
	for _, t := range s.targets {
		// A later sink may make a table, which on MySQL would commit the emptying of this one's.
		t.waitsToEmpty = shares && dialect == database.MySQL
	}
	if shares && p.session != nil {
		p.session.users++
		return p.session, nil
	}
	opened, err := openSession(ctx, config, len(s.usage.queries) > 0)
	if shares {
		p.session = opened
	}
	return opened, err
}
