;; want: xxx...
;; Its panic message has 30,000 letters.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "{{u32 2056 30000}}")
(data (i32.const 2056) "panic: ")
(func $fault
  (memory.fill (i32.const 2063) (i32.const 120) (i32.const 30000))
  (drop (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2040)))
  (unreachable))
