;; want: but that is (i32) -> ()
;; proc_exit takes an i32.
(import "wasi_snapshot_preview1" "proc_exit" (func (param i64)))
