;; error: timeout
;; It writes terminal escapes without end.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "\08\08\00\00\0c\00\00\00" "\1b[2J\07flood\0d\0a")
(func $fault (loop $again
  (br_if $again (i32.eqz (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2100))))))
