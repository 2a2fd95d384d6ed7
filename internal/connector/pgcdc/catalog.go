package pgcdc

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

// relation is what the catalog says of a table now, which may be ahead of the stream.
type relation struct {
	OID          uint32
	Schema, Name string
	Kind         string
	// Owned and Readable concern the job's role. Hidden is set if row-level security applies to it.
	Owned, Readable, Hidden bool
	// Routes identify the catalog rows through which the publication has all of the table's rows.
	Routes []string
	// Listed is set if the publication names the table itself, and Narrowed if it does so with a row filter or a column list.
	Listed, Narrowed bool
	// ParentPublished is set if it is a partition of a table that the publication has too.
	ParentPublished bool
	// Primary has the numbers of the primary key's columns, even if it is deferrable.
	Primary []int16
	// Children are the tables that inherit from it, other than partitions.
	Children []string
	// Attributes are in order, the dropped ones among them.
	Attributes []attribute
	// Members are the table itself and, if it is partitioned, the partitions that hold its rows.
	Members []member
	// Links has an entry for each partition, at any depth.
	Links map[uint32]link
}

type attribute struct {
	Num                                  int16
	Name                                 string
	Type                                 uint32
	Mod                                  int32
	NotNull, Dropped, Generated, Virtual bool
	// Missing has, by member, the value in the rows that are older than the column, where PostgreSQL keeps it aside.
	Missing map[uint32]string
	// Version changes whenever the column is altered.
	Version string
	// Formula is nil unless the column is generated.
	Formula *formula
	// Labels and Composites are those of the enums and composite types anywhere within its type.
	Labels     map[uint32]label
	Composites map[uint32]composite
}

// label is a value of an enum.
type label struct {
	Enum uint32 `json:"enum"`
	Text string `json:"text"`
	// Version changes when the label is renamed, and when a new one makes PostgreSQL give it another Order.
	Version string  `json:"version"`
	Order   float64 `json:"order"`
}

type composite struct {
	Name string `json:"name"`
	// Fields has a letter for each field that the type ever had, which says whether it is dropped.
	Fields string `json:"fields"`
}

type member struct {
	OID  uint32
	Name string
	// File changes when the rows are rewritten or truncated. It is 0 for a partitioned or foreign table.
	File uint32
	// Toast is its TOAST table, or 0. An ALTER TABLE that rewrites the rows makes a new one; VACUUM FULL and TRUNCATE do not.
	Toast uint32
	// Version is the transaction that last changed its row in pg_class.
	Version                     string
	Unlogged, Foreign, Readable bool
	// Path has the partitions from the table down to this one.
	Path     []uint32
	Identity string
	// Key has the columns of the index that is its replica identity, or else of its primary key.
	Key []string
}

// link is a partition's place under its parent.
type link struct {
	// Version changes when it is detached and attached again.
	Version string
	// Born is set if it was created as a partition, and so brought no rows.
	Born bool
}

// relations returns those of the tables that exist.
func (s *source) relations(ctx context.Context, oids ...uint32) (map[uint32]*relation, error) {
	v, err := s.look(ctx, oids...)
	if err != nil {
		return nil, err
	}
	return v.Relations, nil
}

func (r *relation) String() string { return r.Schema + "." + r.Name }

func (r *relation) partitioned() bool { return r.Kind == "p" }

// rows names the table's rows in SQL, without those of tables that inherit from it.
func (r *relation) rows() string {
	if r.partitioned() {
		return quote(r.Schema, r.Name)
	}
	return "ONLY " + quote(r.Schema, r.Name)
}

// sent returns the columns of the table's stream.
func (r *relation) sent() []attribute {
	return slices.DeleteFunc(slices.Clone(r.Attributes), func(a attribute) bool { return a.Dropped })
}

// written returns the columns that are not generated.
func (r *relation) written() []attribute {
	return slices.DeleteFunc(r.sent(), func(a attribute) bool { return a.Generated })
}

func (r *relation) files() map[uint32]uint32 {
	files := map[uint32]uint32{}
	for _, m := range r.Members {
		files[m.OID] = m.File
	}
	return files
}

// leaves returns the members that hold rows.
func (r *relation) leaves() []member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.File == 0 })
}

// rowsReadable reports whether the job's role sees every row.
func (r *relation) rowsReadable() bool { return r.Readable && !r.Hidden }

func (r *relation) lastColumn() int16 {
	if len(r.Attributes) == 0 {
		return 0
	}
	return r.Attributes[len(r.Attributes)-1].Num
}

// refiled reports whether it was ever truncated or rewritten. A table's first file has its own number.
func (m member) refiled() bool { return m.File != m.OID }

func (m member) identified() bool { return m.Identity == "f" || m.Identity != "n" && m.Key != nil }

// identity returns the numbers of the key's columns, and whether changes carry their whole old row.
func (r *relation) identity() (key []int16, whole bool, err error) {
	root := r.Members[0]
	// A partition may be added with any identity, so a key is the safer guide.
	whole = root.Identity == "f" && (!r.partitioned() || root.Key == nil)
	for _, m := range r.Members {
		if m.Identity != "f" && (whole || !m.identified() || !slices.Equal(m.Key, root.Key)) {
			return nil, false, errNoIdentity(m)
		}
	}
	key, err = r.numbers(root.Key)
	return key, whole, err
}

// numbers finds a key's columns.
func (r *relation) numbers(names []string) (key []int16, err error) {
	sent := r.sent()
	for _, name := range names {
		i := slices.IndexFunc(sent, func(a attribute) bool { return a.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("table %s has no column %q for its key", r, name)
		}
		key = append(key, sent[i].Num)
	}
	return key, nil
}

// walEndQuery gives a point after every commit so far, which a stream will soon
// reach: if the log is not flushed that far, a commit of our own sees to it.
const walEndQuery = `SELECT lsn::text, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id()::text END
	FROM pg_current_wal_insert_lsn() lsn`

func (s *source) walEnd(ctx context.Context) (lsn pglogrepl.LSN, err error) {
	err = s.conn.QueryRow(ctx, walEndQuery).Scan(&lsn, nil)
	return lsn, err
}
