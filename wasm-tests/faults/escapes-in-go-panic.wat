;; want: panic: \x1b[2J [secret]\n    at main.\x1b[2J (\a.go:1)
;; It reports a panic as Go does, with escapes in the message and in a frame.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "{{u32 2056 76}}")
(data (i32.const 2056) "panic: \1b[2J swordfish\n\ngoroutine 1 [running]:\nmain.\1b[2J()\n\t/src/\07.go:1 +0x1\n")
(func $fault
  (drop (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2040)))
  (unreachable))
