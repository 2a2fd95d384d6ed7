// Package abi is the contract between the host and a guest: the control
// messages, the layout of a batch, and the column type that both sides use.
// docs/abi.md specifies it to the byte. It uses only the standard library,
// because it is compiled into every Go guest.
package abi

import "strings"

// Version is the newest ABI that this package describes.
const Version = 1

// The names that a guest exports.
const (
	ExportMemory   = "memory"
	ExportVersion  = "millrace_abi_v1"
	ExportAlloc    = "millrace_alloc"
	ExportDescribe = "describe"
	ExportTable    = "transform_catalog_table"
	ExportMapRows  = "map_rows"
)

// Limits on a control message.
const (
	MaxMessageBytes = 16 << 20
	MaxMessageDepth = 256
)

// The capabilities that a job may grant.
const (
	Clock  = "clock"
	Random = "random"
)

// EventTime is the metadata column for when a change happened at its source.
const EventTime = "event_time"

// The offsets of the u32 fields in a batch header, and its size.
const (
	HeaderRows = 4 * iota
	HeaderNodeCount
	HeaderNodes
	HeaderKinds
	HeaderSources
	HeaderErrorCount
	HeaderErrors
	HeaderSide
	HeaderSize
)

// The offsets of the u32 fields in a node, and its size.
const (
	NodeLength = 4 * iota
	NodeValidity
	NodeOffsets
	NodeData
	NodeDataLength
	NodeSize
)

const (
	// ErrorSize is the size of one row error: row, message address, message length.
	ErrorSize = 12
	// Padding is how many readable bytes follow the last buffer of an argument.
	Padding = 16
)

// RowKind says what a changelog row does to its table.
type RowKind uint8

// The row kinds, with their values on the wire.
const (
	Insert RowKind = iota
	UpdateBefore
	UpdateAfter
	Delete
)

// String returns +I, -U, +U or -D.
func (k RowKind) String() string { return [...]string{"+I", "-U", "+U", "-D"}[k&3] }

// Name returns INSERT, UPDATE_BEFORE, UPDATE_AFTER or DELETE.
func (k RowKind) Name() string {
	return [...]string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}[k&3]
}

// Adds reports whether the row enters the table, rather than leaves it.
func (k RowKind) Adds() bool { return k == Insert || k == UpdateAfter }

// ParseRowKind reads either name of a kind, or Delta's, in any letter case.
func ParseRowKind(s string) (RowKind, bool) {
	switch strings.ToUpper(s) {
	case "+I", "INSERT":
		return Insert, true
	case "-U", "UPDATE_BEFORE", "UPDATE_PREIMAGE":
		return UpdateBefore, true
	case "+U", "UPDATE_AFTER", "UPDATE_POSTIMAGE":
		return UpdateAfter, true
	case "-D", "DELETE":
		return Delete, true
	}
	return 0, false
}

// Mode says which row kinds a stream has, and how they pair.
type Mode string

// The modes.
const (
	// Append has +I alone.
	Append Mode = "append"
	// Upsert has +I, +U and -D, which apply by key.
	Upsert Mode = "upsert"
	// Retract has +I, -D, and each -U followed at once by its +U.
	Retract Mode = "retract"
	// Raw has any kinds in any order, and promises nothing.
	Raw Mode = "raw"
)

// Valid reports whether m is one of the modes.
func (m Mode) Valid() bool { return m == Append || m == Upsert || m == Retract || m == Raw }
