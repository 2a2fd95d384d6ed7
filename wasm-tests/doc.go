// Package wasmtests runs well-behaved and misbehaving guests through the
// sandbox, on every engine in the build.
//
// double.wat is a whole guest. Each file in these folders is a case: fields
// that are spliced into it, of which a function $fault is called in some phases.
//
//   - refused: modules that are not admitted, or not started
//   - faults: what code can do at any time; run in every phase
//   - allocators: the $fault gives the address; run before each of the three calls
//   - messages: broken MessagePack; run in describe and in transform_catalog_table
//   - descriptions, tables: replies to those two that break a rule
//   - replies: batches that fail the job, built with setters.wat
//   - values: batches that fail one row, likewise
//
// The batch is 1, 13 and 3, and $fault is called at the 13. Afterwards a good
// batch must succeed. A case says what it expects in lines of the form
// ";; key: value":
//
//	want      text in the error
//	error     its kind, if not the folder's: invalid, trap, memory, timeout,
//	          bad-output, refusal, not-allowed, row, or none
//	output    the rows that come out, as source:value, then !row for each that failed
//	shows     text in the log, the help or the warnings
//	host      the MiB that the host may allocate, if more than 32
//
// and may change the guest or the job:
//
//	describe  the reply of describe, in YAML
//	table     the reply of transform_catalog_table, in YAML
//	declares  keys to add to the usual reply
//	column    the type of a second computed column, whose values start as zeros
//	input     the schema of the input, whose first column is a BIGINT
//	allow     the capabilities that the job grants
//	edit      "old => new", in the text of double.wat
//
// A case that starts with "(module" stands alone. {{repeat 3 "a# "}} gives
// "a0 a1 a2 ", and {{u32 1 2}} the bytes of those numbers, for a data segment.
// The memory limit is 64MiB, and "swordfish" is a secret.
package wasmtests
