;; want: panic: no [secret] \x1b[31m (src/lib.rs:2:5)
;; It reports a panic as Rust does, with a secret and an escape in it.
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(data (i32.const 2048) "\08\08\00\00\42\00\00\00"
  "thread '<unnamed>' panicked at src/lib.rs:2:5:\nno swordfish \1b[31m\n")
(func $fault
  (drop (call $write (i32.const 2) (i32.const 2048) (i32.const 1) (i32.const 2200)))
  (unreachable))
