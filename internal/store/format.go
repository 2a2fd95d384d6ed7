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
`}
