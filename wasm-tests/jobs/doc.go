// Package jobs runs the guest that dumps its memory inside whole jobs, where it
// is the pipeline that chooses a guest's columns.
package jobs
