package store

// FormatVersion is the format that this build writes. It opens every earlier one.
const FormatVersion = len(migrations)

// migrations[i] takes a store from format version i to i+1. Those that have
// been released never change.
var migrations = [...]string{`
CREATE TABLE types (
	name       TEXT PRIMARY KEY, -- in upper case
	definition TEXT NOT NULL     -- a table of one column, which has the type
) STRICT;

CREATE TABLE jobs (
	name       TEXT PRIMARY KEY,
	generation INTEGER NOT NULL,
	checkpoint BLOB
) STRICT;

CREATE TABLE tables (
	id               INTEGER PRIMARY KEY AUTOINCREMENT,
	folded           TEXT NOT NULL UNIQUE,       -- the name in lower case
	uid              TEXT NOT NULL,
	derived          INTEGER NOT NULL,
	partition_unit   TEXT NOT NULL DEFAULT '',
	partition_column TEXT NOT NULL DEFAULT '',
	version          INTEGER NOT NULL DEFAULT 0, -- the rest is as in Extent
	log_start        INTEGER NOT NULL DEFAULT 0,
	log_end          INTEGER NOT NULL DEFAULT 0,
	live_from        INTEGER NOT NULL DEFAULT 0,
	row_count        INTEGER NOT NULL DEFAULT 0,
	row_bytes        INTEGER NOT NULL DEFAULT 0,
	epoch            INTEGER NOT NULL DEFAULT 0,
	files_epoch      INTEGER NOT NULL DEFAULT 0,
	compacted        INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE schemas (
	table_id   INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	version    INTEGER NOT NULL,
	first      INTEGER NOT NULL, -- the log's end when it began
	column_ids TEXT NOT NULL,    -- a JSON array
	definition TEXT NOT NULL,
	PRIMARY KEY (table_id, version)
) STRICT;

-- These two hold the rows of keyed tables, as package lsm lays them out.
CREATE TABLE segments (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	stamp    INTEGER NOT NULL, -- random
	opens    INTEGER NOT NULL,
	first    BLOB NOT NULL,
	last     BLOB NOT NULL,
	entries  INTEGER NOT NULL,
	blocks   INTEGER NOT NULL,
	size     INTEGER NOT NULL
) STRICT;
CREATE INDEX segments_by_table ON segments (table_id);

CREATE TABLE blocks (
	id   INTEGER PRIMARY KEY, -- the segment's id << 16 | the block's number
	data BLOB NOT NULL
) STRICT;
CREATE TRIGGER drop_blocks AFTER DELETE ON segments BEGIN
	DELETE FROM blocks WHERE id >= old.id << 16 AND id < (old.id + 1) << 16;
END;

CREATE TABLE log (
	table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	first    INTEGER NOT NULL, -- the offset of the block's first row
	version  INTEGER NOT NULL,
	removals INTEGER NOT NULL, -- how many rows are -U or -D
	low      INTEGER NOT NULL, -- the least and the greatest partition of its rows
	high     INTEGER NOT NULL,
	size     INTEGER NOT NULL, -- of data, before compression
	kinds    BLOB NOT NULL,    -- a byte for each row
	data     BLOB NOT NULL,    -- the encoded rows, end to end, as a Snappy block
	UNIQUE (table_id, first)
) STRICT;

CREATE TABLE commits (
	table_id INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	first    INTEGER NOT NULL, -- the first offset that it logged
	micros   INTEGER NOT NULL,
	PRIMARY KEY (table_id, first),
	UNIQUE (table_id, micros)
) STRICT, WITHOUT ROWID;

CREATE TABLE partitions (
	table_id  INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	ordinal   INTEGER NOT NULL, -- hours, days, months or years since 1970
	row_count INTEGER NOT NULL,
	row_bytes INTEGER NOT NULL,
	PRIMARY KEY (table_id, ordinal)
) STRICT, WITHOUT ROWID;

CREATE TABLE files (
	table_id  INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
	ordinal   INTEGER NOT NULL,
	path      TEXT NOT NULL, -- within the table's folder
	row_count INTEGER NOT NULL,
	size      INTEGER NOT NULL,
	PRIMARY KEY (table_id, ordinal, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE positions (
	job        TEXT NOT NULL,
	sink       TEXT NOT NULL,
	folded     TEXT NOT NULL, -- one of the sink's tables
	checkpoint BLOB,          -- NULL once that table is dropped
	PRIMARY KEY (job, sink, folded)
) STRICT;

CREATE TABLE definitions (
	kind     TEXT NOT NULL,
	folded   TEXT NOT NULL,                              -- the name in lower case
	table_id INTEGER REFERENCES tables ON DELETE CASCADE, -- the table that it goes with, if any
	body     TEXT NOT NULL,                              -- JSON
	PRIMARY KEY (kind, folded)
) STRICT;

CREATE TABLE wasm (
	sha256 TEXT PRIMARY KEY,
	data   BLOB NOT NULL
) STRICT;
`, `
-- Checksums are CRC-32C. What format 1 wrote has none: NULL, or for a segment two zeros.
ALTER TABLE segments ADD sum       INTEGER NOT NULL DEFAULT 0;
ALTER TABLE segments ADD index_sum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE log      ADD sum       INTEGER;
ALTER TABLE files    ADD sum       INTEGER;

-- A table has only its live segments, and only the log blocks before log_end. The others
-- are those of a commit that is under way or was killed ('draft'), or garbage ('retired').
ALTER TABLE segments ADD state TEXT NOT NULL DEFAULT 'live';
-- The log blocks before this offset are garbage. So is a table whose name starts with $.
ALTER TABLE tables ADD log_kept INTEGER NOT NULL DEFAULT 0;
`}
