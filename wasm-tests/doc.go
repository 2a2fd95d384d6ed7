// Package wasmtests runs well-behaved and misbehaving guests through the
// sandbox, on every engine in the build.
//
// double.wat is a whole guest. Each file in the folders beside it is a part
// that the tests splice into it, and starts with the error that it must cause:
//
//   - faults: a function $fault, which is run in each phase of a guest's life
//   - replies: a function $fault, which spoils the reply of map_rows
//   - refused: something that admission must not let in
package wasmtests
