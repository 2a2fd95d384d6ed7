;; want: exited with status 0\n    at fault\n
;; Even a clean exit is a trap.
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
(func $fault (call $exit (i32.const 0)))
