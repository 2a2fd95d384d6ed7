// Package conformance holds the cases that every SDK's guest passes on every
// engine. README.md specifies that guest.
package conformance
